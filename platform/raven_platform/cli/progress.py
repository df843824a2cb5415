"""The view of a running study: a live panel on a terminal, and plain lines in a log."""

import time
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.text import Text

from raven_platform.ablation.slots import Slot
from raven_platform.cli.output import console, drawn, duration, say
from raven_platform.execution.placement import Placement
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.study.study import Study
from raven_reports.formats import Table
from raven_reports.tables import heading, percent, setting_text

_N_BEST = 3
_SECONDS_BETWEEN_LOG_LINES = 30


class View(ABC):
    def __init__(self, ledger: Ledger, placement: Placement) -> None:
        self._ledger, self._placement = ledger, placement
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
            say(self._summary() + self._aside())

    def on_loss(self, trial: Trial) -> None:
        self._pace.pop(trial.run_id, None)
        say(f"{self._name(trial)} lost its worker, and goes on from its last checkpoint")

    def _check_device(self, trial: Trial) -> None:
        run = self._ledger.results.one("runs", trial.run_id)
        if run and run["device"] == "cpu" and run["host"] not in self._hosts_without_gpu:
            self._hosts_without_gpu.add(run["host"])
            say(f"Warning: {run['host']} declares a GPU, but PyTorch finds none and uses the CPU")

    def _time(self, trial: Trial) -> None:
        """Measure the pace between a run's validations; start-up and resumed steps do not count."""
        now, share = time.monotonic(), self._share(trial)
        then, before = self._pace.get(trial.run_id, (now, 0.0))
        if before and share > before:
            self._seconds += now - then
            self._trained += share - before
        if share != before:
            self._pace[trial.run_id] = now, share

    def _summary(self) -> str:
        if not self._trained:
            return self._counts()
        seconds = self._runs_left() * self._seconds / self._trained / self._placement.parallel
        return self._counts() + (f", about {duration(seconds)} left" if seconds >= 1 else "")

    def _ending(self, trial: Trial) -> str:
        if trial.state == "failed":
            run = self._ledger.results.one("runs", trial.run_id)
            return f"{self._name(trial)} failed: {run['error'].splitlines()[0] if run else ''}"
        if trial.state == "excluded":
            return f"{self._name(trial)} is left unfinished, because the space now excludes it"
        outcome = f"pruned at step {trial.step}" if trial.state == "pruned" else "complete"
        params = " ".join(f"{name}={text}" for name, text in self._params(trial).items() if text)
        score = f"{percent(trial.value)}% on validation"
        return f"{self._name(trial)} {outcome}: {score}  {params}".rstrip()

    def _panel(self) -> RenderableType:
        trials = self._trials()
        shown = [
            (f"{self._share(each):.0%} done", each) for each in trials if each.state == "running"
        ]
        shown += [(f"best {rank}", each) for rank, each in enumerate(self._best(), start=1)]
        table = Table(
            caption="",
            header=["", "", *self._params(trials[0]), "Validation"],
            rows=[
                [label, self._name(each), *self._params(each).values(), percent(each.value)]
                for label, each in shown
            ],
            n_text_columns=2,
        )
        done = sum(map(self._share, trials))
        bar = ProgressBar(total=done + self._runs_left() or 1, completed=done, width=60)
        return Group(Text(), drawn(table), Text(), Text(self._summary()), bar)

    def _aside(self) -> str:
        return "".join(
            f"; best is trial {each.number} at {percent(each.value)}%" for each in self._best()[:1]
        )

    def _best(self) -> list[Trial]:
        complete = [trial for trial in self._ledger.trials("search") if trial.state == "complete"]
        return sorted(complete, key=lambda trial: -(trial.value or 0))[:_N_BEST]

    def _params(self, trial: Trial) -> dict[str, str]:
        return {}

    @abstractmethod
    def _trials(self) -> list[Trial]: ...

    @abstractmethod
    def _name(self, trial: Trial) -> str: ...

    @abstractmethod
    def _share(self, trial: Trial) -> float:
        """Of its steps that are done."""

    @abstractmethod
    def _runs_left(self) -> float: ...

    @abstractmethod
    def _counts(self) -> str: ...


class SweepView(View):
    def __init__(self, study: Study, ledger: Ledger, placement: Placement) -> None:
        super().__init__(ledger, placement)
        self._study = study

    def _trials(self) -> list[Trial]:
        return self._ledger.trials("search") + self._ledger.trials("confirm")

    def _name(self, trial: Trial) -> str:
        return f"confirm {trial.arm}, seed {trial.seed}" if trial.arm else f"trial {trial.number}"

    def _params(self, trial: Trial) -> dict[str, str]:
        keys = self._study.space.parameters
        return {heading(key): setting_text(trial.params.get(key, "")) for key in keys}

    def _share(self, trial: Trial) -> float:
        return trial.step / self._study.settings(trial.params)[1].steps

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

    def _counts(self) -> str:
        search, confirm = (
            sum(trial.state != "running" for trial in self._ledger.trials(phase))
            for phase in ("search", "confirm")
        )
        n_trials = max(self._study.search.trials, search)
        return f"Search {search}/{n_trials}, confirmation {confirm}/{self._n_confirming()}"


class AblationView(View):
    def __init__(self, slots: dict[int, Slot], ledger: Ledger, placement: Placement) -> None:
        super().__init__(ledger, placement)
        self._slots = slots
        units = [slot.unit for slot in slots.values()]
        self._has_datasets = len({unit.dataset for unit in units}) > 1
        self._has_layouts = len({(unit.dataset, unit.test.layouts) for unit in units}) > len(
            {unit.dataset for unit in units}
        )

    def _trials(self) -> list[Trial]:
        return [trial for trial in self._ledger.trials("ablate") if trial.number in self._slots]

    def _name(self, trial: Trial) -> str:
        unit = self._slots[trial.number].unit
        place = [unit.dataset] * self._has_datasets + list(unit.test.layouts) * self._has_layouts
        return ", ".join([unit.cell.arm.name, *place, f"seed {trial.seed}"])

    def _share(self, trial: Trial) -> float:
        return trial.step / self._slots[trial.number].job.spec.train.steps

    def _runs_left(self) -> float:
        """In whole runs, with each shared stage counted once."""
        trials = {trial.number: trial for trial in self._trials()}
        left: dict[str, float] = {}  # by stage
        for number, slot in self._slots.items():
            trial, spec = trials.get(number, slot.trial), slot.job.spec
            done = self._share(trial) if trial.state == "running" else 1.0
            fork = spec.late_step / spec.train.steps
            stages = {
                slot.first_stage: max(fork - done, 0),
                f"{trial.run_id} late": 1 - max(fork, done),
            }
            left |= {name: min(left.get(name, 1), share) for name, share in stages.items()}
        return sum(left.values())

    def _counts(self) -> str:
        return f"Runs {sum(each.state != 'running' for each in self._trials())}/{len(self._slots)}"
