"""Find how much of each pixel a shape or a line covers, at any size of panel.

Lengths are in pixels of a full-size panel, measured from the middle of the thing that is drawn.
"""

import math
from functools import cache
from itertools import pairwise, product

import numpy as np
from numpy.typing import NDArray

from raven_data.pgm_style.triples import N_SIZES, SHAPES
from raven_data.problem import FULL_SIZE

Points = NDArray[np.complex128]  # across + 1j * down
Lengths = NDArray[np.float64]
Masks = NDArray[np.bool_]

SLOT_SIDE = 36  # enough for the largest shape
_FINE = 4  # samples to a pixel of a full-size panel, along each axis
_OUTLINE, _LINE_WIDTH, _RING_RADIUS, _STAR_WAIST = 1, 3, 33, 0.38
_SMALLEST, _SIZE_STEP = 16, 2


def _samples(side: int) -> Points:
    along = (np.arange(side * _FINE) + 0.5) / _FINE - side / 2
    return np.asarray(along + 1j * along[:, None], np.complex128)


def _corners(shape: str) -> list[complex]:
    """Return the corners of a polygon whose width is 2, or whose circumcircle's is."""
    if shape == "triangle":
        return [-1j, 1 + 1j, -1 + 1j]
    if shape == "square":
        return [-1 - 1j, 1 - 1j, 1 + 1j, -1 + 1j]
    count = {"pentagon": 5, "hexagon": 6, "octagon": 8, "star": 10}[shape]
    start = 0.5 if shape == "octagon" else 0  # it has a flat top, and the others a corner
    turns = [2 * math.pi * (start + corner) / count for corner in range(count)]
    radii = [_STAR_WAIST if shape == "star" and corner % 2 else 1 for corner in range(count)]
    return [r * complex(math.sin(x), -math.cos(x)) for r, x in zip(radii, turns, strict=True)]


def _beyond(shape: str, radius: float, points: Points) -> Lengths:
    """Return each point's distance from the shape's edge, which is negative inside."""
    if shape == "circle":
        return np.abs(points) - radius
    corners = [radius * corner - points for corner in _corners(shape)]
    distances, is_inside = [], np.zeros(points.shape, np.bool_)
    for start, end in pairwise([*corners, corners[0]]):
        edge = end - start
        distances.append(np.abs(start + edge * np.clip((-start / edge).real, 0, 1)))
        # A point is inside if a ray to its right crosses an odd number of edges.
        is_to_the_right = (start.conj() * end).imag * edge.imag > 0
        is_inside ^= ((start.imag > 0) != (end.imag > 0)) & is_to_the_right
    return np.asarray(np.where(is_inside, -1, 1) * np.min(distances, 0), np.float64)


@cache
def shape_masks() -> tuple[Masks, Masks]:
    """Return each shape with its outline and without it, by type and then size, within a slot."""
    points = _samples(SLOT_SIDE)
    beyond = np.array(
        [
            _beyond(shape, (_SMALLEST + _SIZE_STEP * size) / 2, points)
            for shape, size in product(SHAPES, range(N_SIZES))
        ]
    )
    return beyond < _OUTLINE / 2, beyond < -_OUTLINE / 2


@cache
def line_masks() -> Masks:
    """Return each of the six lines, within a panel."""
    points = _samples(FULL_SIZE)
    x, y = points.real, points.imag
    offsets = [
        (x - y) / math.sqrt(2),
        (x + y) / math.sqrt(2),
        x,
        y,
        (np.abs(x) + np.abs(y) - FULL_SIZE / 2) / math.sqrt(2),
        np.abs(points) - _RING_RADIUS,
    ]
    return np.asarray(np.abs(offsets) < _LINE_WIDTH / 2)


def pixels_under(start: int, side: int, size: int) -> slice:
    """Return the pixels, at this size, that touch a stretch of a full-size panel."""
    return slice(start * size // FULL_SIZE, math.ceil((start + side) * size / FULL_SIZE))


def covered(masks: Masks, top: int, left: int, size: int) -> Lengths:
    """Put the masks at that corner, and return the share that they cover of each pixel below."""
    n_samples = masks.shape[-1]

    def overlaps(start: int) -> Lengths:
        # All are whole numbers, so that the sums are exact on every machine.
        samples = size * (_FINE * start + np.arange(n_samples + 1.0))
        pixels = _FINE * FULL_SIZE * np.arange(size + 1.0)[:, None]
        shared = np.minimum(samples[1:], pixels[1:]) - np.maximum(samples[:-1], pixels[:-1])
        return np.asarray(shared[pixels_under(start, n_samples // _FINE, size)].clip(0))

    return np.asarray(overlaps(top) @ masks @ overlaps(left).T / (_FINE * FULL_SIZE) ** 2)
