"""Read the stored predictions as arrays of which problems a run got right, and of their rules."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raven_reports.analysis.experiment import Group
from raven_reports.analysis.overlap import Part, part_of
from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import Evaluation

Mask = NDArray[np.bool_]


class Outcomes(NamedTuple):
    """Says which problems of one layout a run got right, in the order of the problems."""

    problems: NDArray[np.int64]
    correct: Mask


class PredictionReader:
    """Reads the predictions that a report needs, and keeps those that it has read."""

    def __init__(self, results: Results) -> None:
        self._results = results
        self._outcomes = cache(self._read_outcomes)
        self._rules: dict[Part, dict[str, Mask]] = {}

    def outcomes(self, group: Group, seed: int, layout: str) -> Outcomes | None:
        """Return the outcomes that count, split after split, or None unless all are stored."""
        by_split = []
        for row in group.scoring(seed, layout):
            stored = self._outcomes(Scored.of(row)).get(layout)
            if stored is None:
                return None
            kept = _kept(group, row, stored)
            if stored.correct[kept].sum() != row.correct:
                return None  # in format 1, a later scoring overwrote them
            by_split.append(Outcomes(stored.problems[kept], stored.correct[kept]))
        return Outcomes(*map(np.concatenate, zip(*by_split, strict=True))) if by_split else None

    def by_rule(self, group: Group, seed: int) -> list[tuple[Mask, dict[str, Mask]]]:
        """Return, for each layout and split, masks of the right answers and of each rule label."""
        parts = []
        for layout in group.scored_layouts():
            if self.outcomes(group, seed, layout) is None:
                return []
            for row in group.scoring(seed, layout):
                scored, part = Scored.of(row), part_of(row)
                if part not in self._rules:  # every run stores the same labels
                    self._rules[part] = self._read_rules(scored, layout)
                stored, masks = self._outcomes(scored)[layout], self._rules[part]
                if not (kept := _kept(group, row, stored)).all():
                    masks = {label: x[kept] for label, x in masks.items() if x[kept].any()}
                parts.append((stored.correct[kept], masks))
        return parts

    def _read_outcomes(self, scored: Scored) -> dict[str, Outcomes]:
        return {
            layout: Outcomes(*(rows[name].to_numpy() for name in ("problem", "correct")))
            for layout, rows in self._by_layout(scored, "correct").items()
        }

    def _read_rules(self, scored: Scored, layout: str) -> dict[str, Mask]:
        rules = self._by_layout(scored, "rules")[layout]["rules"].to_pylist()
        masks: dict[str, Mask] = defaultdict(lambda: np.zeros(len(rules), bool))
        for index, labels in enumerate(rules):
            for label in labels or ():
                masks[label][index] = True
        return dict(masks)

    def _by_layout(self, scored: Scored, column: str) -> dict[str, pa.Table]:
        import pyarrow.compute as pc

        stored = self._results.prediction_columns(scored, ["layout", "problem", column])
        if stored is None:
            return {}
        return {
            layout: stored.filter(pc.equal(stored["layout"], layout)).sort_by("problem")
            for layout in stored["layout"].unique().to_pylist()
        }


def _kept(group: Group, scoring: Evaluation, stored: Outcomes) -> Mask:
    return ~np.isin(stored.problems, group.overlap.problems(scoring))
