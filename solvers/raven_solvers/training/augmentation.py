"""Change a problem's pixels in ways that leave its rules and its answer as they are.

Each function takes its randomness as uniform draws from 0 to 1.
"""

from collections.abc import Sequence
from functools import cache

import torch
from jaxtyping import Float, Int
from torch import Tensor
from torch.nn import functional as F

from raven_data.families.layouts import Layout, Symmetry
from raven_data.records import Records
from raven_solvers.model import Panels
from raven_solvers.training.transfer import sent


@cache
def _pixel_orders(size: int, device: torch.device) -> Int[Tensor, "symmetry pixel"]:
    """Return each symmetry as an order of the pixels, so that one gather transforms a batch."""
    orders = []
    for symmetry in map(Symmetry, range(8)):
        order = torch.arange(size * size).view(size, size)
        if Symmetry.LEFT_RIGHT in symmetry:
            order = order.flip(1)
        if Symmetry.UP_DOWN in symmetry:
            order = order.flip(0)
        if Symmetry.TRANSPOSE in symmetry:
            order = order.T
        orders.append(order.flatten())
    return sent(torch.stack(orders), device)


def drawn_symmetries(
    layouts: Sequence[Layout], draws: Float[Tensor, "batch 16"]
) -> list[list[int]]:
    """Choose one of its layout's symmetries for each panel, since no rule governs an angle.

    Where rules may govern positions, all panels of a problem take the same one.
    """
    return [
        [
            int(layout.symmetries[int(draw * len(layout.symmetries))])
            for draw in (own[:1] * len(own) if layout.has_grid else own)
        ]
        for layout, own in zip(layouts, draws.tolist(), strict=True)
    ]


def reflected(panels: Panels, symmetries: list[list[int]]) -> Panels:
    """Apply its symmetry to each panel."""
    by_panel = sent(torch.tensor(symmetries), panels.device)
    orders = F.embedding(by_panel, _pixel_orders(panels.shape[-1], panels.device))
    return panels.flatten(2).gather(2, orders).view_as(panels)


def reflect_objects(
    records: Records, layouts: Sequence[Layout], symmetries: list[list[int]]
) -> None:
    """Move the object labels with the pixels. A grid's half-turn reverses its slots."""
    for row, (layout, own) in enumerate(zip(layouts, symmetries, strict=True)):
        if own[0] and layout.has_grid:
            for index, component in enumerate(layout.components):
                slots = records["objects"][row, :, index, : len(component.slots)]
                slots[:] = slots[:, ::-1]


def jittered(panels: Panels, strength: float, draws: Float[Tensor, "4 batch"]) -> Panels:
    """Apply one contrast, zoom and shift to all 16 panels, so sizes and shades keep their order."""
    contrast, zoom, across, down = sent(strength * (2 * draws - 1), panels.device)
    scale, zero = 1 + zoom / 2, torch.zeros_like(zoom)
    affine = torch.stack([scale, zero, across / 4, zero, scale, down / 4], 1).view(-1, 2, 3)
    grid = F.affine_grid(affine, list(panels.shape), align_corners=False)
    return F.grid_sample(panels, grid, align_corners=False) * (1 + contrast[:, None, None, None])
