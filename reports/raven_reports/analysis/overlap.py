"""Leave the same problems out of all the scores that a report compares.

A stored score leaves out the problems that its own run trained on. Arms may train on different
data, so a comparison has to leave out every problem that any of its runs trained on.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import Evaluation

Part = tuple[str, str, str]  # a dataset, a split and a layout


class Recounted(Evaluation):
    """Marks an evaluation whose counts were taken again from the run's predictions."""


class _Union(NamedTuple):
    problems: NDArray[np.int64]
    # By run. It is None where the run's predictions are needed and missing.
    scorings: dict[str, Evaluation | None]


class Overlap:
    """Finds the problems that any of the compared runs trained on.

    If there are none, it reads no file.
    """

    def __init__(self, results: Results, scorings: Iterable[Evaluation]) -> None:
        """Take the compared runs' evaluations, with each run's oldest first."""
        self._results = results
        self._first: dict[Part, dict[str, Evaluation]] = defaultdict(dict)
        self._overlapping: set[Part] = set()
        for row in scorings:
            self._first[part_of(row)].setdefault(row.run_id, row)
            if row.left_out:
                self._overlapping.add(part_of(row))
        self._union = cache(self._find_union)

    def problems(self, scoring: Evaluation) -> NDArray[np.int64]:
        """Return the numbers of the problems to leave out of this scoring's predictions."""
        part = part_of(scoring)
        return self._union(part).problems if part in self._overlapping else np.empty(0, np.int64)

    def without(self, scoring: Evaluation) -> Evaluation | None:
        """Count a scoring again without those problems, or return None if that is impossible."""
        part = part_of(scoring)
        return self._union(part).scorings[scoring.run_id] if part in self._overlapping else scoring

    def uncounted_runs(self) -> set[str]:
        """Return the runs that have a scoring which cannot be counted again."""
        unions = map(self._union, self._overlapping)
        return {run for each in unions for run, row in each.scorings.items() if row is None}

    def _find_union(self, part: Part) -> _Union:
        rows = self._first[part]
        stored = {run: self._predictions(row) for run, row in rows.items()}
        flagged = (each.filter(each["trained_on"]) for each in stored.values() if each)
        union = np.unique(np.concatenate([np.empty(0, np.int64), *(x["problem"] for x in flagged)]))
        # Runs that trained on the same data left out the same problems, whichever these are.
        is_alike = not all(stored.values()) and self._trained_alike(rows.values())

        def recounted(row: Evaluation, predictions: pa.Table | None) -> Evaluation | None:
            if not predictions:
                return row if is_alike and len(union) in (0, row.left_out) else None
            if (row.left_out or 0) == len(union):
                return row
            kept = ~np.isin(predictions["problem"], union)
            return replace(
                Recounted(**vars(row)),
                n=int(kept.sum()),
                correct=int(predictions["correct"].to_numpy()[kept].sum()),
                left_out=int((~kept).sum()),
                composed=None,
            )

        return _Union(union, {run: recounted(row, stored[run]) for run, row in rows.items()})

    def _trained_alike(self, scorings: Iterable[Evaluation]) -> bool:
        counts = {row.run_id: row.left_out for row in scorings}
        runs = self._results.runs(counts)
        return len({run.dataset for run in runs}) == len(set(counts.values())) == 1

    def _predictions(self, scoring: Evaluation) -> pa.Table | None:
        import pyarrow.compute as pc

        columns = ["layout", "problem", "correct", "trained_on"]
        stored = self._results.prediction_columns(Scored.of(scoring), columns)
        return stored and stored.filter(pc.equal(stored["layout"], scoring.layout))


def part_of(scoring: Evaluation) -> Part:
    return scoring.dataset, scoring.split, scoring.layout
