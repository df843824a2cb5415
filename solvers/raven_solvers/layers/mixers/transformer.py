"""Implement the ordinary encoder layer, from which the other mixers borrow."""

from torch import nn

from raven_solvers.layers.mixers.attention import SelfAttention, Sequences
from raven_solvers.layers.mixers.settings import MixerSettings


def feed_forward(width: int) -> nn.Sequential:
    """Return a pre-norm MLP that is as wide as the tokens. The caller adds the residual."""
    return nn.Sequential(
        nn.LayerNorm(width), nn.Linear(width, width), nn.GELU(), nn.Linear(width, width)
    )


class TransformerLayer(nn.Module):
    """Applies pre-norm self-attention and then an MLP, each with a residual."""

    def __init__(self, settings: MixerSettings, n_unseen: int = 0) -> None:
        super().__init__()
        width = settings.width
        self.mix = nn.Sequential(
            nn.LayerNorm(width), SelfAttention(width, settings.heads, n_unseen)
        )
        self.feed_forward = feed_forward(width)

    def forward(self, tokens: Sequences) -> Sequences:
        tokens = tokens + self.mix(tokens)
        return tokens + self.feed_forward(tokens)


class AttentionLayers(nn.Sequential):
    """Stacks `depth` ordinary transformer layers."""

    def __init__(self, settings: MixerSettings, n_tokens: int, depth: int) -> None:
        super().__init__(*(TransformerLayer(settings) for _ in range(depth)))
