"""Assemble PredRNet from a residual encoder, predictive blocks and a head.

A predictive block predicts the ninth cell from the other eight, and passes on its error.
"""

from itertools import pairwise

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT
from raven_solvers.layers.convolutions import conv_unit, normed_conv, unpadded_unit
from raven_solvers.layers.matrices import completed, transposed
from raven_solvers.model import Panels, Scores
from raven_solvers.models.baselines.layers import as_images
from raven_solvers.models.predrnet.settings import PredRNetSettings

Matrices = Float[Tensor, "matrix channel 9 place"]

_EXPANSION = 4


class EncoderBlock(nn.Module):
    """Halves a map's side in a residual block. No ReLU follows the sum."""

    def __init__(self, inputs: int, outputs: int, dropout: float) -> None:
        super().__init__()
        self.body = nn.Sequential(
            conv_unit(inputs, outputs, 3, stride=2),
            conv_unit(outputs, outputs, 3),
            conv_unit(outputs, outputs, 3),
            nn.Dropout(dropout),
        )
        # The pool rounds an odd side up, as the body's first convolution does.
        self.skip = nn.Sequential(nn.AvgPool2d(2, ceil_mode=True), normed_conv(inputs, outputs, 1))

    def forward(
        self, maps: Float[Tensor, "image inputs side side"]
    ) -> Float[Tensor, "image outputs halved halved"]:
        return self.body(maps) + self.skip(maps)


class PredictiveBlock(nn.Module):
    """Replaces the ninth cell by the error of its prediction, then mixes cells and places."""

    def __init__(self, channels: int, dropout: float) -> None:
        super().__init__()
        self.predict = unpadded_unit(channels, channels, (N_CONTEXT, 1))
        self.mix = nn.Sequential(
            conv_unit(channels, _EXPANSION * channels, 3),
            conv_unit(_EXPANSION * channels, channels, 3),
            nn.Dropout(dropout),
        )
        self.skip = normed_conv(channels, channels, 1)

    def forward(self, matrices: Matrices) -> Matrices:
        context, ninth = matrices.split([N_CONTEXT, 1], 2)
        error = ninth.relu() - self.predict(context)
        return self.mix(torch.cat([context, error], 2)) + self.skip(matrices)


class PredRNet(nn.Module):
    """Scores each completed matrix on its own, from the errors of predicting its last cell."""

    static_graph = True

    def __init__(self, settings: PredRNetSettings, size: int) -> None:
        super().__init__()
        self.columns = settings.columns
        widths = [settings.channels * (block + 1) for block in range(settings.encoder_depth)]
        self.encoder = nn.Sequential(
            *(EncoderBlock(*pair, settings.dropout) for pair in pairwise([1, *widths])),
            normed_conv(widths[-1], settings.features, 1),
        )
        self.reasoner = nn.Sequential(
            *(
                PredictiveBlock(settings.features, settings.dropout)
                for _ in range(settings.reasoner_depth)
            )
        )
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.AdaptiveAvgPool1d(settings.pooled),
            nn.Linear(settings.pooled, settings.width, bias=False),
            nn.BatchNorm1d(settings.width),
            nn.ReLU(),
            nn.Dropout(settings.head_dropout),
            nn.Linear(settings.width, 1),
        )

    def forward(self, panels: Panels) -> Scores:
        features = rearrange(
            self.encoder(as_images(panels)),
            "(batch panel) channel y x -> batch panel (y x) channel",
            batch=len(panels),
        )
        scores = self._scores(features)
        return scores + self._scores(transposed(features)) if self.columns else scores

    def _scores(self, features: Float[Tensor, "batch panel place channel"]) -> Scores:
        # The channel stays last in memory, which makes the convolutions quicker.
        matrices = completed(features).flatten(0, 1).permute(0, 3, 1, 2)
        return self.head(self.reasoner(matrices)).view(len(features), -1)
