"""Coordinate the workers that train one run together."""

import math
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from raven_solvers.training.transfer import sent

Item = TypeVar("Item")


@dataclass(frozen=True)
class Team:
    """Identifies one worker among those of a run.

    Each holds an equal, consecutive part of a batch.
    """

    rank: int = 0
    size: int = 1

    @classmethod
    def of_this_process(cls) -> "Team":
        """Return this process's place in torch's process group, or `ALONE` if there is none."""
        if not distributed.is_initialized():
            return ALONE
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def part(self, count: int) -> slice:
        """Return this worker's slice of `count` items."""
        return slice(self.rank * count // self.size, (self.rank + 1) * count // self.size)

    def joined(self, part: Tensor) -> Tensor:
        """Return all workers' parts end to end, without gradients."""
        if self.size == 1:
            return part.detach()
        parts = [torch.empty_like(part) for _ in range(self.size)]
        distributed.all_gather(parts, part.detach().contiguous())
        return torch.cat(parts)

    def collected(self, item: Item) -> list[Item]:
        """Return every worker's item, by rank."""
        if self.size == 1:
            return [item]
        items: list[Any] = [None] * self.size
        distributed.all_gather_object(items, item)
        return items

    def sample(self, part: Tensor, share: float, rng: torch.Generator) -> tuple[Tensor, float]:
        """Draw a share of the whole batch's rows, the same whatever the team's size.

        Return the rows within this worker's part, and the weight under which the mean over them
        averages, across workers, to the mean over the whole sample.
        """
        count = len(part) * self.size
        drawn = torch.randperm(count, generator=rng)[: math.ceil(share * count)]
        own = drawn[drawn // len(part) == self.rank] % len(part)
        weight = self.size * len(own) / len(drawn)
        # A worker that drew none takes a row at no weight, since DDP wants every gradient.
        return sent(own if len(own) else own.new_zeros(1), part.device), weight


ALONE = Team()
