"""Mix tokens with AggExc, in our extension of the network in `benchmarks/aggexc_network.py`.

Each layer is a transformer's, with a mean over the tokens in the place of attention.
"""

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.layers.mixers.attention import Sequences
from raven_solvers.layers.mixers.settings import MixerSettings
from raven_solvers.layers.mixers.transformer import feed_forward


def random_directions(count: int, dim: int) -> Float[Tensor, "count dim"]:
    """Draw points uniformly from the unit sphere."""
    return F.normalize(torch.randn(count, dim), dim=1)


class AggExcLayer(nn.Module):
    """Aggregates the tokens into one mean, and updates each token from it."""

    def __init__(self, settings: MixerSettings) -> None:
        super().__init__()
        width, located = settings.width, settings.width + settings.location_dim
        self.norm = nn.LayerNorm(width)
        # It ends in a GELU, or the mean's rank could not exceed the width.
        self.aggregator = nn.Sequential(
            nn.Linear(located, width),
            nn.GELU(),
            nn.Linear(width, settings.representation_dim),
            nn.GELU(),
        )
        # The exchanger's first map is split by input, so that the mean passes it only once.
        self.from_mean = nn.Linear(settings.representation_dim, width, bias=False)
        self.from_token = nn.Linear(located, width)
        self.update = nn.Linear(width, width)
        self.feed_forward = feed_forward(width)

    def forward(
        self, tokens: Sequences, locations: Float[Tensor, "token batch location"]
    ) -> Sequences:
        located = torch.cat([self.norm(tokens), locations], dim=-1)
        mean = self.aggregator(located).mean(0)
        tokens = tokens + self.update(F.gelu(self.from_mean(mean) + self.from_token(located)))
        return tokens + self.feed_forward(tokens)


class AggExcLayers(nn.Module):
    """Stacks AggExc layers, which share a fixed random location for each token."""

    locations: Tensor

    def __init__(self, settings: MixerSettings, n_tokens: int, depth: int) -> None:
        super().__init__()
        self.register_buffer("locations", random_directions(n_tokens, settings.location_dim))
        self.layers = nn.ModuleList(AggExcLayer(settings) for _ in range(depth))

    def forward(self, tokens: Sequences) -> Sequences:
        locations = repeat(
            self.locations, "token place -> token batch place", batch=tokens.shape[1]
        )
        for layer in self.layers:
            tokens = layer(tokens, locations)
        return tokens
