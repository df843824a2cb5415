"""Describe each family of datasets: its layouts, how its files are found and read, its labels."""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Literal

from raven_data.families.layouts import LAYOUTS, MESH_LAYOUTS, PGM_REGIMES, RAVEN_LAYOUTS, Layout
from raven_data.families.rules import PARAMETERS
from raven_data.families.scene import RULED
from raven_data.problem import FULL_SIZE, N_PANELS

ROWS_PER_COMPONENT = 4  # of RAVEN's `meta_matrix`

_NUMBER, _SPLIT = "(?P<number>[0-9]{1,18})", "(?P<split>train|val|test)"


@dataclass(frozen=True, eq=False, kw_only=True)
class DataFamily:
    """Holds all that differs between the families of datasets."""

    name: str
    layouts: Mapping[str, Layout]
    mixes_layouts: bool  # whether one run may train on several

    # The whole name must match. Its groups are the number, the split and perhaps the layout.
    file_name: re.Pattern[str]
    has_variants: bool  # whether several generators write such files
    # A wrong shape that the files declare for `image`, whose bytes still run panel by panel.
    misdeclared_shape: tuple[int, ...] | None = None

    rule_labels: Literal["raven", "pgm"]  # the value of `model.rule_labels` that reads its rules
    rule_columns: tuple[str, ...]
    n_rule_rows: int
    rule_name: Callable[[int, list[str]], str]  # from a row's index and the columns that it sets
    has_objects: bool  # whether an XML file may list a problem's objects

    @property
    def rule_shape(self) -> tuple[int, int]:
        return self.n_rule_rows, len(self.rule_columns)


def _component_rule(row: int, columns: list[str]) -> str:
    component = ("0", "1", "mesh")[row // ROWS_PER_COMPONENT]
    return f"{component}:{'/'.join(columns[1:])}:{columns[0]}"


def _triple(row: int, columns: list[str]) -> str:
    return ":".join(columns)


RAVEN = DataFamily(
    name="RAVEN",
    layouts=RAVEN_LAYOUTS,
    mixes_layouts=True,
    file_name=re.compile(rf"RAVEN_{_NUMBER}_{_SPLIT}\.npz"),
    has_variants=True,
    rule_labels="raven",
    rule_columns=(*PARAMETERS, "Number", "Position", *RULED),
    n_rule_rows=2 * ROWS_PER_COMPONENT,
    rule_name=_component_rule,
    has_objects=True,
)
# Only a file's arrays tell it from RAVEN's. The mesh's rules always take the last four rows.
MESH = replace(
    RAVEN,
    name="I-RAVEN-Mesh",
    layouts=MESH_LAYOUTS,
    has_variants=False,
    n_rule_rows=3 * ROWS_PER_COMPONENT,
)
PGM = DataFamily(
    name="PGM",
    layouts=PGM_REGIMES,
    mixes_layouts=False,  # one regime trains on what another holds out
    file_name=re.compile(
        rf"PGM_(?P<layout>{'|'.join(map(re.escape, PGM_REGIMES))})_{_SPLIT}_{_NUMBER}\.npz"
    ),
    has_variants=False,
    misdeclared_shape=(FULL_SIZE, FULL_SIZE, N_PANELS),
    rule_labels="pgm",
    rule_columns=(
        *("shape", "line"),
        *("color", "number", "position", "size", "type"),
        *("progression", "XOR", "OR", "AND", "consistent_union"),
    ),
    n_rule_rows=4,
    rule_name=_triple,
    has_objects=False,
)
FAMILIES = {family.name: family for family in (RAVEN, MESH, PGM)}


def family_of(layout: Layout) -> DataFamily:
    """Return the family that has this layout."""
    return FAMILIES[layout.family]


def layout_in(family: str | None, name: str) -> Layout:
    """Return a family's layout of that name. Without a family, it is RAVEN's or PGM's."""
    return FAMILIES[family].layouts[name] if family else LAYOUTS[name]
