"""Score each completed matrix, with one small network that all features share."""

import torch
from torch import Tensor, nn


class Reasoner(nn.Module):
    width = 64

    def __init__(self, features: int) -> None:
        super().__init__()
        self.relate = nn.Sequential(
            nn.Linear(9, 32), nn.ReLU(), nn.Linear(32, 32), nn.ReLU(), nn.Linear(32, 4)
        )
        self.gather = nn.Sequential(nn.Linear(4 * features, self.width), nn.ReLU())
        self.judge = nn.Linear(self.width, 1)

    def forward(self, vectors: Tensor) -> tuple[Tensor, Tensor]:
        """Return each option's score, and the summary of its matrix that gave it."""
        context = vectors[:, None, :8].expand(-1, 8, -1, -1)
        matrices = torch.cat([context, vectors[:, 8:, None]], 2)  # batch, option, 9, features
        summaries = self.gather(self.relate(matrices.mT).flatten(2))  # batch, option, width
        return self.judge(summaries).squeeze(2), summaries
