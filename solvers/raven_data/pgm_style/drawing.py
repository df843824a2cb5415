"""Draw many PGM-style panels at once from their codes, on any device, with the same pixels on each.

Each line and shape is shrunk beforehand, and they are laid over each other at the final size, in
whole numbers. The darker of two lines shows where they cross, and shapes cover lines.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from raven_data.pgm_style.outlines import SLOT_SIDE, covered, line_masks, pixels_under, shape_masks
from raven_data.pgm_style.triples import N_COLORS, N_SLOTS
from raven_data.problem import FULL_SIZE

# An array is NumPy's or torch's. Every operation used here has the same name in both.
Array = Any
Library = Any

_WHITE = 255
_GREYS = np.round(_WHITE * np.arange(N_COLORS) / N_COLORS)
_CLEAR_BITS = 7  # so that ink times clearness fits into 16 bits


class _Slot(NamedTuple):
    place: tuple[Any, slice, slice]
    ink: Array  # by code; 0 is white
    clearness: Array  # by code: how much of what lies below still shows


@dataclass(frozen=True)
class Painter:
    """Draws PGM-style panels of one size, from tables of pictures."""

    library: Library
    line_pairs: list[Array]  # the ink of two lines, by both codes
    slots: list[_Slot]

    def draw(self, codes: Array) -> Array:
        """Turn codes of shape (..., code) into bytes of shape (..., size, size)."""
        library, flat = self.library, codes.reshape(-1, codes.shape[-1])
        pairs = flat[:, N_SLOTS::2] * (N_COLORS + 1) + flat[:, N_SLOTS + 1 :: 2]
        ink, *others = (table[pairs[:, index]] for index, table in enumerate(self.line_pairs))
        for other in others:
            library.maximum(ink, other, out=ink)
        for index, (place, own_ink, clearness) in enumerate(self.slots):
            own = flat[:, index]
            # Arithmetic on a compact copy is quicker than on the panels' short rows.
            shown = clearness[own]
            shown *= library.asarray(ink[place], copy=True)
            shown >>= _CLEAR_BITS
            ink[place] = library.asarray(shown, dtype=library.uint8) + own_ink[own]
        library.bitwise_not(ink, out=ink)
        return ink.reshape(*codes.shape[:-1], *ink.shape[1:])

    def converted(self, library: Library, convert: Callable[[Array], Array]) -> "Painter":
        """Return this painter in another library's arrays."""
        slots = [_Slot(place, *map(convert, tables)) for place, *tables in self.slots]
        return Painter(library, list(map(convert, self.line_pairs)), slots)


def _slot(top: int, left: int, size: int) -> _Slot:
    whole, fill = (covered(masks, top, left, size)[:, None] for masks in shape_masks())
    ink = np.round(_WHITE * whole - _GREYS[:, None, None] * fill).reshape(-1, *whole.shape[2:])
    # Rounding this down keeps the sum of both inks within a byte.
    clearness = np.floor(2**_CLEAR_BITS * (1 - whole[:, 0])).repeat(N_COLORS, 0)
    return _Slot(
        (..., pixels_under(top, SLOT_SIDE, size), pixels_under(left, SLOT_SIDE, size)),
        np.insert(ink, 0, 0, axis=0).astype(np.uint8),
        np.insert(clearness, 0, 2**_CLEAR_BITS, axis=0).astype(np.int16),
    )


@lru_cache(maxsize=2)
def painter_of(size: int) -> Painter:
    """Build the NumPy painter that draws at `size` pixels a side."""
    darkness = np.insert(_WHITE - _GREYS, 0, 0)[:, None, None]
    lines = np.round(covered(line_masks(), 0, 0, size)[:, None] * darkness).astype(np.uint8)
    pairs = [
        np.maximum(first[:, None], second).reshape(-1, size, size)
        for first, second in zip(lines[::2], lines[1::2], strict=True)
    ]
    corners = [quarter * FULL_SIZE // 4 - SLOT_SIDE // 2 for quarter in (1, 2, 3)]
    return Painter(np, pairs, [_slot(top, left, size) for top, left in product(corners, corners)])
