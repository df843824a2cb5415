"""Define a problem with its labels, and the fixed-size record in which prepared data holds them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from raven_data.families.family import FAMILIES, RAVEN, ROWS_PER_COMPONENT, DataFamily, family_of
from raven_data.families.layouts import Layout
from raven_data.families.rules import Rule
from raven_data.families.scene import RULED, TRAITS, RuleGroup, Scene
from raven_data.problem import N_PANELS, Bytes

# "objects" stands for all that only the XML tells: the objects, and the rules' parameters.
Label = Literal["rules", "objects"]
Records = NDArray[np.void]

DOWN_COLUMNS = "down_columns"  # a field that only PGM-style problems have, with a flag by rule

_MAX_COMPONENTS, _MAX_SLOTS = 2, 9
_BY_RULE_SHAPE = {family.rule_shape: family for family in FAMILIES.values()}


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


def label_type(layout: Layout) -> np.dtype:
    """Return the NumPy type of a record without its panels."""
    family = family_of(layout)
    shape = family.rule_shape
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
            *(of_scene if family.has_objects else []),
        ]
    )


def record_type(layout: Layout, size: int) -> np.dtype:
    """Return the NumPy type of a record with its labels and its panels."""
    return np.dtype([*label_type(layout).descr, ("panels", "u1", (N_PANELS, size, size))])


def fill(record: np.void, number: int, problem: Problem, layout: Layout) -> None:
    """Write a problem into a record of zeros."""
    record["number"], record["target"], record["panels"] = number, problem.target, problem.panels
    matrix = record["rule_matrix"] if problem.rule_matrix is None else problem.rule_matrix
    if not family_of(layout).has_objects:
        fill_rules(record, matrix, ())
        return
    fill_rules(
        record, matrix, problem.scene.groups if problem.scene else _groups_without_xml(matrix)
    )
    # All lines of a mesh are alike, so its Constant type, size and colour say nothing.
    record["meaningful"][RAVEN.n_rule_rows + 1 :] = False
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
    rows = (_columns(RAVEN, bits) for bits in matrix[: RAVEN.n_rule_rows].tolist())
    rules = [Rule("/".join(names[1:]), "".join(names[:1]), 0) for names in rows]
    halves = rules[:ROWS_PER_COMPONENT], rules[ROWS_PER_COMPONENT:]
    return [RuleGroup(tuple(half), uniform=False) for half in halves]


def rule_matrix_of(scene: Scene) -> Bytes:
    """Return the scene's rules as the datasets' `meta_matrix`."""
    matrix = np.zeros(family_of(scene.layout).rule_shape, np.uint8)
    rows = dict(enumerate(rule for group in scene.groups for rule in group.rules))
    if scene.mesh:
        rules = (scene.mesh.rule, *(Rule(trait, "Constant", 0) for trait in RULED))
        rows.update(enumerate(rules, start=RAVEN.n_rule_rows))
    for row, rule in rows.items():
        for name in (rule.name, *rule.attribute.split("/")):
            matrix[row, RAVEN.rule_columns.index(name)] = 1
    return matrix


def _columns(family: DataFamily, bits: Sequence[int]) -> list[str]:
    return [name for name, bit in zip(family.rule_columns, bits, strict=True) if bit]


def rule_labels(record: np.void) -> list[str]:
    """Name the meaningful rules, such as `0:Size:Arithmetic` (component 0) or `shape:size:XOR`."""
    matrix = record["rule_matrix"]
    family, rows = _BY_RULE_SHAPE[matrix.shape], enumerate(matrix.tolist())
    return [_label(family, row, *bits) for row, bits in rows if record["meaningful"][row]]


def direction_labels(record: np.void) -> list[str]:
    """Say whether the rules run along `rows`, down `columns` or `both`, if the record tells."""
    if DOWN_COLUMNS not in (record.dtype.names or ()):
        return []
    flags = record[DOWN_COLUMNS][record["meaningful"]]
    return [f"rules:direction:{'columns' if flags.all() else 'both' if flags.any() else 'rows'}"]


@cache
def _label(family: DataFamily, row: int, *bits: int) -> str:
    return family.rule_name(row, _columns(family, bits))
