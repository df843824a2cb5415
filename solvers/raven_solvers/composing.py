"""Judge a model by the panels that it composes without seeing the options."""

from typing import Any

from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT
from raven_solvers.model import Panels, Scores


def distances(composed: Float[Tensor, "batch size size"], panels: Panels) -> Scores:
    """Return each option's mean squared difference from the composed panel, pixel by pixel."""
    return (panels[:, N_CONTEXT:] - composed[:, None]).square().mean((2, 3))


class NearestToComposed(nn.Module):
    """Chooses the option that is most like the best panel of `composer`."""

    def __init__(self, composer: Any) -> None:
        super().__init__()
        self.composer = composer

    def forward(self, panels: Panels) -> Scores:
        return -distances(self.composer.compose(panels[:, :N_CONTEXT]), panels)
