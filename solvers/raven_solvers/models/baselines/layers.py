"""Define the layers that the baselines share."""

from collections.abc import Sequence
from itertools import pairwise

from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.models.baselines.settings import halved


def mlp(*widths: int) -> nn.Sequential:
    """Return linear layers with a ReLU between them, and none at the end."""
    layers = [each for pair in pairwise(widths) for each in (nn.Linear(*pair), nn.ReLU())]
    return nn.Sequential(*layers[:-1])


def as_images(panels: Float[Tensor, "batch panel size size"]) -> Float[Tensor, "image 1 size size"]:
    """Flatten panels into one-channel images, with the channel last in memory.

    The layers that follow keep that order, and are quicker for it.
    """
    return panels.flatten(0, 1).unsqueeze(3).permute(0, 3, 1, 2)


class PanelCNN(nn.Module):
    """Applies 3 x 3 convolutions of stride 2, with batch norm and ReLU, to each panel alone."""

    def __init__(self, channels: Sequence[int], size: int, *, padding: int) -> None:
        super().__init__()
        self.n_places = halved(size, len(channels), padding) ** 2
        self.body = nn.Sequential(
            *(
                layer
                for inputs, outputs in pairwise([1, *channels])
                for layer in (
                    nn.Conv2d(inputs, outputs, 3, stride=2, padding=padding),
                    nn.BatchNorm2d(outputs),
                    nn.ReLU(),
                )
            )
        )

    def forward(
        self, panels: Float[Tensor, "batch panel size size"]
    ) -> Float[Tensor, "batch panel channel place"]:
        return self.body(as_images(panels)).flatten(2).unflatten(0, panels.shape[:2])
