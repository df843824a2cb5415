"""Draw many panels at once from their object codes, on any device, with the pixels of `render`.

Every object that a slot can hold is drawn beforehand at the final size, so most of a panel is
copied from a table. Only where slots share a pixel, as inner and outer shapes do, are the objects
painted at full size and shrunk.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
from PIL import Image
from threadpoolctl import threadpool_limits

from raven_data.cache.workers import chunks
from raven_data.families.layouts import PGM_REGIMES, Component, Layout, Slot
from raven_data.generator.render import background, sprite_of
from raven_data.object_codes import OBJECTS
from raven_data.pgm_style.drawing import Array, Library, Painter, painter_of
from raven_data.problem import FULL_SIZE, Bytes

_WHITE = 255
_PILLOW_ONE = 2**22  # Pillow holds the weights of a resize as multiples of one over this


class _Box(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def __and__(self, other: "_Box") -> "_Box":
        return _Box(*map(max, self[:2], other[:2]), *map(min, self[2:], other[2:]))

    def __bool__(self) -> bool:
        return self.top < self.bottom and self.left < self.right

    @property
    def area(self) -> int:
        return (self.bottom - self.top) * (self.right - self.left)

    def within(self, outer: "_Box | None" = None) -> tuple[Any, slice, slice]:
        """Return the index of this box in pictures that cover `outer`, or else a whole panel."""
        top, left = outer[:2] if outer else (0, 0)
        rows = slice(self.top - top, self.bottom - top)
        return ..., rows, slice(self.left - left, self.right - left)


def _around(boxes: list[_Box]) -> _Box:
    tops, lefts, bottoms, rights = zip(*boxes, strict=True)
    return _Box(min(tops), min(lefts), max(bottoms), max(rights))


class _Axis(NamedTuple):
    """Performs one of the two passes of `resize`, which rounds after each pass."""

    members: Array  # (full, final): 1 where a pixel is part of a mean, so that the sums are exact
    shares: Array
    offsets: Array

    def shrink(self, pictures: Array, library: Library) -> Array:
        """Shrink the last axis, and swap it with the one before."""
        # For one large product, NumPy would start threads that take other trials' cores.
        means = pictures @ self.members
        means *= self.shares
        means += self.offsets
        return library.floor(means).swapaxes(1, 2)


def _members(size: int) -> Bytes:
    identity = Image.fromarray(np.eye(FULL_SIZE, dtype=np.float32))
    return (np.asarray(identity.resize((size, FULL_SIZE), Image.Resampling.BOX)) > 0).view(np.uint8)


def _axis(members: Bytes) -> _Axis:
    counts = members.sum(0)
    # A mean that lies half-way is rounded in the direction in which Pillow rounded its weights.
    nudges = np.where(np.round(_PILLOW_ONE / counts) * counts >= _PILLOW_ONE, 0.25, -0.25) / counts
    return _Axis(*(each.astype(np.float32) for each in (members, 1 / counts, 0.5 + nudges)))


class _Layer(NamedTuple):
    slot: int
    place: tuple[Any, slice, slice]
    pictures: Array  # by code


class _Window(NamedTuple):
    """Draws a part of the panel by painting it at full size and then shrinking it."""

    box: _Box  # at the final size
    background: Array
    layers: list[_Layer]
    axes: list[_Axis]  # across, then down

    def draw(self, codes: Array, library: Library) -> Array:
        canvas = library.tile(self.background, (len(codes), 1, 1))
        for slot, place, pictures in self.layers:
            sprites = pictures[codes[:, slot]]
            # White is transparent. This is several times quicker than `where`.
            canvas[place] = (sprites == _WHITE) * (canvas[place] - sprites) + sprites
        canvas = library.asarray(canvas, dtype=library.float32)
        for axis in self.axes:
            canvas = axis.shrink(canvas, library)
        return canvas


@dataclass(frozen=True)
class Atlas:
    """Draws the panels of one layout at one size, from tables of pictures."""

    library: Library
    background: Array
    tiles: list[_Layer]
    windows: list[_Window]

    def draw(self, codes: Array) -> Array:
        """Turn codes of shape (..., slot) into bytes of shape (..., size, size)."""
        flat = codes.reshape(-1, codes.shape[-1])
        panels = self.library.tile(self.background, (len(flat), 1, 1))
        for slot, place, pictures in self.tiles:
            panels[place] = pictures[flat[:, slot]]
        for window in self.windows:
            panels[window.box.within()] = window.draw(flat, self.library)
        return panels.reshape(*codes.shape[:-1], *self.background.shape)

    def converted(self, library: Library, convert: Callable[[Array], Array]) -> "Atlas":
        """Return this atlas in another library's arrays."""

        def layers(own: list[_Layer]) -> list[_Layer]:
            return [each._replace(pictures=convert(each.pictures)) for each in own]

        windows = [
            _Window(box, convert(under), layers(own), [_Axis(*map(convert, x)) for x in axes])
            for box, under, own, axes in self.windows
        ]
        return Atlas(library, convert(self.background), layers(self.tiles), windows)


class _Objects:
    """Holds a full-size picture of every object that one slot can contain."""

    def __init__(self, component: Component, slot: Slot) -> None:
        self._sprites = {}
        for code, (kind, size, color, angle) in enumerate(OBJECTS):
            if size in component.sizes and color in component.colors:
                sprite = sprite_of(slot.side, kind, size, color, angle)
                rows, columns = sprite.place(slot)
                box = _Box(rows.start, columns.start, rows.stop, columns.stop)
                self._sprites[code] = box, sprite.grey
        self.box = _around([box for box, _ in self._sprites.values()])

    def pictures(self, frame: _Box) -> Bytes:
        shape = len(OBJECTS), frame.bottom - frame.top, frame.right - frame.left
        pictures = np.full(shape, _WHITE, np.uint8)
        for code, (box, grey) in self._sprites.items():
            if shown := box & frame:
                pictures[code][shown.within(frame)] = grey[shown.within(box)]
        return pictures


def _window(layout: Layout, members: Bytes, box: _Box, slots: dict[int, _Objects]) -> _Window:
    down, across = members[:, box.top : box.bottom], members[:, box.left : box.right]
    frame = _span(down.any(1), across.any(1))
    layers = [
        _Layer(slot, shown.within(frame), objects.pictures(shown))
        for slot, objects in slots.items()
        if (shown := objects.box & frame)
    ]
    axes = [_axis(across[frame.left : frame.right]), _axis(down[frame.top : frame.bottom])]
    return _Window(box, background(layout)[frame.within()], layers, axes)


def _span(rows: Array, columns: Array) -> _Box:
    (top, bottom), (left, right) = (np.flatnonzero(x)[[0, -1]].tolist() for x in (rows, columns))
    return _Box(top, left, bottom + 1, right + 1)


def _shared(boxes: list[_Box]) -> list[_Box]:
    """Cover the pixels that lie in two boxes: with one box, unless that doubles the area."""
    shared = sorted({each for first, second in combinations(boxes, 2) if (each := first & second)})
    if shared and _around(shared).area <= 2 * sum(each.area for each in shared):
        return [_around(shared)]
    return shared


@lru_cache(maxsize=14)  # all layouts at two sizes
def atlas_of(layout: Layout, size: int) -> Atlas | Painter:
    """Build the NumPy atlas that draws this layout at `size` pixels a side."""
    # It takes thousands of small products. On a busy machine, threads make that minutes of waiting.
    with threadpool_limits(1, user_api="blas"):
        return painter_of(size) if layout.name in PGM_REGIMES else _built(layout, size)


def _built(layout: Layout, size: int) -> Atlas:
    members = _members(size)
    slots = dict(enumerate(_Objects(x, slot) for x in layout.components for slot in x.slots))
    boxes = [
        _span(members[top:bottom].any(0), members[left:right].any(0))
        for top, left, bottom, right in (objects.box for objects in slots.values())
    ]
    windows = [_window(layout, members, box, slots) for box in _shared(boxes)]
    tiles = []
    for slot, box in enumerate(boxes):
        if not any(box & window.box == box for window in windows):
            alone = _window(layout, members, box, {0: slots[slot]})
            parts = (alone.draw(np.array(codes)[:, None], np) for codes in chunks(len(OBJECTS)))
            pictures = np.concatenate([each.astype(np.uint8, order="C") for each in parts])
            tiles.append(_Layer(slot, box.within(), pictures))
    empty = _window(layout, members, _Box(0, 0, size, size), {}).draw(np.zeros((1, 0)), np)[0]
    return Atlas(np, empty.astype(np.uint8, order="C"), tiles, windows)
