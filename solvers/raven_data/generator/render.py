"""Draw panels in the datasets' style: flat grey shapes with a black outline, on white."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from raven_data.layouts import Slot
from raven_data.problem import FULL_SIZE, Bytes, resize

ANGLES = (-135, -90, -45, 0, 45, 90, 135, 180)
_SCALES = (0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_GREYS = (255, 224, 196, 168, 140, 112, 84, 56, 28, 0)
_SQUARE, _CIRCLE = 2, 5  # type levels; a polygon has two more corners than its level
_OUTLINE = 3


class Shape(NamedTuple):
    """One object: its slot, and its attributes as the datasets' level indices."""

    slot: Slot
    type: int
    size: int
    color: int
    angle: int


Panel = tuple[Shape, ...]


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


def _ink(shape: Shape) -> Bytes:
    """The shape alone, with 0 for white, so that a white fill is transparent."""
    image = Image.new("L", (FULL_SIZE, FULL_SIZE))
    draw = ImageDraw.Draw(image)
    x, y = int(shape.slot.column * FULL_SIZE), int(shape.slot.row * FULL_SIZE)
    radius = shape.slot.side * FULL_SIZE / 2 * _SCALES[shape.size]
    fill = 255 - _GREYS[shape.color]
    if shape.type == _CIRCLE:
        draw.circle((x, y), int(radius) + _OUTLINE // 2, fill=fill, outline=255, width=_OUTLINE)
    else:
        corners = [(x + dx, y + dy) for dx, dy in _corner_offsets(shape.type, radius)]
        draw.polygon(corners, fill=fill)
        draw.line([*corners, corners[0]], fill=255, width=_OUTLINE)
    centre = (x + 0.5, y + 0.5)  # Pillow measures from a pixel's corner
    return np.asarray(image.rotate(ANGLES[shape.angle], Image.Resampling.BILINEAR, center=centre))


@lru_cache(maxsize=4096)  # Center has 2,400 distinct panels
def render(panel: Panel, size: int) -> Bytes:
    """Later shapes are painted over earlier ones."""
    canvas = np.zeros((FULL_SIZE, FULL_SIZE), np.uint8)
    for shape in panel:
        ink = _ink(shape)
        canvas = np.where(ink > 0, ink, canvas)
    return resize(255 - canvas, size)
