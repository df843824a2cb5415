"""Layers that solver families share."""

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.attention import SelfAttention, Sequences

Tokens = Float[Tensor, "batch token dim"]


class TransformerLayer(nn.Module):
    """Pre-norm, with a feed-forward block as wide as the tokens."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.LayerNorm(width), SelfAttention(width, n_heads))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, tokens: Sequences) -> Sequences:
        tokens = tokens + self.mix(tokens)
        return tokens + self.feed_forward(tokens)


class Transformer(nn.Module):
    """Learned positions, then `depth` layers, with no final norm."""

    def __init__(self, *, n_tokens: int, width: int, depth: int, n_heads: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(n_tokens, width))
        self.layers = nn.Sequential(*(TransformerLayer(width, n_heads) for _ in range(depth)))

    def forward(self, tokens: Tokens) -> Tokens:
        return self.layers((tokens + self.positions).transpose(0, 1).contiguous()).transpose(0, 1)


class Bottleneck(nn.Module):
    """A residual MLP through a narrower layer. Layer norm keeps candidates independent."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.GELU(),
            nn.LayerNorm(hidden),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.LayerNorm(hidden),
            nn.Linear(hidden, outputs),
        )
        self.skip = nn.Linear(inputs, outputs, bias=False)

    def forward(self, features: Float[Tensor, "*batch inputs"]) -> Float[Tensor, "*batch outputs"]:
        return self.body(features) + self.skip(features)
