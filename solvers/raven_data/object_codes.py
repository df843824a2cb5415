"""Encode a panel as one small number for each slot: 0 if it is empty, or else its object's code."""

from collections.abc import Sequence
from itertools import accumulate, product

import numpy as np
from numpy.typing import NDArray

from raven_data.families.layouts import Layout
from raven_data.families.scene import TRAITS, Panel

Codes = NDArray[np.uint16]

# The type, size, colour and angle of each code's object.
OBJECTS = ((-1,) * len(TRAITS), *product(range(1, 6), range(6), range(10), range(8)))
_CODES = {levels: code for code, levels in enumerate(OBJECTS)}
_LEVELS = np.array(OBJECTS, np.int8)


def n_slots(layout: Layout) -> int:
    return _starts(layout)[-1]


def encode(layout: Layout, panels: Sequence[Panel]) -> Codes:
    """Return an array of shape (panel, slot), with component 0's slots first."""
    *starts, count = _starts(layout)
    codes = [[0] * count for _ in panels]
    for own, panel in zip(codes, panels, strict=True):
        for start, figure in zip(starts, panel, strict=True):
            for slot, *levels in zip(*figure, strict=True):
                own[start + slot] = _CODES[tuple(levels)]
    return np.array(codes, np.uint16)


def levels_by_component(layout: Layout, codes: Codes) -> list[NDArray[np.int8]]:
    """Return arrays of shape (..., slot, trait), which hold -1 for an empty slot."""
    return np.split(_LEVELS.take(codes, 0), _starts(layout)[1:-1], -2)


def _starts(layout: Layout) -> list[int]:
    return [0, *accumulate(len(component.slots) for component in layout.components)]
