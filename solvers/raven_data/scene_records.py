"""Store generated problems as rules and object codes, from which panels of any size are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from raven_data.atlas import atlas_of
from raven_data.families.family import PGM
from raven_data.families.layouts import LAYOUTS, Layout
from raven_data.families.sources import GeneratedSource
from raven_data.object_codes import encode, levels_by_component, n_slots
from raven_data.pgm_style.panels import N_CODES
from raven_data.pgm_style.puzzle import PgmStylePuzzle
from raven_data.problem import N_PANELS
from raven_data.records import (
    DOWN_COLUMNS,
    Records,
    fill_rules,
    label_type,
    record_type,
    rule_matrix_of,
)

Rows = NDArray[np.intp]


def scene_label_type(layout: Layout) -> np.dtype:
    """Return the NumPy type of a generated problem's labels.

    Unlike PGM's files, a PGM-style problem tells in which direction each of its rules runs.
    """
    own = [(DOWN_COLUMNS, "?", PGM.n_rule_rows)] if layout.name in PGM.layouts else []
    return np.dtype([*label_type(layout).descr, *own])


def scene_type(layout: Layout) -> np.dtype:
    """Return the NumPy type of a stored scene, which has object codes in place of pixels."""
    labels = scene_label_type(layout)
    kept = [(name, labels[name]) for name in labels.names or () if name != "objects"]
    n_codes = N_CODES if layout.name in PGM.layouts else n_slots(layout)
    return np.dtype([*kept, ("codes", "<u2", (N_PANELS, n_codes))])


def make_scenes(source: GeneratedSource, rows: Sequence[int]) -> Records:
    """Generate these rows of the source as records of `scene_type`."""
    layout = LAYOUTS[source.layout]
    scenes = np.zeros(len(rows), scene_type(layout))
    for row, record in zip(rows, scenes, strict=True):
        puzzle = source.puzzle(row)
        record["number"], record["target"] = source.number(row), puzzle.target
        if isinstance(puzzle, PgmStylePuzzle):
            record["codes"] = puzzle.codes
            record[DOWN_COLUMNS][: len(puzzle.triples)] = puzzle.down_columns
            fill_rules(record, puzzle.rule_matrix, ())
        else:
            record["codes"] = encode(layout, puzzle.scene.panels)
            fill_rules(record, rule_matrix_of(puzzle.scene), puzzle.scene.groups)
    return scenes


def expanded(scenes: Records, layout: Layout, kind: np.dtype) -> Records:
    """Return records of that kind with the scenes' labels. Any panels are left to be drawn."""
    records, names = np.empty(len(scenes), kind), set(kind.names or ())
    for name in names.intersection(scenes.dtype.names or ()):
        records[name] = scenes[name]
    if "objects" in names:
        records["objects"] = -1
        for index, levels in enumerate(levels_by_component(layout, scenes["codes"])):
            records["objects"][:, :, index, : levels.shape[2]] = levels
    return records


class Scenes(Protocol):
    """Gives scenes by their rows, from an array or on demand."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: Rows, /) -> Records: ...


@dataclass(frozen=True)
class SceneRecords:
    """Draws scenes when indexed by a row or a slice, so as to act like an array of records."""

    scenes: Scenes
    layout: Layout
    size: int

    def __getitem__(self, rows: int | slice) -> Any:
        if not isinstance(rows, slice):
            return self[rows : rows + 1][0]
        scenes = self.scenes[np.arange(*rows.indices(len(self.scenes)))]
        records = expanded(scenes, self.layout, record_type(self.layout, self.size))
        records["panels"] = atlas_of(self.layout, self.size).draw(scenes["codes"])
        return records
