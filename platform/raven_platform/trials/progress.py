"""Turn changes to trials into events, with an estimate of the time that is left."""

import math
import time
from collections.abc import Sequence

from raven_platform.events import Notice, OnEvent, TrialChanged
from raven_platform.trials.trial import TrialLog
from raven_reports.analysis.objectives import ACCURACY, Ranking
from raven_reports.store import Trial
from raven_solvers.training.spec import RunSpec

_N_BEST = 3


class Progress:
    """Follows the trials of one study, phase by phase."""

    def __init__(
        self, log: TrialLog, on_event: OnEvent, parallel: int = 1, *, on_gpus: bool = False
    ) -> None:
        self._log, self._on_event, self._parallel, self._on_gpus = log, on_event, parallel, on_gpus
        self._hosts_without_gpu: set[str | None] = set()
        self._seen: dict[str, tuple[float, float]] = {}  # by run: time and share, as last seen
        self._seconds = self._trained = 0.0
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
        self._unfinished: dict[int, tuple[str, float, float]] = {}  # first stage, fork, share done
        self._ended_shares: list[float] = []
        self._names_dataset = len({trial.dataset for trial in trials}) > 1
        models = {(trial.dataset, trial.layouts) for trial in trials}
        self._names_layouts = len(models) > len({dataset for dataset, _ in models})

    def expect(self, trial: Trial, spec: RunSpec) -> None:
        """Count on what is left of this trial's training."""
        steps = spec.train.steps
        self._numbers.add(trial.number)
        stage = spec.first_stage_id if spec.late_step else trial.run_id
        self._unfinished[trial.number] = stage, spec.late_step / steps, trial.step / steps

    def changed(self, trial: Trial, spec: RunSpec) -> None:
        share = trial.step / spec.train.steps
        self._time(trial.run_id, share)
        self.expect(trial, spec)
        if trial.state != "running":
            del self._unfinished[trial.number]
        if trial.state in ("complete", "pruned"):
            self._ended_shares.append(share)
        is_needed = self._on_gpus or trial.state == "failed"
        run = self._log.results.run(trial.run_id) if is_needed else None
        if (
            self._on_gpus
            and run
            and run.device == "cpu"
            and run.host not in self._hosts_without_gpu
        ):
            self._hosts_without_gpu.add(run.host)
            text = f"Warning: {run.host} declares a GPU, but PyTorch finds none and uses the CPU"
            self._on_event(Notice(text))
        event = TrialChanged(
            trial=trial,
            name=self._name(trial),
            share=share,
            cause=run.cause if run else "",
            n_ended=len(self._numbers) - len(self._unfinished),
            n_trials=max(self._n_trials, len(self._numbers)),
            seconds_left=self._seconds_left(),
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

    def _time(self, run_id: str, share: float) -> None:
        """Measure the pace between a run's validations. Start-up and resumed steps do not count."""
        now = time.monotonic()
        then, before = self._seen.get(run_id, (now, 0.0))
        if before and share > before:
            self._seconds += now - then
            self._trained += share - before
        if share != before:
            self._seen[run_id] = now, share

    def _seconds_left(self) -> float | None:
        """Count each shared stage once, and expect new trials to be pruned like those so far."""
        if not self._trained:
            return None
        first_stages: dict[str, float] = {}
        runs = float(self._n_later)
        for stage, fork, done in self._unfinished.values():
            first_stages[stage] = min(first_stages.get(stage, 1), max(fork - done, 0))
            runs += 1 - max(fork, done)
        typical = (sum(self._ended_shares) + 1) / (len(self._ended_shares) + 1)
        seconds_per_run = self._seconds / self._trained / self._parallel
        proposing = max(self._deadline - time.monotonic(), 0)
        if self._n_trials or proposing == math.inf:
            n_new = max(self._n_trials - len(self._numbers), 0)
            proposing = min(proposing, typical * n_new * seconds_per_run)
        return (runs + sum(first_stages.values())) * seconds_per_run + proposing
