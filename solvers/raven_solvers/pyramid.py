"""A convolutional stem of our own, in the place of the ViT's patch embedding.

One small network reads square windows of four sizes, each shrunk to the same number of pixels. The
windows lie where the datasets put objects, so a shape looks alike in every layout, and what one
layout teaches serves the others. The stem is never told the layout.
"""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.mixers.mixer import Tokens
from raven_solvers.mixers.settings import MixerSettings

_HIDDEN, _FEATURES = 64, 24  # of the network that reads a window


class _Level(NamedTuple):
    span: float  # the side of the part that it covers, in the middle of the panel
    zoom: int  # that side in windows
    stride: float  # in windows

    @property
    def n_windows(self) -> int:
        return int((self.zoom - 1) / self.stride + 1) ** 2


# The whole panel, overlapping halves, thirds, and the sixths around the centre.
_LEVELS = (_Level(1, 1, 1), _Level(1, 2, 0.5), _Level(1, 3, 1), _Level(1 / 3, 2, 1))


def _area_weights(span: float, size: int, resized: int) -> Float[Tensor, "resized size"]:
    """Return the share that each pixel of a panel has in each resized one, along one axis."""
    edges = size * torch.linspace((1 - span) / 2, (1 + span) / 2, resized + 1)[:, None]
    pixels = torch.arange(size)
    overlaps = (edges[1:].minimum(pixels + 1) - edges[:-1].maximum(pixels)).clamp(min=0)
    return overlaps / overlaps.sum(1, keepdim=True)


class Pyramid(nn.Module):
    resizing: Tensor

    def __init__(self, settings: MixerSettings, size: int) -> None:
        super().__init__()
        self.window, self.width = settings.window, settings.width
        weights = [_area_weights(each.span, size, each.zoom * self.window) for each in _LEVELS]
        self.register_buffer("resizing", torch.cat(weights), persistent=False)
        self.counts = [level.n_windows for level in _LEVELS]
        self.read = nn.Sequential(
            nn.Linear(self.window**2, _HIDDEN, bias=False),
            nn.BatchNorm1d(_HIDDEN),
            nn.GELU(),
            nn.Linear(_HIDDEN, _FEATURES),
            nn.GELU(),
        )
        n_inputs = (sum(self.counts) + len(_LEVELS) - 1) * _FEATURES
        n_outputs = (size // settings.patch) ** 2 * settings.width
        self.to_tokens = nn.Sequential(
            nn.Linear(n_inputs, n_outputs, bias=False), nn.BatchNorm1d(n_outputs)
        )

    def forward(self, images: Float[Tensor, "batch size size"]) -> Tokens:
        windows = self.windows(images)
        features = self.read(windows.flatten(0, 1).flatten(1)).unflatten(0, windows.shape[:2])
        # A level's largest values tell what its objects are like, wherever they stand.
        pooled = [each.amax(1) for each in features.split(self.counts, 1)[1:]]
        tokens = self.to_tokens(torch.cat([features.flatten(1), *pooled], 1))
        return tokens.unflatten(1, (-1, self.width))

    def windows(self, images: Float[Tensor, "batch size size"]) -> Float[Tensor, "batch 23 y x"]:
        side, by_level = self.window, []
        sides = [level.zoom * side for level in _LEVELS]
        for level, weights in zip(_LEVELS, self.resizing.split(sides), strict=True):
            resized, stride = weights @ (images @ weights.T), int(level.stride * side)
            by_level.append(resized.unfold(1, side, stride).unfold(2, side, stride).flatten(1, 2))
        return torch.cat(by_level, 1)
