"""Define the layers that the baselines share."""

from collections.abc import Sequence
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.problem import N_CONTEXT, N_OPTIONS, N_PANELS
from raven_solvers.model import Panels, Rules, Scalar, Targets
from raven_solvers.models.baselines.settings import halved
from raven_solvers.training.transfer import sent


def mlp(*widths: int) -> nn.Sequential:
    """Return linear layers with a ReLU between them, and none at the end."""
    layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def as_images(panels: Float[Tensor, "batch panel size size"]) -> Float[Tensor, "image 1 size size"]:
    """Flatten panels into one-channel images, with the channel last in memory.

    The layers that follow keep that order, and are quicker for it.
    """
    return panels.flatten(0, 1).unsqueeze(3).permute(0, 3, 1, 2)


def normed_mlp(*widths: int) -> nn.Sequential:
    """Return linear layers that each end in batch norm and ReLU. They take one leading axis."""
    return nn.Sequential(
        *(
            layer
            for inputs, outputs in pairwise(widths)
            for layer in (
                nn.Linear(inputs, outputs, bias=False),
                nn.BatchNorm1d(outputs),
                nn.ReLU(),
            )
        )
    )


def halving_convolutions(channels: Sequence[int], padding: int) -> nn.Sequential:
    """Return 3 x 3 convolutions of stride 2, with batch norm and ReLU, from the first width on."""
    return nn.Sequential(
        *(
            layer
            for inputs, outputs in pairwise(channels)
            for layer in (
                nn.Conv2d(inputs, outputs, 3, stride=2, padding=padding),
                nn.BatchNorm2d(outputs),
                nn.ReLU(),
            )
        )
    )


def rule_bit_loss(logits: Float[Tensor, "batch bit"], rules: Rules) -> Scalar:
    """Return the binary cross-entropy of guessing which bits are set in any row of the rules."""
    return F.binary_cross_entropy_with_logits(logits, rules.amax(1).to(logits.dtype))


def with_shuffled_options(
    panels: Panels, targets: Targets, rng: torch.Generator
) -> tuple[Panels, Targets]:
    """Put each problem's options in a random order, for models that treat each place apart."""
    order = sent(torch.rand(len(panels), N_OPTIONS, generator=rng).argsort(1), panels.device)
    options = panels[:, N_CONTEXT:].take_along_dim(order[:, :, None, None], 1)
    places = order.argsort(1).gather(1, targets[:, None])
    return torch.cat([panels[:, :N_CONTEXT], options], 1), places.squeeze(1)


def cell_tags() -> Float[Tensor, "16 9"]:
    """Return each panel's cell of the matrix, one-hot. Every option is the ninth."""
    return torch.eye(N_CONTEXT + 1)[torch.arange(N_PANELS).clamp(max=N_CONTEXT)]


class PanelCNN(nn.Module):
    """Applies 3 x 3 convolutions of stride 2, with batch norm and ReLU, to each panel alone."""

    def __init__(self, channels: Sequence[int], size: int, *, padding: int) -> None:
        super().__init__()
        self.n_places = halved(size, len(channels), padding) ** 2
        self.body = halving_convolutions([1, *channels], padding)

    def forward(
        self, panels: Float[Tensor, "batch panel size size"]
    ) -> Float[Tensor, "batch panel channel place"]:
        return self.body(as_images(panels)).flatten(2).unflatten(0, panels.shape[:2])
