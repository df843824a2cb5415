"""Define the one interface through which models mix their tokens."""

from collections.abc import Callable

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.mixers.aggexc import AggExcLayers
from raven_solvers.layers.mixers.settings import Mixer, MixerSettings, Stage
from raven_solvers.layers.mixers.spin import SpinLayers, StrawLayers
from raven_solvers.layers.mixers.transformer import AttentionLayers

Tokens = Float[Tensor, "batch token dim"]

# Each is built from the settings, a token count and a depth, and maps `Sequences` to `Sequences`.
_LAYERS: dict[Mixer, Callable[[MixerSettings, int, int], nn.Module]] = {
    "attention": AttentionLayers,
    "spin": SpinLayers,
    "straw": StrawLayers,
    "aggexc": AggExcLayers,
}


class TokenMixer(nn.Module):
    """Adds learned positions, then applies the stage's layers, with no final norm."""

    def __init__(
        self,
        settings: MixerSettings,
        stage: Stage,
        n_tokens: int,
        *,
        position_std: float = 0.02,
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        mixer = settings.mixer_of(stage)
        # AggExc gets no learned positions, since they would make its locations redundant.
        self.positions = (
            None
            if mixer == "aggexc"
            else nn.Parameter(position_std * torch.randn(n_tokens, settings.width))
        )
        self.dropout = nn.Dropout(dropout)
        self.layers = _LAYERS[mixer](settings, n_tokens, settings.depth_of(stage))

    def forward(self, tokens: Tokens) -> Tokens:
        if self.positions is not None:
            tokens = tokens + self.positions
        return self.layers(self.dropout(tokens).transpose(0, 1).contiguous()).transpose(0, 1)
