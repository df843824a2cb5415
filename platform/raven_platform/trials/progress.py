"""Turn changes to trials into events, with an estimate of the time that is left."""

import math
import time
from collections.abc import Sequence
from statistics import median_low

from raven_platform.events import Notice, OnEvent, TrialChanged
from raven_platform.trials.trial import TrialLog
from raven_reports.analysis.objectives import ACCURACY, Ranking
from raven_reports.store import Trial
from raven_solvers.training.spec import RunSpec

_N_BEST = 3


class Progress:
    """Follows the trials of one study, phase by phase."""

    def __init__(
        self, log: TrialLog, on_event: OnEvent, parallel: int = 1, wave: int | None = None
    ) -> None:
        """`parallel` trials run at once, but only a `wave` of them in a search."""
        self._log, self._on_event = log, on_event
        self._parallel, self._wave = parallel, wave or parallel
        self._seen: dict[str, tuple[float, float]] = {}  # by run: time and share, as last seen
        self._seconds, self._trained = [0.0, 0.0], [0.0, 0.0]  # in the first stage, and after it
        self._fork = 0.0  # the share of the steps that the latest run's first stage takes
        self._starting: set[str] = set()  # runs that have not reported since they were handed out
        self._starts: list[tuple[float, float, float, float]] = []  # seconds, fork, shares
        self.ranking = Ranking(log.results, [ACCURACY])
        self.begin([], 0)

    def begin(
        self, trials: Sequence[Trial], n_trials: int, n_later: int = 0, deadline: float = math.inf
    ) -> None:
        """Start a phase that knows `trials` of its `n_trials`, and after which more runs follow.

        No trial is added after the `deadline`. If that is the only limit, `n_trials` is 0.
        """
        self._deadline = deadline
        self._numbers = {trial.number for trial in trials}
        self._n_trials, self._n_later = n_trials, n_later
        # By trial: its run, its first stage, the share at which that ends, and the share done.
        self._unfinished: dict[int, tuple[str, str, float, float]] = {}
        self._ended_shares: list[float] = []
        self._names_dataset = len({trial.dataset for trial in trials}) > 1
        models = {(trial.dataset, trial.layouts) for trial in trials}
        self._names_layouts = len(models) > len({dataset for dataset, _ in models})

    def expect(self, trial: Trial, spec: RunSpec) -> None:
        """Count on what is left of this trial's training."""
        steps = spec.train.steps
        self._numbers.add(trial.number)
        stage = spec.first_stage_id if spec.late_step else trial.run_id
        fork, done = spec.late_step / steps, trial.step / steps
        self._unfinished[trial.number] = trial.run_id, stage, fork, done

    def changed(self, trial: Trial, spec: RunSpec) -> None:
        share, self._fork = trial.step / spec.train.steps, spec.late_step / spec.train.steps
        self._time(trial, share)
        self.expect(trial, spec)
        if trial.state != "running":
            del self._unfinished[trial.number], self._seen[trial.run_id]
        if trial.state in ("complete", "pruned"):
            self._ended_shares.append(share)
        run = self._log.results.run(trial.run_id) if trial.state == "failed" else None
        seconds_left, at_once = self._left()
        event = TrialChanged(
            trial=trial,
            name=self._name(trial),
            share=share,
            cause=run.cause if run else "",
            n_ended=len(self._numbers) - len(self._unfinished),
            n_trials=max(self._n_trials, len(self._numbers)),
            seconds_left=seconds_left,
            at_once=at_once,
            best=self.ranking.ordered(self._log.trials("search"))[:_N_BEST],
        )
        self._on_event(event)

    def lost(self, trial: Trial) -> None:
        self._seen.pop(trial.run_id, None)
        text = f"{self._name(trial)} lost its worker, and goes on from its last checkpoint"
        self._on_event(Notice(text))

    def _name(self, trial: Trial) -> str:
        if trial.phase == "search":
            return f"trial {trial.number}"
        parts = [f"confirm {trial.arm}" if trial.phase == "confirm" else str(trial.arm)]
        parts += [trial.dataset] if self._names_dataset else []
        parts += trial.layouts if self._names_layouts else []
        return ", ".join([*parts, f"seed {trial.seed}"])

    def _time(self, trial: Trial, share: float) -> None:
        """Measure the pace between a run's validations, and the time up to the first of them."""
        now, run_id = time.monotonic(), trial.run_id
        if run_id not in self._seen:
            self._seen[run_id] = now, share
            self._starting.add(run_id)
        then, before = self._seen[run_id]
        if share <= before:
            return
        self._seen[run_id], fork = (now, share), self._fork
        if run_id in self._starting:
            self._starting.remove(run_id)
            # A run that is first seen past its first stage took that from another.
            self._starts.append((now - then, fork, max(before, fork * (share > fork)), share))
        else:
            self._seconds[share > fork] += now - then
            self._trained[share > fork] += share - before

    def _training(self, fork: float, start: float, end: float) -> float:
        """Return the seconds between two shares of a run. An unseen stage gets the other's pace."""
        paces = [x / share for x, share in zip(self._seconds, self._trained, strict=True) if share]
        return paces[0] * max(min(end, fork) - start, 0) + paces[-1] * max(
            end - max(start, fork), 0
        )

    def _left(self) -> tuple[float | None, float]:
        """Return the seconds that are left, and the mean number of trials that will run in them.

        Count each shared stage once, and expect new trials to be pruned like those so far.
        Each run also takes time to start, and a phase lasts at least as long as its longest run.
        """
        if not any(self._trained):
            return None, 1
        start = max(median_low(x - self._training(*span) for x, *span in self._starts), 0)
        first_stages: dict[str, float] = {}
        lates = []
        for run_id, stage, fork, done in self._unfinished.values():
            first = self._training(fork, done, fork)
            first_stages[stage] = min(first_stages.get(stage, first), first)
            is_under_way = run_id in self._seen and run_id not in self._starting
            late = self._training(fork, max(fork, done), 1) + (0 if is_under_way else start)
            lates.append((stage, late))
        at_once = self._wave if self._n_later else self._parallel
        whole = self._training(self._fork, 0, 1)
        typical = (sum(self._ended_shares) + 1) / (len(self._ended_shares) + 1)
        proposing = max(self._deadline - time.monotonic(), 0)
        if self._n_trials or proposing == math.inf:
            n_new = max(self._n_trials - len(self._numbers), 0)
            proposing = min(proposing, n_new * (typical * whole + start) / at_once)
        phase = (sum(first_stages.values()) + sum(x for _, x in lates)) / at_once + proposing
        longest = max((first_stages[stage] + late for stage, late in lates), default=0)
        seconds = max(phase, longest) + math.ceil(self._n_later / self._parallel) * (whole + start)
        work = phase * at_once + self._n_later * (whole + start)
        return seconds, work / seconds if seconds else 1
