"""Define a problem with its labels, and the fixed-size record in which prepared data holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from raven_data.families.layouts import Layout
from raven_data.families.rules import PARAMETERS, Rule
from raven_data.families.scene import RULED, TRAITS, RuleGroup, Scene
from raven_data.problem import N_PANELS, Bytes

# "objects" stands for all that only the XML tells: the objects, and the rules' parameters.
Label = Literal["rules", "objects"]
Records = NDArray[np.void]

# RAVEN's `meta_matrix` has four rows per component; PGM's has a row per triple.
RAVEN_COLUMNS = (*PARAMETERS, "Number", "Position", *RULED)
PGM_COLUMNS = (
    *("shape", "line"),
    *("color", "number", "position", "size", "type"),
    *("progression", "XOR", "OR", "AND", "consistent_union"),
)
_ROWS_PER_COMPONENT = 4
_MAX_COMPONENTS, _MAX_SLOTS = 2, 9


@dataclass(frozen=True)
class Problem:
    """Holds a problem's pixels, its answer, and whichever labels it has."""

    panels: Bytes  # (16, size, size): the context row by row, then the options; 255 is white
    target: int
    rule_matrix: Bytes | None
    scene: Scene | None

    @property
    def labels(self) -> set[Label]:
        held: dict[Label, object] = {"rules": self.rule_matrix, "objects": self.scene}
        return {label for label, value in held.items() if value is not None}


def rule_matrix_shape(layout: Layout) -> tuple[int, int]:
    if layout.is_pgm:
        return 4, len(PGM_COLUMNS)
    return _MAX_COMPONENTS * _ROWS_PER_COMPONENT, len(RAVEN_COLUMNS)


def label_type(layout: Layout) -> np.dtype:
    """Return the NumPy type of a record without its panels."""
    shape = rule_matrix_shape(layout)
    of_scene = [
        ("rule_parameters", "i1", shape[:1]),
        ("objects", "i1", (N_PANELS, _MAX_COMPONENTS, _MAX_SLOTS, len(TRAITS))),  # -1: none there
    ]
    return np.dtype(
        [
            ("number", "<i8"),
            ("target", "<i8"),
            ("rule_matrix", "u1", shape),
            ("meaningful", "?", shape[:1]),  # the rows that state a rule which is known to hold
            *([] if layout.is_pgm else of_scene),
        ]
    )


def record_type(layout: Layout, size: int) -> np.dtype:
    """Return the NumPy type of a record with its labels and its panels."""
    return np.dtype([*label_type(layout).descr, ("panels", "u1", (N_PANELS, size, size))])


def fill(record: np.void, number: int, problem: Problem, layout: Layout) -> None:
    """Write a problem into a record of zeros."""
    record["number"], record["target"], record["panels"] = number, problem.target, problem.panels
    matrix = record["rule_matrix"] if problem.rule_matrix is None else problem.rule_matrix
    if layout.is_pgm:
        fill_rules(record, matrix, ())
        return
    fill_rules(
        record, matrix, problem.scene.groups if problem.scene else _groups_without_xml(matrix)
    )
    objects = record["objects"]
    objects[...] = -1
    for cell, panel in enumerate(problem.scene.panels if problem.scene else ()):
        for index, figure in enumerate(panel):
            for slot, *levels in zip(*figure, strict=True):
                objects[cell, index, slot] = levels


def fill_rules(record: np.void, matrix: Bytes, groups: Sequence[RuleGroup]) -> None:
    """Write the rule matrix, the rules' parameters and which rules are meaningful into a record."""
    record["rule_matrix"], record["meaningful"] = matrix, matrix.any(1)
    meaningful = record["meaningful"]
    for row, (rule, group) in enumerate((rule, each) for each in groups for rule in each.rules):
        record["rule_parameters"][row] = rule.parameter
        meaningful[row] &= group.is_meaningful(rule)


def _groups_without_xml(matrix: Bytes) -> list[RuleGroup]:
    """Read the rules from the matrix alone.

    Only the XML says whether objects are uniform, so every doubtful Constant counts as meaningless.
    """
    rules = [Rule("/".join(names[1:]), "".join(names[:1]), 0) for names in _names(matrix)]
    halves = rules[:_ROWS_PER_COMPONENT], rules[_ROWS_PER_COMPONENT:]
    return [RuleGroup(tuple(half), uniform=False) for half in halves]


def rule_matrix_of(scene: Scene) -> Bytes:
    """Return the scene's rules as the datasets' `meta_matrix`."""
    matrix = np.zeros(rule_matrix_shape(scene.layout), np.uint8)
    for row, rule in enumerate(rule for group in scene.groups for rule in group.rules):
        for name in (rule.name, *rule.attribute.split("/")):
            matrix[row, RAVEN_COLUMNS.index(name)] = 1
    return matrix


def _names(matrix: Bytes) -> list[list[str]]:
    columns = PGM_COLUMNS if matrix.shape[1] == len(PGM_COLUMNS) else RAVEN_COLUMNS
    return [
        [name for name, bit in zip(columns, row, strict=True) if bit] for row in matrix.tolist()
    ]


def rule_labels(record: np.void) -> list[str]:
    """Name the meaningful rules, such as `0:Size:Arithmetic` (component 0) or `shape:size:XOR`."""
    rows = zip(record["rule_matrix"].tolist(), record["meaningful"].tolist(), strict=True)
    return [_label(row, *bits) for row, (bits, is_meaningful) in enumerate(rows) if is_meaningful]


@cache
def _label(row: int, *bits: int) -> str:
    (names,) = _names(np.array([bits], np.uint8))
    if len(bits) == len(PGM_COLUMNS):
        return ":".join(names)
    return f"{row // _ROWS_PER_COMPONENT}:{'/'.join(names[1:])}:{names[0]}"
