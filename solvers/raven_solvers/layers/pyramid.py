"""Implement a convolutional stem of our own, which replaces the ViT's patch embedding.

One small network reads square windows of four sizes, each shrunk to the same number of pixels. The
windows lie where the datasets put objects, so a shape looks alike in every layout, and what one
layout teaches serves the others. The stem is never told the layout.
"""

from collections.abc import Iterator
from typing import NamedTuple

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.layers.mixers.mixer import Tokens
from raven_solvers.layers.mixers.settings import N_FILTERS, MixerSettings

Windows = Float[Tensor, "_window_and_batch pixel"]

_CPU_CHUNK = 100  # panels; their windows then stay in the cache, and take half the time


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


class _SymmetricFilters(nn.Module):
    """Builds filters with one weight for all the pixels that flips and quarter turns exchange.

    An object's angle is noise in RAVEN. With these, its type need not be learned at each angle.
    They read each pixel less the mean around it, so that a fill's colour does not drown an outline.
    """

    orbits: Tensor

    def __init__(self, side: int, n_filters: int) -> None:
        super().__init__()
        offsets = (torch.arange(side) - (side - 1) / 2).abs().long()  # from the middle
        names = side * offsets[:, None].maximum(offsets) + offsets[:, None].minimum(offsets)
        members = F.one_hot(names.flatten().unique(return_inverse=True)[1]).T  # orbit pixel
        areas = members.float().unflatten(1, (side, side))
        edges = 9 * areas - F.avg_pool2d(areas, 3, stride=1, padding=1, divisor_override=1)
        self.register_buffer("orbits", F.normalize(edges.flatten(1), dim=1), persistent=False)
        self.by_orbit = nn.Linear(len(members), n_filters, bias=False)

    def forward(self) -> Float[Tensor, "filter pixel"]:
        return self.by_orbit.weight @ self.orbits


class Pyramid(nn.Module):
    """Turns each panel into tokens, by reading its windows with one shared network."""

    resizing: Tensor

    def __init__(self, settings: MixerSettings, size: int) -> None:
        super().__init__()
        self.window, self.width = settings.window, settings.width
        self.levels = _LEVELS[: settings.levels]
        weights = [_area_weights(each.span, size, each.zoom * self.window) for each in self.levels]
        self.register_buffer("resizing", torch.cat(weights), persistent=False)
        self.counts = [level.n_windows for level in self.levels]
        n_symmetric = settings.symmetric_filters
        self.symmetric = _SymmetricFilters(self.window, n_symmetric) if n_symmetric else None
        self.filters = nn.Linear(self.window**2, N_FILTERS - n_symmetric, bias=False)
        self.read = nn.Sequential(
            nn.BatchNorm1d(N_FILTERS),
            nn.GELU(),
            nn.Linear(N_FILTERS, settings.window_features),
            nn.GELU(),
        )
        n_inputs = (sum(self.counts) + len(self.levels) - 1) * settings.window_features
        n_outputs = (size // settings.patch) ** 2 * settings.width
        self.to_tokens = nn.Sequential(
            nn.Linear(n_inputs, n_outputs, bias=False), nn.BatchNorm1d(n_outputs)
        )

    def forward(self, images: Float[Tensor, "batch size size"]) -> Tokens:
        parts = images.split(_CPU_CHUNK) if images.is_cpu else [images]
        filters = self.filter_weights()
        filtered = torch.cat([self._filtered(part, filters) for part in parts], 1)
        features = self.read(filtered.flatten(0, 1)).unflatten(0, filtered.shape[:2])
        # A level's largest values tell what its objects are like, wherever they stand.
        pooled = [each.amax(0, keepdim=True) for each in features.split(self.counts)[1:]]
        tokens = self.to_tokens(torch.cat([features, *pooled]).transpose(0, 1).flatten(1))
        return tokens.unflatten(1, (-1, self.width))

    def filter_weights(self) -> Float[Tensor, "filter pixel"]:
        """Return the free filters, and then the symmetric ones."""
        if self.symmetric is None:
            return self.filters.weight
        return torch.cat([self.filters.weight, self.symmetric()])

    def _filtered(self, images: Tensor, filters: Tensor) -> Float[Tensor, "window batch filter"]:
        by_level = [F.linear(each, filters) for each in self.windows(images)]
        return torch.cat(by_level).unflatten(0, (-1, len(images)))

    def windows(self, images: Float[Tensor, "batch size size"]) -> Iterator[Windows]:
        """Yield each level's windows.

        The batch ends up last in memory, which makes copies quick.
        """
        side, size = self.window, images.shape[-1]
        narrowed = self.resizing @ images.reshape(-1, size).T  # column (batch row)
        sides = [level.zoom * side for level in self.levels]
        for level, weights, own in zip(
            self.levels, self.resizing.split(sides), narrowed.split(sides), strict=True
        ):
            resized = (weights @ own.view(-1, size).T).view(len(own), len(own), -1)
            stride = int(level.stride * side)
            windows = resized.unfold(0, side, stride).unfold(1, side, stride)
            yield rearrange(windows, "row column batch y x -> (y x) (row column batch)").T
