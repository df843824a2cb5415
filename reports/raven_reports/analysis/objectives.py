"""Measure a sweep's trials by its objectives, and find those that no other beats in all."""

import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from raven_reports.store.results import Results
from raven_reports.store.rows import Trial

Key = TypeVar("Key")
Point = tuple[float, ...]  # a value for each objective

COSTS = ("parameters", "flops", "seconds")
ACCURACY = "accuracy"
_LOGGED = ("val/", "loss/", "train/")


class Objective(NamedTuple):
    """Names what a search seeks: accuracy, a cost, or a metric that the runs log."""

    name: str
    sign: int  # 1 if more is better, and -1 if less is

    @classmethod
    def parse(cls, text: str) -> "Objective":
        """Read a name, which may follow `max` or `min`. Raise ValueError if it needs to."""
        word, _, rest = text.partition(" ")
        sign = {"max": 1, "min": -1}.get(word)
        name = rest.strip() if sign else text
        name = ACCURACY if name == "val/accuracy" else name
        if name not in (ACCURACY, *COSTS) and not name.startswith(_LOGGED):
            raise ValueError(
                f"must be {ACCURACY}, {', '.join(COSTS)}, or a logged metric such as val/loss"
            )
        if not (sign := sign or _usual_sign(name)):
            raise ValueError(f"must say which way is better: write `max {name}` or `min {name}`")
        return cls(name, sign)

    def __str__(self) -> str:
        word = "" if self.sign == _usual_sign(self.name) else "max " if self.sign > 0 else "min "
        return word + self.name


def _usual_sign(name: str) -> int:
    if name in (ACCURACY, "train/accuracy"):
        return 1
    return -1 if name in (*COSTS, "val/loss", "loss/total") else 0


class Ranking:
    """Orders a sweep's complete trials and its candidates by its objectives."""

    def __init__(self, results: Results, objectives: Iterable[str]) -> None:
        self._results, self.objectives = results, [Objective.parse(each) for each in objectives]
        self.is_by_accuracy = self.objectives == [Objective(ACCURACY, 1)]
        self._points: dict[str, Point | None] = {}  # by run

    def point(self, trial: Trial) -> Point | None:
        """Return the trial's values, or None unless it is complete and its run has them all."""
        if trial.state != "complete":
            return None
        if self.is_by_accuracy:
            return (trial.value or 0,)
        if trial.run_id not in self._points:
            known = self.measures(trial)
            values = tuple(known.get(each.name, math.nan) for each in self.objectives)
            self._points[trial.run_id] = values if all(map(math.isfinite, values)) else None
        return self._points[trial.run_id]

    def measures(self, trial: Trial) -> dict[str, float]:
        """Return all that could be an objective. Metrics are those of the weights that are kept."""
        if not (run := self._results.run(trial.run_id)):
            return {}
        seconds = (run.train_seconds or 0) + (run.shared_seconds or 0)
        own = dict(zip(COSTS, (run.parameters, run.flops, seconds), strict=True))
        metrics = (x for x in self._results.metrics(run.run_id) if x.step == run.best_step)
        logged = {each.name: each.value for each in metrics if each.name.startswith(_LOGGED)}
        found = {ACCURACY: run.val_accuracy, **own, **logged}
        return {name: x for name, x in found.items() if x is not None and math.isfinite(x)}

    def mean(self, trials: Iterable[Trial]) -> Point | None:
        """Return the mean of those trials that have values."""
        points = filter(None, map(self.point, trials))
        return tuple(map(statistics.fmean, zip(*points, strict=True))) or None

    def gains(self, point: Point) -> Point:
        """Return the values with the signs that make more better."""
        return tuple(each.sign * x for each, x in zip(self.objectives, point, strict=True))

    def ordered(self, trials: Iterable[Trial]) -> list[Trial]:
        """Return the trials that have values, best first. Of equal ones, the earlier is first."""
        points = [(trial, point) for trial in trials if (point := self.point(trial))]
        points.sort(key=lambda pair: self.gains(pair[1]), reverse=True)
        return [trial for trial, _ in points]

    def best(self, trials: Iterable[Trial], count: int) -> list[Trial]:
        """Return the best trials, or with several objectives a spread of those on the front."""
        ordered = self.ordered(trials)
        if len(self.objectives) == 1 or not ordered:
            return ordered[:count]
        points = {at: point for at, trial in enumerate(ordered) if (point := self.point(trial))}
        front = self.front(points)
        return [ordered[front[at]] for at in _spread([points[each] for each in front], count)]

    def front(self, points: Mapping[Key, Point]) -> list[Key]:
        """Return the keys of the points that no other beats or equals in all, best first."""
        kept: dict[Key, Point] = {}
        # In this order a point can lose only to an earlier one.
        for key in sorted(points, key=lambda key: self.gains(points[key]), reverse=True):
            gains = self.gains(points[key])
            if not (kept and (np.array(list(kept.values())) >= gains).all(axis=1).any()):
                kept[key] = gains
        return list(kept)


def _spread(points: Sequence[Point], count: int) -> list[int]:
    """Pick the first point, and then each time the one that lies farthest from those picked.

    Distances are between ranks, since a count of parameters and an accuracy have no common scale.
    """
    ranks = np.argsort(np.argsort(points, axis=0, kind="stable"), axis=0)
    picked, distances = [0], np.full(len(points), np.inf)
    while len(picked) < min(count, len(points)):
        distances = np.minimum(distances, np.linalg.norm(ranks - ranks[picked[-1]], axis=1))
        picked.append(int(distances.argmax()))
    return picked
