"""Cut a panel into one square picture for each slot."""

from functools import cache
from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

from raven_data.families.layouts import Layout
from raven_data.problem import FULL_SIZE

Spans = tuple[tuple[int, int], ...]  # half-open, in the pixels of a full-size panel


class _Cuts(NamedTuple):
    rows: Spans
    columns: Spans


_WHOLE, _MIDDLE, _FIRST, _SECOND = ((0, 160),), ((40, 120),), ((0, 80),), ((81, 160),)
_HALVES, _THIRDS = ((0, 80), (80, 160)), ((0, 53), (53, 106), (106, 160))
_INNER_CELLS = ((55, 79), (81, 105))
_CUTS = {
    "Center": [_Cuts(_WHOLE, _WHOLE)],
    "2x2Grid": [_Cuts(_HALVES, _HALVES)],
    "3x3Grid": [_Cuts(_THIRDS, _THIRDS)],
    "L-R": [_Cuts(_MIDDLE, _FIRST), _Cuts(_MIDDLE, _SECOND)],
    "U-D": [_Cuts(_FIRST, _MIDDLE), _Cuts(_SECOND, _MIDDLE)],
    "O-IC": [_Cuts(_WHOLE, _WHOLE), _Cuts(_THIRDS[1:2], _THIRDS[1:2])],
    "O-IG": [_Cuts(_WHOLE, _WHOLE), _Cuts(_INNER_CELLS, _INNER_CELLS)],
}


def crops_of(
    panels: Float[Tensor, "case panel size size"], layout: Layout, component: int, side: int
) -> Float[Tensor, "case panel slot side side"]:
    """Cut out each slot of one component, and resize it to `side` pixels a side."""
    size, cuts = panels.shape[-1], _CUTS[layout.column]
    if layout.components[component].name == "Out":
        inside = _covered(cuts[1].rows, size).to(panels)
        panels = panels * (1 - inside[:, None] * inside)
    down, across = (_resampling(spans, size, side).to(panels) for spans in cuts[component])
    crops = rearrange(
        down @ (panels @ across.T),
        "case panel (row y) (column x) -> case panel (row column) y x",
        y=side,
        x=side,
    )
    if cuts[component].rows == _INNER_CELLS:
        # These are enlarged the most, so their outlines are thinned to look like the others.
        crops = -F.max_pool2d(-crops.flatten(0, 1), 3, stride=1, padding=1).view_as(crops)
    return crops


@cache
def _resampling(spans: Spans, size: int, side: int) -> Float[Tensor, "crop_pixel size"]:
    """Return the matrix that crops and resizes along one axis.

    It averages over areas, since a span's ends may fall within a pixel of a resized panel.
    """
    edges = torch.stack([torch.linspace(*span, side + 1) for span in spans]) * size / FULL_SIZE
    shares = _overlaps(edges[:, :-1].flatten(), edges[:, 1:].flatten(), size)
    return shares / shares.sum(1, keepdim=True)


@cache
def _covered(spans: Spans, size: int) -> Float[Tensor, " size"]:
    starts, stops = torch.tensor(spans).T * size / FULL_SIZE
    return _overlaps(starts, stops, size).sum(0)


def _overlaps(
    starts: Float[Tensor, " span"], stops: Float[Tensor, " span"], size: int
) -> Float[Tensor, "span size"]:
    pixels = torch.arange(size)
    return (stops[:, None] - pixels).clamp(0, 1) - (starts[:, None] - pixels).clamp(0, 1)
