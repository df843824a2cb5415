"""The view of a running sweep: a live panel on a terminal, and plain lines in a log."""

import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from raven_platform.cli.output import console, drawn, duration, say
from raven_platform.execution.placement import Placement
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.study.study import Study
from raven_reports.tables import heading, percent, setting_text
from raven_reports.typeset import Table

_N_BEST = 3
_SECONDS_BETWEEN_LOG_LINES = 30


class SweepView:
    def __init__(self, study: Study, ledger: Ledger, placement: Placement) -> None:
        self._study, self._ledger, self._placement = study, ledger, placement
        self._hosts_without_gpu: set[str] = set()
        self._live = Live(Text("Starting"), console=console, transient=True, auto_refresh=False)
        self._last_line = time.monotonic()
        self._pace: dict[str, tuple[float, float]] = {}  # by run: time and share, as last seen
        self._seconds = self._trained = 0.0

    @contextmanager
    def shown(self) -> Iterator[None]:
        with self._live if console.is_terminal else nullcontext():
            yield

    def on_change(self, trial: Trial) -> None:
        self._time(trial)
        if self._placement.gpus:
            self._check_device(trial)
        if trial.state != "running":
            say(self._ending(trial))
        if console.is_terminal:
            self._live.update(self._panel(), refresh=True)
        elif time.monotonic() - self._last_line > _SECONDS_BETWEEN_LOG_LINES:
            self._last_line = time.monotonic()
            best = [
                f"best is trial {each.number} at {percent(each.value)}%"
                for each in self._best()[:1]
            ]
            say("; ".join([self._summary(), *best]))

    def on_loss(self, trial: Trial) -> None:
        self._pace.pop(trial.run_id, None)
        say(f"{_name(trial)} lost its worker, and goes on from its last checkpoint")

    def _check_device(self, trial: Trial) -> None:
        run = self._ledger.results.one("runs", trial.run_id)
        if run and run["device"] == "cpu" and run["host"] not in self._hosts_without_gpu:
            self._hosts_without_gpu.add(run["host"])
            say(f"Warning: {run['host']} declares a GPU, but PyTorch finds none and uses the CPU")

    def _share(self, trial: Trial) -> float:
        return trial.step / self._study.settings(trial.params)[1].steps

    def _time(self, trial: Trial) -> None:
        """Measure the pace between a run's validations; start-up and resumed steps do not count."""
        now, share = time.monotonic(), self._share(trial)
        then, before = self._pace.get(trial.run_id, (now, 0.0))
        if before and share > before:
            self._seconds += now - then
            self._trained += share - before
        if share != before:
            self._pace[trial.run_id] = now, share

    def _runs_left(self) -> float:
        """In whole runs. Trials to come are expected to be pruned like those so far."""
        search, confirm = self._ledger.trials("search"), self._ledger.trials("confirm")
        running = sum(1 - self._share(each) for each in search + confirm if each.state == "running")
        ended = [self._share(each) for each in search if each.state in ("complete", "pruned")]
        typical = (sum(ended) + 1) / (len(ended) + 1)
        unstarted = max(self._study.search.trials - len(search), 0)
        return running + typical * unstarted + self._n_confirming() - len(confirm)

    def _n_confirming(self) -> int:
        planned = self._study.confirm.candidates * self._study.confirm.seeds
        return max(planned, len(self._ledger.trials("confirm")))

    def _summary(self) -> str:
        search, confirm = (
            sum(trial.state != "running" for trial in self._ledger.trials(phase))
            for phase in ("search", "confirm")
        )
        n_trials = max(self._study.search.trials, search)
        counts = f"Search {search}/{n_trials}, confirmation {confirm}/{self._n_confirming()}"
        if not self._trained:
            return counts
        seconds = self._runs_left() * self._seconds / self._trained / self._placement.parallel
        return f"{counts}, about {duration(seconds)} left" if seconds >= 1 else counts

    def _best(self) -> list[Trial]:
        complete = [trial for trial in self._ledger.trials("search") if trial.state == "complete"]
        return sorted(complete, key=lambda trial: -(trial.value or 0))[:_N_BEST]

    def _ending(self, trial: Trial) -> str:
        if trial.state == "failed":
            run = self._ledger.results.one("runs", trial.run_id)
            return f"{_name(trial)} failed: {run['error'].splitlines()[0] if run else ''}"
        outcome = f"pruned at step {trial.step}" if trial.state == "pruned" else "complete"
        params = " ".join(
            f"{heading(key)}={setting_text(each)}" for key, each in trial.params.items()
        )
        return f"{_name(trial)} {outcome}: {percent(trial.value)}%  {params}"

    def _panel(self) -> RenderableType:
        trials = self._ledger.trials("search") + self._ledger.trials("confirm")
        keys = list(self._study.space.parameters)
        shown = [
            (f"{self._share(each):.0%} done", each) for each in trials if each.state == "running"
        ]
        shown += [(f"best {rank}", each) for rank, each in enumerate(self._best(), start=1)]
        table = Table(
            caption="",
            header=["", "", *map(heading, keys), "Validation"],
            rows=[
                [
                    label,
                    _name(each),
                    *(setting_text(each.params.get(key, "")) for key in keys),
                    percent(each.value),
                ]
                for label, each in shown
            ],
            n_text_columns=2,
        )
        done = sum(map(self._share, trials))
        bar = ProgressBar(total=done + self._runs_left() or 1, completed=done, width=60)
        return Group(Text(), drawn(table), Text(), Text(self._summary()), bar)


def _name(trial: Trial) -> str:
    return f"confirm {trial.arm}, seed {trial.seed}" if trial.arm else f"trial {trial.number}"
