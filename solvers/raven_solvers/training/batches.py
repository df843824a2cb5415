"""Training batches: the order of problems, and their augmentation."""

from collections.abc import Sequence

import numpy as np
import torch
from jaxtyping import Int, UInt8
from torch import Tensor

from raven_data.layouts import LAYOUTS, Symmetry
from raven_data.prepared import Part
from raven_solvers.interface import Panels, Targets
from raven_solvers.training.streams import stream

Pixels = UInt8[Tensor, "batch 16 size size"]


def to_ink(pixels: Pixels) -> Panels:
    return (255 - pixels) / 255


def _pixel_orders(size: int) -> Int[Tensor, "symmetry pixel"]:
    """Each symmetry as an order of the pixels, so that one gather transforms a whole batch."""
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
    return torch.stack(orders)


class Batches:
    """An endless run of shuffled epochs over all layouts together, addressed by step."""

    def __init__(
        self,
        parts: Sequence[Part],
        *,
        batch_size: int,
        augment: bool,
        seed: int,
        device: torch.device,
    ) -> None:
        self._batch_size, self._augment, self._seed, self._device = (
            batch_size,
            augment,
            seed,
            device,
        )
        self._records = [part.open() for part in parts]
        self._symmetries = [LAYOUTS[part.layout].symmetries for part in parts]
        self._problems = [
            (index, row) for index, part in enumerate(parts) for row in range(part.count)
        ]
        self._pixel_orders = _pixel_orders(self._records[0]["panels"].shape[-1]).to(device)
        self._epoch = -1
        self._order: list[int] = []

    def at(self, step: int) -> tuple[Panels, Targets]:
        first = step * self._batch_size
        picks = [self._problem_at(place) for place in range(first, first + self._batch_size)]
        records = [self._records[index][row] for index, row in picks]
        pixels = torch.from_numpy(np.stack([record["panels"] for record in records]))
        targets = torch.tensor([int(record["target"]) for record in records])
        pixels = pixels.to(self._device)
        if self._augment:
            pixels = self._transformed(
                pixels, [self._symmetries[index] for index, _ in picks], step
            )
        return to_ink(pixels), targets.to(self._device)

    def _problem_at(self, place: int) -> tuple[int, int]:
        epoch, offset = divmod(place, len(self._problems))
        if epoch != self._epoch:
            rng = stream(self._seed, "order", epoch)
            self._epoch = epoch
            self._order = torch.randperm(len(self._problems), generator=rng).tolist()
        return self._problems[self._order[offset]]

    def _transformed(
        self, pixels: Pixels, allowed: list[tuple[Symmetry, ...]], step: int
    ) -> Pixels:
        """One symmetry for all 16 panels of a problem."""
        draws = torch.rand(len(pixels), generator=stream(self._seed, "augmentation", step)).tolist()
        chosen = [
            int(each[int(draw * len(each))]) for each, draw in zip(allowed, draws, strict=True)
        ]
        flat = pixels.flatten(2)
        return flat.gather(2, self._pixel_orders[chosen][:, None].expand_as(flat)).view_as(pixels)
