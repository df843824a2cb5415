"""Assemble Rel-Base from a residual encoder, a one-dimensional residual reasoner and a head.

The reasoner reads a matrix as a signal that runs along the panels' features, and whose channels
are the nine cells. So the same weights relate the cells for every feature.
"""

from itertools import pairwise

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT
from raven_solvers.layers.matrices import completed
from raven_solvers.model import Panels, Scores
from raven_solvers.models.baselines.layers import as_images
from raven_solvers.models.rel_base.settings import RelBaseSettings

# A signal is a map of height 1, since only two-dimensional layers are quick with the channel last.
Signals = Float[Tensor, "matrix channel 1 place"]


class PlaceDropout(nn.Dropout):
    """Drops all the channels of a signal at some places."""

    def forward(self, signals: Signals) -> Signals:
        if not (self.training and self.p):
            return signals
        return signals * super().forward(signals.new_ones(len(signals), 1, 1, signals.shape[3]))


class Residual(nn.Module):
    """Adds the outputs of a body and a shortcut."""

    def __init__(self, body: nn.Module, skip: nn.Module) -> None:
        super().__init__()
        self.body, self.skip = body, skip

    def forward(
        self, maps: Float[Tensor, "batch inputs _ _"]
    ) -> Float[Tensor, "batch outputs _ _"]:
        return self.body(maps) + self.skip(maps)


def _layer(
    inputs: int, outputs: int, kernel: tuple[int, int], stride: int, dropout: nn.Module
) -> nn.Sequential:
    conv = nn.Conv2d(inputs, outputs, kernel, stride, padding=(kernel[0] // 2, kernel[1] // 2))
    return nn.Sequential(conv, nn.ELU(), nn.BatchNorm2d(outputs), dropout)


def _encoder_block(settings: RelBaseSettings, *widths: int) -> Residual:
    """Return two layers that each halve a map's side, with a shortcut."""
    kernel, dropout = (settings.kernel, settings.kernel), nn.Dropout2d(settings.dropout)
    return Residual(
        nn.Sequential(*(_layer(*pair, kernel, 2, dropout) for pair in pairwise(widths))),
        nn.Sequential(
            nn.MaxPool2d(3, 2, padding=1),
            nn.MaxPool2d(3, 2, padding=1),
            nn.Conv2d(widths[0], widths[-1], 1, bias=False),
        ),
    )


def _reasoner_block(settings: RelBaseSettings, *widths: int) -> Residual:
    """Return two layers that keep a signal's length, with a shortcut."""
    kernel, dropout = (1, settings.reasoner_kernel), PlaceDropout(settings.dropout)
    return Residual(
        nn.Sequential(*(_layer(*pair, kernel, 1, dropout) for pair in pairwise(widths))),
        nn.Conv2d(widths[0], widths[-1], 1, bias=False),
    )


class RelBase(nn.Module):
    """Scores each completed matrix on its own, with no notion of a row or a column."""

    static_graph = True

    def __init__(self, settings: RelBaseSettings, size: int) -> None:
        super().__init__()
        channels, narrow = settings.channels, settings.reasoner_channels
        self.encoder = nn.Sequential(
            _encoder_block(settings, 1, channels, channels),
            _encoder_block(settings, channels, channels, settings.features),
        )
        self.reasoner = nn.Sequential(
            _reasoner_block(settings, N_CONTEXT + 1, narrow, 2 * narrow),
            nn.MaxPool2d((1, 6), stride=(1, 4), padding=(0, 1)),
            _reasoner_block(settings, 2 * narrow, 2 * narrow, narrow),
            nn.AdaptiveAvgPool2d((1, settings.pooled)),
        )
        self.head = nn.Sequential(
            nn.Flatten(),
            nn.Linear(narrow * settings.pooled, settings.width),
            nn.ELU(),
            nn.BatchNorm1d(settings.width),
            nn.Dropout(settings.head_dropout),
            nn.Linear(settings.width, 1),
        )

    def forward(self, panels: Panels) -> Scores:
        features = self.encoder(as_images(panels)).reshape(*panels.shape[:2], -1)
        cells = rearrange(
            completed(features), "batch option cell place -> (batch option) 1 place cell"
        )
        signals = cells.contiguous().permute(0, 3, 1, 2)
        return self.head(self.reasoner(signals)).view(len(panels), -1)
