"""Implement the Spin-Transformer and its light form, Straw Spin.

Equation numbers are those of Song and Yuan, "Johnny: Structuring Representation Space to Enhance
Machine Abstract Reasoning Ability". In both, depth L is L - 1 such layers and an ordinary one.
"""

import torch
from einops import rearrange, repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.mixers.attention import Sequences
from raven_solvers.layers.mixers.settings import MixerSettings
from raven_solvers.layers.mixers.transformer import TransformerLayer, feed_forward


def squash(vectors: Float[Tensor, "*batch dim"]) -> Float[Tensor, "*batch dim"]:
    """Apply eq. 9 with |v| cancelled, so that its value and gradient are defined at zero."""
    length = torch.linalg.vector_norm(vectors, dim=-1, keepdim=True)
    return vectors * (length / (1 + length.square()))


class _Poses(nn.Linear):
    """Sums pose vectors over tokens and heads, and squashes the sum for each output token.

    The matrices W_jkl are the blocks of one weight, so the head count plays no part.
    """

    def __init__(self, n_sources: int, n_tokens: int, width: int) -> None:
        super().__init__(n_sources * width, n_tokens * width, bias=False)

    def forward(self, sources: Float[Tensor, "source batch dim"]) -> Sequences:
        sums = super().forward(rearrange(sources, "source batch dim -> batch (source dim)"))
        return squash(rearrange(sums, "batch (token dim) -> token batch dim", dim=sources.shape[2]))


class SpinLayer(nn.Module):
    """Applies a transformer layer, adds the tokens' squashed poses, and feeds forward."""

    def __init__(self, settings: MixerSettings, n_tokens: int) -> None:
        super().__init__()
        self.encode = TransformerLayer(settings)
        self.poses = _Poses(n_tokens, n_tokens, settings.width)
        self.feed_forward = feed_forward(settings.width)

    def forward(self, tokens: Sequences) -> Sequences:
        tokens = self.encode(tokens)  # eq. 10
        tokens = tokens + self.poses(tokens)  # eq. 11-13
        return tokens + self.feed_forward(tokens)


class SpinLayers(nn.Sequential):
    """Stacks `depth` - 1 Spin layers and an ordinary one."""

    def __init__(self, settings: MixerSettings, n_tokens: int, depth: int) -> None:
        spin = (SpinLayer(settings, n_tokens) for _ in range(depth - 1))
        super().__init__(*spin, TransformerLayer(settings))


class StrawLayer(nn.Module):
    """Applies a Spin layer whose poses come from one extra token.

    It takes and returns the extra token, followed by the `n_tokens` others.
    """

    def __init__(self, settings: MixerSettings, n_tokens: int) -> None:
        super().__init__()
        self.encode = TransformerLayer(settings, n_unseen=1)
        self.poses = _Poses(1, n_tokens, settings.width)
        self.feed_forward = feed_forward(settings.width)

    def forward(self, tokens: Sequences) -> Sequences:
        extra, others = self.encode(tokens).split([1, len(tokens) - 1])  # eq. 29
        tokens = torch.cat([extra, others + self.poses(extra)])  # eq. 30-32
        return tokens + self.feed_forward(tokens)


class StrawLayers(nn.Module):
    """Stacks `depth` - 1 Straw layers, which share the extra token, and an ordinary one."""

    def __init__(self, settings: MixerSettings, n_tokens: int, depth: int) -> None:
        super().__init__()
        self.extra = nn.Parameter(0.02 * torch.randn(settings.width))  # eq. 27
        self.straw = nn.Sequential(*(StrawLayer(settings, n_tokens) for _ in range(depth - 1)))
        self.last = TransformerLayer(settings)

    def forward(self, tokens: Sequences) -> Sequences:
        extra = repeat(self.extra, "dim -> 1 batch dim", batch=tokens.shape[1])
        return self.last(self.straw(torch.cat([extra, tokens]))[1:])  # eq. 28
