"""Prune weak trials, though only in the first stage and only up to a share of them."""

import math
import statistics
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from raven_platform.study.settings import SearchSettings
from raven_reports.store import Trial
from raven_solvers.training.spec import RunSpec

_N_COMPLETE_FIRST = 5  # as in Optuna's MedianPruner


class Pruner:
    """Prunes nothing. Its subclasses keep scores by trial, so that a launch can replay them."""

    def __init__(self, settings: SearchSettings) -> None:
        self._settings = settings

    def falls_behind(
        self, number: int, spec: RunSpec, step: int, accuracy: float, trials: Sequence[Trial]
    ) -> bool:
        """Take in one validation of a trial, and judge it against the search's other `trials`."""
        return False

    def has_room(self, trials: Sequence[Trial]) -> bool:
        """Return whether one more may be stopped. Only survivors tell of late settings."""
        n_alive = sum(trial.state in ("running", "complete") for trial in trials)
        n_pruned = sum(trial.state == "pruned" for trial in trials)
        return n_alive - 1 >= self._settings.min_survivors * (n_alive + n_pruned)


class Asha(Pruner):
    """Follows Li et al., "A System for Massively Parallel Hyperparameter Tuning".

    It decides as Ray's scheduler does, but needs no Ray.
    """

    def __init__(self, settings: SearchSettings) -> None:
        super().__init__(settings)
        first, factor = settings.first_rung, settings.reduction
        n_rungs = 1 + int(math.log(1 / first) / math.log(factor))
        self._rungs = [first * factor**index for index in range(n_rungs)]  # as shares of the steps
        self._accuracies: list[dict[int, float]] = [{} for _ in self._rungs]  # by trial
        self._percentile = (1 - 1 / factor) * 100

    def falls_behind(
        self, number: int, spec: RunSpec, step: int, accuracy: float, trials: Sequence[Trial]
    ) -> bool:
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


class Median(Pruner):
    """Decides as Optuna's MedianPruner does, but by shares of the steps, which may be searched."""

    def __init__(self, settings: SearchSettings) -> None:
        super().__init__(settings)
        self._curves: dict[int, dict[float, float]] = defaultdict(dict)  # by trial and share

    def falls_behind(
        self, number: int, spec: RunSpec, step: int, accuracy: float, trials: Sequence[Trial]
    ) -> bool:
        """Judge a trial's best accuracy against the complete trials' median at the same point."""
        share = step / spec.train.steps
        self._curves[number][share] = accuracy
        if step >= pruning_ends(spec) or share < self._settings.first_rung:
            return False
        curves = [self._curves[each.number] for each in trials if each.state == "complete"]
        others = [np.interp(share, list(each), list(each.values())) for each in curves if each]
        best = max(self._curves[number].values())
        return len(others) >= _N_COMPLETE_FIRST and bool(best < statistics.median(others))


PRUNERS = {"asha": Asha, "median": Median, "none": Pruner}


def pruning_ends(spec: RunSpec) -> int:
    return spec.late_step or spec.train.steps
