"""Fuse what is seen of panels, lines and pairs of lines into rule vectors, as SRAN and SAViR-T do.

A direction has 17 *pairs* of lines: the two given ones, the first with each of the eight
completed ones, and the second with each of those.
"""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_OPTIONS
from raven_solvers.layers.blocks import pick
from raven_solvers.layers.matrices import N_GIVEN
from raven_solvers.models.baselines.layers import mlp

RuleVectors = Float[Tensor, "batch 17 dim"]


class Pairs(nn.Module):
    """Arranges what each line has by pairs of lines."""

    table: Tensor

    def __init__(self) -> None:
        super().__init__()
        completed = range(N_GIVEN, N_GIVEN + N_OPTIONS)
        pairs = [(0, 1), *((given, line) for given in range(N_GIVEN) for line in completed)]
        self.register_buffer("table", torch.tensor(pairs), persistent=False)

    def forward(
        self, of_lines: Float[Tensor, "batch direction 10 *rest"]
    ) -> Float[Tensor, "batch direction 17 2 *rest"]:
        return pick(of_lines, 2, self.table)


def in_both_orders(
    pairs: Float[Tensor, "batch direction pair 2 channel *rest"],
) -> Float[Tensor, "2 batch direction pair joined *rest"]:
    """Join the channels of each pair's lines, one way round and then the other."""
    return torch.stack([pairs, pairs.flip(3)]).flatten(4, 5)


class Fusion(nn.Module):
    """Passes panels through one MLP for each level, and joins that level's own features to it."""

    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.pairs = Pairs()
        self.of_line = mlp(3 * width, 3 * width, width)
        self.of_pair = mlp(4 * width, 4 * width, width)
        self.of_rule = nn.Sequential(
            mlp(2 * width, 2 * width, width, width),
            nn.ReLU(),
            nn.Dropout(dropout),
            nn.Linear(width, width),
        )

    def forward(
        self,
        cells: Float[Tensor, "batch direction 10 3 width"],
        lines: Float[Tensor, "batch direction 10 width"],
        pairs: Float[Tensor, "batch direction 17 width"],
    ) -> RuleVectors:
        """Return the rule vector of each pair, with that of its columns after that of its rows."""
        lines = torch.cat([self.of_line(cells.flatten(3)), lines], 3)
        fused = self.of_pair(in_both_orders(self.pairs(lines))).sum(0)
        return self.of_rule(torch.cat([fused, pairs], 3)).transpose(1, 2).flatten(2)


def agreements(rules: RuleVectors) -> Float[Tensor, "batch 2 option"]:
    """Return r₁₂·r₁c and r₁₂·r₂c: how well each option's two pairs agree with the given pair."""
    return (rules[:, :1] * rules[:, 1:]).sum(2).unflatten(1, (N_GIVEN, N_OPTIONS))
