"""Assemble SAViR-T from a ResNet, one transformer layer, and SRAN's fusion at every place.

A *place* is a position in the ResNet's last map. A panel has one token for each.
"""

import math

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.matrices import Lines
from raven_solvers.layers.resnet import Backbone
from raven_solvers.model import Panels, Scores
from raven_solvers.models.savir_t.settings import SAViRTSettings
from raven_solvers.models.sran.fusion import Fusion, agreements

Tokens = Float[Tensor, "*batch token dim"]


class Layer(nn.Module):
    """Applies a pre-norm transformer layer with a learned temperature.

    No token attends to itself, and none is told its position.
    """

    def __init__(self, settings: SAViRTSettings) -> None:
        super().__init__()
        width, inner = settings.n_features, settings.heads * settings.head_dim
        self.n_heads = settings.heads
        self.project = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * inner, bias=False))
        self.log_scale = nn.Parameter(torch.tensor(-math.log(settings.head_dim) / 2))
        self.merge = nn.Linear(inner, width)
        self.dropout = nn.Dropout(settings.layer_dropout)
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            self.dropout,
            nn.Linear(2 * width, width),
        )

    def forward(self, tokens: Tokens) -> Tokens:
        query, key, value = rearrange(
            self.project(tokens),
            "... token (role head dim) -> role ... head token dim",
            role=3,
            head=self.n_heads,
        )
        itself = torch.eye(tokens.shape[-2], dtype=torch.bool, device=tokens.device)
        dots = (query @ key.mT * self.log_scale.exp()).masked_fill(itself, -math.inf)
        mixed = rearrange(dots.softmax(-1) @ value, "... head token dim -> ... token (head dim)")
        tokens = tokens + self.dropout(self.merge(mixed))
        return tokens + self.dropout(self.feed_forward(tokens))


class SAViRT(nn.Module):
    """Finds the rule of each pair of lines at every place, and compares the rules' averages."""

    static_graph = True

    def __init__(self, settings: SAViRTSettings, size: int) -> None:
        super().__init__()
        self.lines = Lines(columns=settings.columns)
        self.backbone = Backbone(settings, 1)
        self.layer = Layer(settings)
        self.fusion = Fusion(settings.n_features, settings.dropout)
        self.balance = nn.Parameter(torch.tensor(0.0))  # the logit of the first line's share

    def forward(self, panels: Panels) -> Scores:
        tokens = self.backbone(panels[:, :, None])
        # The one layer mixes a panel's places, a line's three panels, and a pair's six.
        plain, mixed = (
            self.lines(rearrange(each, "batch panel place dim -> (batch place) panel dim"))
            for each in (tokens, self.layer(tokens))
        )
        pairs = self.fusion.pairs(plain).flatten(3, 4)
        rules = self.fusion(mixed, self.layer(plain).sum(3), self.layer(pairs).sum(3))
        first, second = agreements(rules.unflatten(0, (len(panels), -1)).mean(1)).unbind(1)
        return second + self.balance.sigmoid() * (first - second)
