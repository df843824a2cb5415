"""Assemble MRNet, which asks at each of three scales how alike a matrix's lines are."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.layers.convolutions import conv_unit
from raven_solvers.layers.resnet import BasicBlock
from raven_solvers.model import AnswerLoss, Panels, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import normed_mlp
from raven_solvers.models.mrnet.lines import LineEncoder, LineMaps, Scale, scales, stacked
from raven_solvers.models.mrnet.settings import MRNetSettings


def agreement(lines: LineMaps) -> Float[Tensor, "batch option y x channel"]:
    """Return one less the squared differences of the three lines, summed over the directions."""
    first, second, third = lines[:, :, :1], lines[:, :, 1:2], lines[:, :, 2:]
    distance = (first - second).square() + (first - third).square() + (second - third).square()
    return (1 - distance).sum(1)


def weighted_loss(by_scale: Float[Tensor, "scale batch option"], targets: Targets) -> Scalar:
    """Return the scales' binary cross-entropy, with more weight on those that class an option well.

    The weights are a softmax of the probabilities that the scales give to the true label.
    """
    is_answer = F.one_hot(targets, by_scale.shape[2]).to(by_scale).expand_as(by_scale)
    losses = F.binary_cross_entropy_with_logits(by_scale, is_answer, reduction="none")
    weights = losses.detach().neg().exp().softmax(0)
    return (weights * losses).sum(0).mean()


def _reducer(scale: Scale, width: int) -> nn.Sequential:
    """Return the layers that turn one scale's map into a vector."""
    channels = scale.channels
    if scale.kernel == 1:
        layers = [conv_unit(channels, width, 1), BasicBlock(width, width, 1)]
    else:
        layers = [BasicBlock(channels, 2 * channels, 3, 2), BasicBlock(2 * channels, width, 3, 2)]
    return nn.Sequential(*layers, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _head(inputs: int, width: int) -> nn.Sequential:
    return normed_mlp(inputs, 2 * width, width).append(nn.Linear(width, 1))


class MRNet(nn.Module):
    """Scores each option on its own from all scales. In training, each scale also has a head."""

    static_graph = True

    def __init__(self, settings: MRNetSettings, size: int) -> None:
        super().__init__()
        width = settings.width
        self.weigh_scales = settings.weigh_scales
        self.encoder = LineEncoder(settings, size, bias=False)  # a difference would cancel it
        self.reducers = nn.ModuleList(_reducer(scale, width) for scale in scales(settings))
        self.scale_heads = nn.ModuleList(_head(width, width) for _ in self.reducers)
        self.head = _head(len(self.reducers) * width, width)

    def forward(self, panels: Panels) -> Scores:
        return self.head(torch.cat(self._vectors(panels), 1)).view(len(panels), -1)

    def compile(self, **options: Any) -> None:
        self._vectors = torch.compile(self._vectors, **options)  # type: ignore[method-assign]

    def losses(
        self, panels: Panels, targets: Targets, answer_loss: AnswerLoss
    ) -> dict[str, Scalar]:
        vectors = self._vectors(panels)
        answer = answer_loss(self.head(torch.cat(vectors, 1)).view(len(panels), -1), targets)
        by_scale = torch.stack(
            [head(each) for head, each in zip(self.scale_heads, vectors, strict=True)]
        ).view(len(vectors), len(panels), -1)
        if self.weigh_scales:
            of_scales = weighted_loss(by_scale, targets)
        else:
            of_scales = torch.stack([answer_loss(each, targets) for each in by_scale]).mean()
        return {"total": answer + of_scales, "answer": answer, "scales": of_scales}

    def _vectors(self, panels: Panels) -> list[Float[Tensor, "matrix width"]]:
        return [
            reducer(stacked(agreement(lines)))
            for reducer, lines in zip(self.reducers, self.encoder(panels), strict=True)
        ]
