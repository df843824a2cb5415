"""Define the seven layouts of RAVEN, and the symmetries under which each keeps its rules.

The layouts are from Zhang et al., "RAVEN: A Dataset for Relational and Analogical Visual
rEasoNing". The regimes of PGM (Barrett et al., "Measuring abstract reasoning in neural networks")
are chosen and scored in the same way as layouts.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import IntFlag
from typing import NamedTuple

from raven_data.problem import DataError


class Symmetry(IntFlag):
    """Names the eight flips and quarter-turns of a square, as combinations of three reflections."""

    NONE = 0
    LEFT_RIGHT = 1
    UP_DOWN = 2
    TRANSPOSE = 4


class Slot(NamedTuple):
    """Gives a place where an object may stand, in fractions of the panel."""

    row: float
    column: float
    side: float


@dataclass(frozen=True, eq=False)
class Component:
    """Holds slots that share one set of rules, and the levels that their objects may take."""

    name: str
    arrangement: str  # both names are those of the datasets' XML
    slots: tuple[Slot, ...]
    sizes: range = range(6)
    colors: range = range(10)

    def levels(self, attribute: str) -> range:
        """Return the levels that the attribute may take in this component."""
        counts = range(1, len(self.slots) + 1)
        return {
            "Number": counts,
            "Type": range(1, 6),
            "Size": self.sizes,
            "Color": self.colors,
            "Angle": range(8),
        }[attribute]


@dataclass(frozen=True, eq=False)
class Layout:
    """Describes one layout of RAVEN, or one regime of PGM, which has no components."""

    name: str  # the datasets' folder
    column: str  # the papers' table heading
    structure: str
    components: tuple[Component, ...]
    symmetries: tuple[Symmetry, ...]
    family: str = "RAVEN"  # the name of its record in family.py
    has_mesh: bool = False  # whether lines, which follow a rule of their own, lie over the shapes

    @property
    def has_grid(self) -> bool:
        """Return whether rules may govern positions."""
        has_slots = any(len(component.slots) > 1 for component in self.components)
        return has_slots or self.has_mesh or not self.components


def _single(name: str, row: float, column: float, side: float) -> Component:
    return Component(name, f"{name}_Center_Single", (Slot(row, column, side),))


def _grid(centres: tuple[float, ...], side: float) -> tuple[Slot, ...]:
    return tuple(Slot(row, column, side) for row in centres for column in centres)


_CENTER = Component("Grid", "Center_Single", _grid((0.5,), 1))
_FOUR = Component("Grid", "Distribute_Four", _grid((0.25, 0.75), 0.5))
_NINE = Component("Grid", "Distribute_Nine", _grid((0.16, 0.5, 0.83), 0.33))
_OUTER = Component("Out", "Out_Center_Single", _CENTER.slots, range(3, 6), range(1))
_INNER_FOUR = Component("In", "In_Distribute_Four", _grid((0.42, 0.58), 0.15), range(2, 6))
_ANY = tuple(Symmetry(bits) for bits in range(8))
# A Position progression shifts slots in reading order. A half-turn reverses that order and so
# leaves a progression; every other symmetry scrambles it.
_HALF_TURN = (Symmetry.NONE, Symmetry.LEFT_RIGHT | Symmetry.UP_DOWN)
_MIRROR = (Symmetry.NONE, Symmetry.LEFT_RIGHT)

RAVEN_LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("center_single", "Center", "Singleton", (_CENTER,), _ANY),
        Layout("distribute_four", "2x2Grid", "Singleton", (_FOUR,), _HALF_TURN),
        Layout("distribute_nine", "3x3Grid", "Singleton", (_NINE,), _HALF_TURN),
        Layout(
            "left_center_single_right_center_single",
            "L-R",
            "Left_Right",
            (_single("Left", 0.5, 0.25, 0.5), _single("Right", 0.5, 0.75, 0.5)),
            (Symmetry.NONE, Symmetry.UP_DOWN),
        ),
        Layout(
            "up_center_single_down_center_single",
            "U-D",
            "Up_Down",
            (_single("Up", 0.25, 0.5, 0.5), _single("Down", 0.75, 0.5, 0.5)),
            _MIRROR,
        ),
        Layout(
            "in_center_single_out_center_single",
            "O-IC",
            "Out_In",
            (_OUTER, _single("In", 0.5, 0.5, 0.33)),
            _ANY,
        ),
        Layout(
            "in_distribute_four_out_center_single",
            "O-IG",
            "Out_In",
            (_OUTER, _INNER_FOUR),
            _HALF_TURN,
        ),
    )
}

# I-RAVEN-Mesh has the same folders. Its mesh progresses by a quarter-turn, which stays one under
# every symmetry, as long as all panels take the same.
MESH_LAYOUTS = {
    name: replace(layout, family="I-RAVEN-Mesh", has_mesh=True)
    for name, layout in RAVEN_LAYOUTS.items()
}

# PGM's shapes stand upright, so only a mirror leaves them as they are.
PGM_REGIMES = {
    name: Layout(name, column, "", (), _MIRROR, "PGM")
    for name, column in (
        ("neutral", "Neutral"),
        ("interpolation", "Interpolation"),
        ("extrapolation", "Extrapolation"),
        ("attrs.pairs", "Held-out attribute pairs"),
        ("attr.rel.pairs", "Held-out triple pairs"),
        ("attr.rels", "Held-out triples"),
        ("attrs.line.type", "Held-out line-type"),
        ("attrs.shape.color", "Held-out shape-colour"),
    )
}

LAYOUTS = RAVEN_LAYOUTS | PGM_REGIMES


def layout_names(spellings: Iterable[str]) -> tuple[str, ...]:
    """Turn folder names or table headings into folder names, once each, in the papers' order."""
    known = {"all": list(RAVEN_LAYOUTS)} | {
        spelling.lower(): [layout.name]
        for layout in LAYOUTS.values()
        for spelling in (layout.name, layout.column)
    }
    chosen = set()
    for spelling in spellings:
        if spelling.lower() not in known:
            choices = ", ".join(f"{each.name} ({each.column})" for each in RAVEN_LAYOUTS.values())
            raise DataError(
                f"unknown layout {spelling!r}; choose from {choices}, or all; "
                f"for PGM, from {', '.join(PGM_REGIMES)}"
            )
        chosen.update(known[spelling.lower()])
    return tuple(name for name in LAYOUTS if name in chosen)
