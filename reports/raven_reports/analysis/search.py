"""Analyse a sweep's search: its progress, the settings that mattered, and ranges too narrow."""

import math
from collections import Counter
from collections.abc import Collection
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from raven_reports.analysis.front import ranking_of
from raven_reports.analysis.inherited import Budget
from raven_reports.analysis.objectives import Ranking
from raven_reports.report.captions import setting_text
from raven_reports.store.declaration import Parameter
from raven_reports.store.rows import Trial
from raven_reports.store.study import StudyRecord

_EDGE = 0.1  # of a range, on the scale on which it is searched
_MOST_BINS = 4
_TRIALS_PER_BIN = 3


def ended_trials(study: StudyRecord) -> list[Trial]:
    """Return the search trials that are complete, pruned or failed."""
    unfinished = ("running", "excluded")
    return [trial for trial in study.phase("search") if trial.state not in unfinished]


def acting_params(study: StudyRecord, trial: Trial) -> dict[str, Any]:
    """Return the settings that affected a trial. A pruned one ended before its late settings."""
    idle = study.sweep.late if trial.state == "pruned" else ()
    return {key: value for key, value in trial.params.items() if key not in idle}


def best_params(study: StudyRecord) -> dict[str, Any]:
    """Return the chosen settings, or until there are any, those of the best complete trial."""
    trials = study.winner() or ranking_of(study).ordered(study.phase("search"))
    return trials[0].params if trials else {}


def budget_of(study: StudyRecord, but_for: Collection[str] = ()) -> Budget:
    """Count what a sweep spent, on other runs than those in `but_for`."""
    trials = [trial for trial in study.trials if trial.run_id not in but_for]
    states = Counter(trial.state for trial in trials if trial.phase == "search")
    return Budget(
        n_settings=len(study.sweep.space),
        n_trials=states.total(),
        n_complete=states["complete"],
        n_pruned=states["pruned"],
        n_failed=states["failed"],
        n_confirming=len(trials) - states.total(),
        n_steps=sum(trial.step for trial in trials),
    )


def best_by_budget(study: StudyRecord) -> list[tuple[int, float]]:
    """Return the steps spent and the best complete trial's value, from the first such trial on.

    This is the course that the search took. TPE's draws are not independent, so an expected best
    over other orders would mean nothing.
    """
    points, steps, best = [], 0, -math.inf
    for trial in ended_trials(study):
        steps += trial.step
        if trial.state == "complete":
            best = max(best, trial.value or 0)
        if best > -math.inf:
            points.append((steps, best))
    return points


def edges(study: StudyRecord) -> dict[str, str]:
    """Find the settings whose best value lies at the "lower" or "upper" edge of what was searched.

    That is the edge of the range, or else of the values that were tried. So widening a range
    changes nothing until a trial has ended in the new part. A Pareto front has no one best value.
    """
    if len(study.sweep.objectives) > 1:
        return {}
    found = {
        key: _edge_of_range(study, key, value) or _edge_of_trials(study, key, value)
        for key, value in best_params(study).items()
    }
    return {key: edge for key, edge in found.items() if edge}


class _Range(NamedTuple):
    low: float
    high: float
    margin: float
    is_log: bool

    def position(self, value: float) -> float:
        """Return 0 at the low end and 1 at the high end, on the scale of the search."""
        scale = math.log if self.is_log and min(value, self.low) > 0 else float
        return (scale(value) - scale(self.low)) / (scale(self.high) - scale(self.low))


def _range_of(study: StudyRecord, key: str, value: Any) -> _Range | None:
    declared = study.sweep.space.get(key)
    if declared is None:
        return None
    if not declared.choices:
        return _Range(declared.low, declared.high, _EDGE, declared.log)
    if len(declared.choices) > 2 and not isinstance(value, str | tuple):  # of two, each is an edge
        numbers = [each for each in declared.choices if not isinstance(each, str | tuple)]
        return _Range(min(numbers), max(numbers), 0.0, is_log=False)
    return None


def _edge_of_range(study: StudyRecord, key: str, value: Any) -> str | None:
    declared = _range_of(study, key, value)
    if declared is None:
        return None
    if declared.position(value) >= 1 - declared.margin:
        return "upper"
    # No setting goes below zero.
    return "lower" if declared.position(value) <= declared.margin and declared.low != 0 else None


def _edge_of_trials(study: StudyRecord, key: str, value: Any) -> str | None:
    declared, tried = _range_of(study, key, value), _tried(study, key)
    if declared is None or len(tried) < 2:
        return None
    least, most = min(*tried, value), max(*tried, value)
    below = declared._replace(low=min(declared.low, least), high=most)
    above = declared._replace(low=least, high=max(declared.high, most))
    if below.low < most < declared.high and below.position(value) >= 1 - declared.margin:
        return "upper"
    # Zero ends a range for good, so any trial on the way there settles the question.
    margin = 0 if declared.low == 0 else declared.margin
    if declared.low < least < above.high and above.position(value) <= margin:
        return "lower"
    return None


def _tried(study: StudyRecord, key: str) -> list[float]:
    """Return the values that trials have put to the test. A crash says nothing of its values."""
    params = (
        acting_params(study, trial)
        for trial in ended_trials(study)
        if trial.state != "failed" or study.error(trial).startswith("diverged")
    )
    return [each[key] for each in params if key in each]


def range_text(declared: Parameter) -> str:
    if declared.choices:
        return ", ".join(map(setting_text, declared.choices))
    return f"{setting_text(declared.low)} to {setting_text(declared.high)}"


def edge_warnings(study: StudyRecord) -> list[str]:
    """Return a warning, with advice, for each setting whose best value lies at an edge."""
    best, space = best_params(study), study.sweep.space

    def place_and_advice(key: str) -> str:
        declared = range_text(space[key])
        if _edge_of_range(study, key, best[key]):
            return f"its range ({declared}). Widen the range and add trials"
        tried = _tried(study, key)
        ends = " to ".join(dict.fromkeys(map(setting_text, (min(tried), max(tried)))))
        return f"what was tried ({ends}). Add trials to search the rest of its range ({declared})"

    return [
        f"In sweep {study.name}, the best {key}, {setting_text(best[key])}, lies at the "
        f"{edge} edge of {place_and_advice(key)}; the earlier ones still count."
        for key, edge in edges(study).items()
    ]


class Share(NamedTuple):
    """Holds the share of the variance that a setting explains."""

    explained: float
    by_chance: float  # what a setting without any effect would explain, on average


def importance(study: StudyRecord) -> dict[str, Share]:
    """Return the share of the variance in the trials' ranks that each setting explains alone."""
    outcome = partial(_outcome, ranking_of(study))
    trials = sorted(ended_trials(study), key=outcome)
    levels = [level for level, (_, ties) in enumerate(groupby(trials, outcome)) for _ in ties]
    params = [acting_params(study, trial) for trial in trials]
    shares = {}
    for key, declared in study.sweep.space.items():
        tried = [index for index, each in enumerate(params) if key in each]
        if len(tried) >= 2 * _TRIALS_PER_BIN:
            values = [params[index][key] for index in tried]
            bins = np.array([repr(each) for each in values] if declared.choices else values)
            if not declared.choices:
                n_bins = min(_MOST_BINS, len(tried) // _TRIALS_PER_BIN)
                bins = np.digitize(bins, np.quantile(bins, np.arange(1, n_bins) / n_bins))
            shares[key] = explained_share(np.take(levels, tried), bins)
    return shares


def _outcome(ranking: Ranking, trial: Trial) -> tuple[int, int, float]:
    """Order trials that were judged at different steps. One that got further is better."""
    state = trial.state
    stage = ("failed", "pruned", "complete").index(state)
    if state == "complete":
        point = ranking.point(trial)
        return stage, 0, ranking.gains(point)[0] if point else -math.inf
    return stage, trial.step if state == "pruned" else 0, trial.value or 0


def explained_share(values: np.ndarray, bins: np.ndarray) -> Share:
    """Return the Kruskal-Wallis statistic H and its expectation, each divided by n - 1."""
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[level]
    _, member, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    fitted = (np.bincount(member, ranks) / sizes)[member]
    explained = float(fitted.var() / ranks.var()) if len(ties) > 1 else 0.0
    return Share(explained, (len(sizes) - 1) / (len(values) - 1))
