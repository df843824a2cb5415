"""Ray's ASHA, confined to the first stage and to a share of the trials."""

from collections.abc import Sequence
from types import SimpleNamespace
from typing import Any

from ray.tune.schedulers import ASHAScheduler

from raven_platform.search.ledger import Trial
from raven_platform.study.sections import SearchSettings
from raven_solvers.training.spec import RunSpec


class Pruner:
    """Trials are known by their numbers, so that a new launch can replay the earlier ones."""

    def __init__(self, settings: SearchSettings) -> None:
        self._min_survivors = settings.min_survivors
        self._known: set[int] = set()
        self._asha: Any = ASHAScheduler(
            time_attr="progress",
            metric="accuracy",
            mode="max",
            max_t=1,
            grace_period=settings.first_rung,  # type: ignore[arg-type]
            reduction_factor=settings.reduction,
            stop_last_trials=False,
        )

    def falls_behind(self, number: int, spec: RunSpec, step: int, accuracy: float) -> bool:
        """Enter one validation in the rungs, and say whether ASHA would stop the trial there."""
        if step >= pruning_ends(spec):
            return False
        trial = SimpleNamespace(trial_id=number)
        if number not in self._known:
            self._known.add(number)
            self._asha.on_trial_add(None, trial)
        result = {"progress": step / spec.train.steps, "accuracy": accuracy}
        return bool(self._asha.on_trial_result(None, trial, result) == ASHAScheduler.STOP)

    def has_room(self, trials: Sequence[Trial]) -> bool:
        """Whether one more may be stopped. Only survivors tell anything about late settings."""
        n_alive = sum(trial.state in ("running", "complete") for trial in trials)
        n_pruned = sum(trial.state == "pruned" for trial in trials)
        return n_alive - 1 >= self._min_survivors * (n_alive + n_pruned)


def pruning_ends(spec: RunSpec) -> int:
    return spec.late_step or spec.train.steps
