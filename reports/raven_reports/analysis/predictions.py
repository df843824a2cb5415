"""The stored predictions, as arrays: which problems each run got right, and their rules."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raven_reports.analysis.experiment import Group
from raven_reports.analysis.overlap import Part, part_of, predictions_key
from raven_reports.store.results import Results
from raven_reports.store.schema import Row

Mask = NDArray[np.bool_]


class Sheet(NamedTuple):
    """One run's answers on one layout, in the order of the problems."""

    problems: NDArray[np.int64]
    correct: Mask


class Answers:
    def __init__(self, results: Results) -> None:
        self._results = results
        self._sheets = cache(self._read_sheets)
        self._rules: dict[Part, dict[str, Mask]] = {}

    def sheet(self, group: Group, seed: int, layout: str) -> Sheet | None:
        """Return the answers that count, split after split, or None unless all are stored."""
        sheets = []
        for row in group.scoring(seed, layout):
            stored = self._sheets(predictions_key(row)).get(layout)
            if stored is None:
                return None
            kept = _kept(group, row, stored)
            if stored.correct[kept].sum() != row["correct"]:
                return None  # in format 1, a later scoring overwrote them
            sheets.append(Sheet(stored.problems[kept], stored.correct[kept]))
        return Sheet(*map(np.concatenate, zip(*sheets, strict=True))) if sheets else None

    def by_rule(self, group: Group, seed: int) -> list[tuple[Mask, dict[str, Mask]]]:
        """For each layout and split: the right answers, and the problems with each rule label."""
        parts = []
        for layout in group.scored_layouts():
            if self.sheet(group, seed, layout) is None:
                return []
            for row in group.scoring(seed, layout):
                key, part = predictions_key(row), part_of(row)
                if part not in self._rules:  # every run stores the same labels
                    self._rules[part] = self._read_rules(key, layout)
                stored, masks = self._sheets(key)[layout], self._rules[part]
                if not (kept := _kept(group, row, stored)).all():
                    masks = {label: x[kept] for label, x in masks.items() if x[kept].any()}
                parts.append((stored.correct[kept], masks))
        return parts

    def _read_sheets(self, key: str) -> dict[str, Sheet]:
        return {
            layout: Sheet(*(rows[name].to_numpy() for name in ("problem", "correct")))
            for layout, rows in self._by_layout(key, "correct").items()
        }

    def _read_rules(self, key: str, layout: str) -> dict[str, Mask]:
        rules = self._by_layout(key, "rules")[layout]["rules"].to_pylist()
        masks: dict[str, Mask] = defaultdict(lambda: np.zeros(len(rules), bool))
        for index, labels in enumerate(rules):
            for label in labels or ():
                masks[label][index] = True
        return dict(masks)

    def _by_layout(self, key: str, column: str) -> dict[str, pa.Table]:
        import pyarrow.compute as pc

        stored = self._results.read("predictions", key, ["layout", "problem", column])
        if stored is None:
            return {}
        return {
            layout: stored.filter(pc.equal(stored["layout"], layout)).sort_by("problem")
            for layout in stored["layout"].unique().to_pylist()
        }


def _kept(group: Group, scoring: Row, stored: Sheet) -> Mask:
    return ~np.isin(stored.problems, group.overlap.problems(scoring))
