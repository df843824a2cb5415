"""Assemble RS-CNN, which embeds pairs of lines and compares the pairs.

The right option makes pairs with the given lines that are like the pair those two make together.
"""

from typing import Any

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.problem import N_OPTIONS
from raven_solvers.layers.convolutions import conv_unit, normed_conv
from raven_solvers.model import AnswerLoss, Panels, Scalar, Scores, Targets
from raven_solvers.models.mrnet.lines import LineEncoder, LineMaps, Scale, scales, stacked
from raven_solvers.models.mrnet.settings import RSCNNSettings


def _pairs(
    lines: LineMaps, targets: Targets | None
) -> Float[Tensor, "batch direction 2 pair y x both"]:
    """Join each given line to the other one, and then to each completed line.

    With `targets`, one more pair joins the right line to it, in that order.
    """
    given, completed = lines[:, :, :2, None], lines[:, :, None, 2:]
    seconds = torch.cat([given.flip(2), completed.expand(-1, -1, 2, -1, -1, -1, -1)], 3)
    pairs = torch.cat([given.expand_as(seconds), seconds], -1)
    if targets is None:
        return pairs
    right = completed.take_along_dim(targets.view(-1, 1, 1, 1, 1, 1, 1), dim=3)
    return torch.cat([pairs, torch.cat([right.expand_as(given), given], -1)], 3)


def _reducer(scale: Scale, width: int) -> nn.Sequential:
    """Return the layers that turn a pair of one scale's maps into a vector.

    They are our choice, among several that give the published number of parameters.
    """
    channels, kernel = scale
    return nn.Sequential(
        conv_unit(2 * channels, channels, kernel, stride=2),
        *(conv_unit(channels, channels, kernel, stride=2) for _ in range(1 if kernel == 1 else 2)),
        normed_conv(channels, width, 1),
        nn.AdaptiveAvgPool2d(1),
        nn.Flatten(),
    )


class RSCNN(nn.Module):
    """Scores each option on its own, by cosine similarities between pairs of lines."""

    static_graph = True

    def __init__(self, settings: RSCNNSettings, size: int) -> None:
        super().__init__()
        self.temperature = settings.temperature
        self.encoder = LineEncoder(settings, size, bias=True)
        self.reducers = nn.ModuleList(_reducer(scale, settings.width) for scale in scales(settings))

    def forward(self, panels: Panels) -> Scores:
        return self._similarities(panels, None).mean(0)

    def compile(self, **options: Any) -> None:
        self._similarities = torch.compile(self._similarities, **options)  # type: ignore[method-assign]

    def losses(
        self, panels: Panels, targets: Targets, answer_loss: AnswerLoss
    ) -> dict[str, Scalar]:
        """Return the mean loss of the comparisons, each of which must pick the answer alone."""
        similarities = self._similarities(panels, targets)
        return {"total": answer_loss(similarities.flatten(0, 1), targets.repeat(len(similarities)))}

    def _similarities(
        self, panels: Panels, targets: Targets | None
    ) -> Float[Tensor, "comparison batch option"]:
        """Compare each option's two pairs with each pair that is known to follow the rules."""
        vectors = []
        for reducer, lines in zip(self.reducers, self.encoder(panels), strict=True):
            pairs = _pairs(lines, targets)
            vectors.append(reducer(stacked(pairs)).unflatten(0, pairs.shape[:4]))
        units = F.normalize(torch.cat(vectors, 4), dim=4)  # batch direction first pair dim
        given, tried, right = units.tensor_split([1, 1 + N_OPTIONS], 3)
        cosines = (
            einsum(
                torch.cat([given, right], 3).flatten(2, 3),
                tried,
                "batch direction known dim, batch direction first option dim"
                " -> known first batch option",
            )
            / units.shape[1]
        )
        return cosines.flatten(0, 1) / self.temperature
