"""Prune trials by ASHA, though only in the first stage and only up to a share of them.

The method is that of Li et al., "A System for Massively Parallel Hyperparameter Tuning". It decides
as Ray's scheduler does, but needs no Ray.
"""

import math
from bisect import bisect_right
from collections.abc import Sequence

import numpy as np

from raven_platform.study.settings import SearchSettings
from raven_reports.store import Trial
from raven_solvers.training.spec import RunSpec


class Pruner:
    """Keeps ASHA's rungs by trial number, so that a new launch can replay the earlier trials."""

    def __init__(self, settings: SearchSettings) -> None:
        self._min_survivors = settings.min_survivors
        first, factor = settings.first_rung, settings.reduction
        n_rungs = 1 + int(math.log(1 / first) / math.log(factor))
        self._rungs = [first * factor**index for index in range(n_rungs)]  # as shares of the steps
        self._accuracies: list[dict[int, float]] = [{} for _ in self._rungs]  # by trial
        self._percentile = (1 - 1 / factor) * 100

    def falls_behind(self, number: int, spec: RunSpec, step: int, accuracy: float) -> bool:
        """Judge a trial once at the highest rung that it has reached, against those before it."""
        n_reached = bisect_right(self._rungs, step / spec.train.steps)
        if step >= pruning_ends(spec) or not n_reached:
            return False
        at_rung = self._accuracies[n_reached - 1]
        if number in at_rung:
            return False
        earlier = list(at_rung.values())
        at_rung[number] = accuracy
        return bool(earlier and accuracy < np.percentile(earlier, self._percentile))

    def has_room(self, trials: Sequence[Trial]) -> bool:
        """Return whether one more may be stopped. Only survivors tell of late settings."""
        n_alive = sum(trial.state in ("running", "complete") for trial in trials)
        n_pruned = sum(trial.state == "pruned" for trial in trials)
        return n_alive - 1 >= self._min_survivors * (n_alive + n_pruned)


def pruning_ends(spec: RunSpec) -> int:
    return spec.late_step or spec.train.steps
