"""What a sweep's search shows: its progress, the settings that mattered, and ranges too narrow."""

import json
import math
from itertools import groupby
from typing import Any, NamedTuple

import numpy as np

from raven_reports.schema import Row
from raven_reports.study import StudyRecord
from raven_reports.wording import setting_text

_EDGE = 0.1  # of a range, on the scale on which it is searched
_MOST_BINS = 4
_TRIALS_PER_BIN = 3


def ended_trials(study: StudyRecord) -> list[Row]:
    return [trial for trial in study.phase("search") if trial["state"] != "running"]


def acting_params(study: StudyRecord, trial: Row) -> dict[str, Any]:
    """A pruned trial ended before its late settings could act."""
    idle = study.declaration.get("late", ()) if trial["state"] == "pruned" else ()
    return {key: value for key, value in json.loads(trial["params"]).items() if key not in idle}


def best_params(study: StudyRecord) -> dict[str, Any]:
    """The chosen settings, or until there are any, those of the best complete trial."""
    complete = [trial for trial in study.phase("search") if trial["state"] == "complete"]
    trials = study.arms().get(study.row["chosen_arm"]) or sorted(
        complete, key=lambda trial: -trial["value"]
    )
    return dict(json.loads(trials[0]["params"])) if trials else {}


def best_by_budget(study: StudyRecord) -> list[tuple[int, float]]:
    """The steps spent and the best complete trial so far, from the first such trial on.

    This is the course that the search took. TPE's draws are not independent, so an expected best
    over other orders would mean nothing.
    """
    points, steps, best = [], 0, -math.inf
    for trial in ended_trials(study):
        steps += trial["step"]
        if trial["state"] == "complete":
            best = max(best, trial["value"])
        if best > -math.inf:
            points.append((steps, best))
    return points


def edges(study: StudyRecord) -> dict[str, str]:
    """The settings whose best value lies at the "lower" or "upper" edge of what was searched."""
    found = {}
    for key, value in best_params(study).items():
        declared = study.declaration["space"].get(key, {})
        choices = declared.get("choices", ())
        if len(choices) > 2 and not isinstance(value, str):  # of two, each is an edge
            low, high, margin = min(choices), max(choices), 0.0
        elif "low" in declared:
            low, high, margin = declared["low"], declared["high"], _EDGE
        else:
            continue
        scale = math.log if declared.get("log") and value > 0 else float
        position = (scale(value) - scale(low)) / (scale(high) - scale(low))
        if position >= 1 - margin:
            found[key] = "upper"
        elif position <= margin and low != 0:  # no setting goes below zero
            found[key] = "lower"
    return found


def range_text(declared: dict[str, Any]) -> str:
    if "choices" in declared:
        return ", ".join(map(setting_text, declared["choices"]))
    return f"{setting_text(declared['low'])} to {setting_text(declared['high'])}"


def edge_warnings(study: StudyRecord) -> list[str]:
    best, space = best_params(study), study.declaration["space"]
    return [
        f"In sweep {study.row['study']}, the best {key}, {setting_text(best[key])}, lies at the "
        f"{edge} edge of its range ({range_text(space[key])}). Widen the range and add trials; "
        "the earlier ones still count."
        for key, edge in edges(study).items()
    ]


class Share(NamedTuple):
    explained: float
    by_chance: float  # what a setting without any effect would explain, on average


def importance(study: StudyRecord) -> dict[str, Share]:
    """The share of the variance in the trials' ranks that each setting explains on its own."""
    trials = sorted(ended_trials(study), key=_outcome)
    levels = [level for level, (_, ties) in enumerate(groupby(trials, _outcome)) for _ in ties]
    params = [acting_params(study, trial) for trial in trials]
    shares = {}
    for key, declared in study.declaration["space"].items():
        tried = [index for index, each in enumerate(params) if key in each]
        if len(tried) >= 2 * _TRIALS_PER_BIN:
            bins = np.array([params[index][key] for index in tried])
            if "low" in declared:
                n_bins = min(_MOST_BINS, len(tried) // _TRIALS_PER_BIN)
                bins = np.digitize(bins, np.quantile(bins, np.arange(1, n_bins) / n_bins))
            shares[key] = explained_share(np.take(levels, tried), bins)
    return shares


def _outcome(trial: Row) -> tuple[int, int, float]:
    """Orders trials that were judged at different steps: one that got further is better."""
    state = trial["state"]
    stage = ("failed", "pruned", "complete").index(state)
    return stage, trial["step"] if state == "pruned" else 0, trial["value"] or 0


def explained_share(values: np.ndarray, bins: np.ndarray) -> Share:
    """The Kruskal-Wallis statistic H and its expectation, each over n - 1."""
    _, level, ties = np.unique(values, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(ties) - (ties - 1) / 2)[level]
    _, member, sizes = np.unique(bins, return_inverse=True, return_counts=True)
    fitted = (np.bincount(member, ranks) / sizes)[member]
    explained = float(fitted.var() / ranks.var()) if len(ties) > 1 else 0.0
    return Share(explained, (len(sizes) - 1) / (len(values) - 1))
