"""Layers that solver families share."""

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

Tokens = Float[Tensor, "batch token dim"]

# Up to here, plain arithmetic is quicker on a CPU than the fused attention kernel.
_FEW_TOKENS = 4


class SelfAttention(nn.Module):
    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Tokens) -> Tokens:
        # Each is (batch, token, head, dim).
        query, key, value = self.project(tokens).unflatten(-1, (3, self.n_heads, -1)).unbind(2)
        if tokens.shape[1] <= _FEW_TOKENS:
            affinity = (query[:, :, None] * key[:, None]).sum(-1) / query.shape[-1] ** 0.5
            mixed = (affinity.softmax(2)[..., None] * value[:, None]).sum(2)
        else:
            heads_first = (role.transpose(1, 2) for role in (query, key, value))
            mixed = F.scaled_dot_product_attention(*heads_first).transpose(1, 2)
        return self.merge(mixed.flatten(2))


class TransformerLayer(nn.Module):
    """Pre-norm, with a feed-forward block as wide as the tokens."""

    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.mix = nn.Sequential(nn.LayerNorm(width), SelfAttention(width, n_heads))
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
        )

    def forward(self, tokens: Tokens) -> Tokens:
        tokens = tokens + self.mix(tokens)
        return tokens + self.feed_forward(tokens)


class Transformer(nn.Module):
    """Learned positions, then `depth` layers, with no final norm."""

    def __init__(self, *, n_tokens: int, width: int, depth: int, n_heads: int) -> None:
        super().__init__()
        self.positions = nn.Parameter(0.02 * torch.randn(n_tokens, width))
        self.layers = nn.Sequential(*(TransformerLayer(width, n_heads) for _ in range(depth)))

    def forward(self, tokens: Tokens) -> Tokens:
        return self.layers(tokens + self.positions)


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
