"""Draw panels in the datasets' style: flat grey shapes with a black outline, on white."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from raven_data.families.layouts import Component, Layout, Slot
from raven_data.families.scene import Figure, Panel
from raven_data.problem import FULL_SIZE, Bytes, resize

_DEGREES = (-135, -90, -45, 0, 45, 90, 135, 180)
_SCALES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_GREYS = (255, 224, 196, 168, 140, 112, 84, 56, 28, 0)
_SQUARE, _CIRCLE = 2, 5  # type levels; a polygon has two more corners than its level
_OUTLINE = 3


class Sprite(NamedTuple):
    """Holds the picture of one object, cropped to its box."""

    top: int  # from the centre of its slot
    left: int
    grey: Bytes
    inked: NDArray[np.bool_]  # a white fill is transparent

    def place(self, slot: Slot) -> tuple[slice, slice]:
        """Return the rows and columns of a full-size panel that the sprite covers in this slot."""
        top, left = int(slot.row * FULL_SIZE) + self.top, int(slot.column * FULL_SIZE) + self.left
        return slice(top, top + self.grey.shape[0]), slice(left, left + self.grey.shape[1])


def _radius(side: float, size: int) -> float:
    return side * FULL_SIZE / 2 * _SCALES[size]


def _corner_offsets(type_level: int, radius: float) -> list[tuple[int, int]]:
    if type_level == _SQUARE:
        half = int(radius / math.sqrt(2))
        return [(-half, -half), (half, -half), (half, half), (-half, half)]
    n_corners = type_level + 2
    turns = [2 * math.pi * corner / n_corners for corner in range(n_corners)]
    # Offsets are truncated; rounding first stops 15.999... from becoming 15.
    return [
        (int(round(int(radius) * math.sin(turn), 6)), int(round(-int(radius) * math.cos(turn), 6)))
        for turn in turns
    ]


@cache  # there are under 9,000, of 60 MB in all
def sprite_of(side: float, type_level: int, size: int, color: int, angle: int) -> Sprite:
    """Draw one object at full size, for a slot whose side is `side` of the panel's."""
    radius = _radius(side, size)
    centre = int(radius) + 2 * _OUTLINE
    image = Image.new("L", (2 * centre + 1,) * 2)  # it holds ink, so 0 is white
    draw = ImageDraw.Draw(image)
    fill = 255 - _GREYS[color]
    if type_level == _CIRCLE:
        draw.circle((centre, centre), int(radius) + 1, fill=fill, outline=255, width=_OUTLINE)
    else:
        corners = [(centre + x, centre + y) for x, y in _corner_offsets(type_level, radius)]
        draw.polygon(corners, fill=fill)
        draw.line([*corners, corners[0]], fill=255, width=_OUTLINE)
    image = image.rotate(_DEGREES[angle], Image.Resampling.BILINEAR)
    box = image.getbbox()
    assert box
    ink = np.asarray(image.crop(box))
    return Sprite(box[1] - centre, box[0] - centre, 255 - ink, ink > 0)


def background(layout: Layout) -> Bytes:
    """Return an empty panel at full size. No object reaches its divider."""
    canvas = np.full((FULL_SIZE, FULL_SIZE), 255, np.uint8)
    if layout.structure == "Left_Right":
        canvas[:, FULL_SIZE // 2] = 0
    elif layout.structure == "Up_Down":
        canvas[FULL_SIZE // 2] = 0
    return canvas


@lru_cache(maxsize=4096)  # Center has 2,400 distinct panels
def render(layout: Layout, panel: Panel, size: int) -> Bytes:
    """Draw a panel at `size` pixels a side. Component 1 is painted over component 0."""
    canvas = background(layout)
    for component, figure in zip(layout.components, panel, strict=True):
        for index, *levels in zip(*figure, strict=True):
            slot = component.slots[index]
            sprite = sprite_of(slot.side, *levels)
            np.copyto(canvas[sprite.place(slot)], sprite.grey, where=sprite.inked)
    return resize(canvas, size)


def silhouette(slot: Slot, type_level: int, size: int, angle: int) -> NDArray[np.bool_]:
    """Return a mask of the pixels of a panel that an object covers wholly."""
    sprite = sprite_of(slot.side, type_level, size, _GREYS.index(0), angle)
    covered = np.zeros((FULL_SIZE, FULL_SIZE), np.bool_)
    covered[sprite.place(slot)] = sprite.grey == 0
    return covered


def look(component: Component, figure: Figure) -> tuple[tuple[int, ...], ...]:
    """Return a key that is equal for figures that may be drawn alike.

    Angles are left out, since they turn shapes into themselves. Sizes are in whole pixels, in which
    the two smallest inner squares of O-IG are one.
    """
    side = component.slots[0].side
    objects = zip(figure.slots, figure.types, figure.sizes, figure.colors, strict=True)
    return tuple(
        sorted(
            (slot, kind, _extent(side, kind, size), color) for slot, kind, size, color in objects
        )
    )


@cache
def _extent(side: float, type_level: int, size: int) -> int:
    return int(_radius(side, size) / (math.sqrt(2) if type_level == _SQUARE else 1))
