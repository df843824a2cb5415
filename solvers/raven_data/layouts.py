"""The seven layouts of RAVEN (Zhang et al., "RAVEN: A Dataset for Relational and Analogical
Visual rEasoNing"), and the symmetries under which each keeps its rules."""

from collections.abc import Iterable
from dataclasses import dataclass
from enum import IntFlag
from typing import NamedTuple

from raven_data.problem import DataError


class Symmetry(IntFlag):
    """The eight flips and quarter-turns of a square, as combinations of three reflections."""

    NONE = 0
    LEFT_RIGHT = 1
    UP_DOWN = 2
    TRANSPOSE = 4


class Slot(NamedTuple):
    """Where an object may stand, in fractions of the panel."""

    row: float
    column: float
    side: float


@dataclass(frozen=True)
class Component:
    """Slots that share one set of rules, and the levels their objects may take."""

    slots: tuple[Slot, ...]
    types: range = range(1, 6)
    sizes: range = range(6)
    colors: range = range(10)


@dataclass(frozen=True)
class Layout:
    name: str  # the datasets' folder
    column: str  # the papers' table heading
    components: tuple[Component, ...]
    symmetries: tuple[Symmetry, ...]

    @property
    def has_grid(self) -> bool:
        """Whether rules may govern positions."""
        return any(len(component.slots) > 1 for component in self.components)


def _single(row: float, column: float, side: float) -> Component:
    return Component((Slot(row, column, side),))


def _grid(centres: tuple[float, ...], side: float, sizes: range = range(6)) -> Component:
    slots = tuple(Slot(row, column, side) for row in centres for column in centres)
    return Component(slots, sizes=sizes)


_OUTER = Component((Slot(0.5, 0.5, 1),), sizes=range(3, 6), colors=range(1))
_ANY = tuple(Symmetry(bits) for bits in range(8))
# A Position progression shifts slots in reading order. A half-turn reverses that order and so
# leaves a progression; every other symmetry scrambles it.
_HALF_TURN = (Symmetry.NONE, Symmetry.LEFT_RIGHT | Symmetry.UP_DOWN)

LAYOUTS = {
    layout.name: layout
    for layout in (
        Layout("center_single", "Center", (_single(0.5, 0.5, 1),), _ANY),
        Layout("distribute_four", "2x2Grid", (_grid((0.25, 0.75), 0.5),), _HALF_TURN),
        Layout("distribute_nine", "3x3Grid", (_grid((0.16, 0.5, 0.83), 0.33),), _HALF_TURN),
        Layout(
            "left_center_single_right_center_single",
            "L-R",
            (_single(0.5, 0.25, 0.5), _single(0.5, 0.75, 0.5)),
            (Symmetry.NONE, Symmetry.UP_DOWN),
        ),
        Layout(
            "up_center_single_down_center_single",
            "U-D",
            (_single(0.25, 0.5, 0.5), _single(0.75, 0.5, 0.5)),
            (Symmetry.NONE, Symmetry.LEFT_RIGHT),
        ),
        Layout(
            "in_center_single_out_center_single", "O-IC", (_OUTER, _single(0.5, 0.5, 0.33)), _ANY
        ),
        Layout(
            "in_distribute_four_out_center_single",
            "O-IG",
            (_OUTER, _grid((0.42, 0.58), 0.15, sizes=range(2, 6))),
            _HALF_TURN,
        ),
    )
}


def layout_names(spellings: Iterable[str]) -> tuple[str, ...]:
    """Folder names, once each and in the papers' order, from folder names or table headings."""
    known = {
        spelling.lower(): layout.name
        for layout in LAYOUTS.values()
        for spelling in (layout.name, layout.column)
    }
    chosen = set()
    for spelling in spellings:
        if spelling.lower() not in known:
            choices = ", ".join(f"{layout.name} ({layout.column})" for layout in LAYOUTS.values())
            raise DataError(f"unknown layout {spelling!r}; choose from {choices}")
        chosen.add(known[spelling.lower()])
    return tuple(name for name in LAYOUTS if name in chosen)
