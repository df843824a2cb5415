"""The network of Lux, "Aggregate and Exchange Approximations".

y = exchanger(mean_i aggregator([x_i, p_i])), where p_i is a fixed random unit vector.
`docs/aggexc.md` lists what differs from the posted code.
"""

from itertools import pairwise

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.mixers.aggexc import random_directions

_N_RELU_LAYERS = 5
_HIDDEN_BIAS_RANGE = 2.0
_OUTPUT_BIAS_RANGE = 0.2


def random_ball(count: int, dim: int, *, orthogonal: bool = False) -> Float[Tensor, "count dim"]:
    """Uniform in the unit ball. With `orthogonal`, the first `dim` points are at right angles."""
    directions = _orthonormal_first(count, dim) if orthogonal else random_directions(count, dim)
    return directions * torch.rand(count, 1) ** (1 / dim)


def _orthonormal_first(count: int, dim: int) -> Float[Tensor, "count dim"]:
    directions = random_directions(count, dim)
    nn.init.orthogonal_(directions[:dim])
    return directions


def _linear(weight: Float[Tensor, "outputs inputs"], bias_range: float) -> nn.Linear:
    layer = nn.Linear(weight.shape[1], len(weight))
    layer.weight = nn.Parameter(weight)
    layer.bias = nn.Parameter(torch.linspace(-bias_range, bias_range, len(weight)))
    return layer


class MLP(nn.Module):
    """The author's: five ReLU layers, then two linear ones, with his initialisation."""

    def __init__(self, input_dim: int, output_dim: int, width: int = 32) -> None:
        super().__init__()
        *rectified, linear = (
            _linear(random_ball(outputs, inputs, orthogonal=True), _HIDDEN_BIAS_RANGE)
            for inputs, outputs in pairwise([input_dim] + [width] * (_N_RELU_LAYERS + 1))
        )
        self.body = nn.Sequential(*(each for layer in rectified for each in (layer, nn.ReLU())))
        self.head = nn.Sequential(
            linear, _linear(_orthonormal_first(output_dim, width), _OUTPUT_BIAS_RANGE)
        )

    def forward(self, inputs: Float[Tensor, "*batch inputs"]) -> Float[Tensor, "*batch outputs"]:
        return self.head(self.body(inputs))


class AggExc(nn.Module):
    locations: Tensor

    def __init__(
        self,
        *,
        input_dim: int,
        output_dim: int,
        location_dim: int = 4,
        representation_dim: int | None = None,
    ) -> None:
        super().__init__()
        if representation_dim is None:
            representation_dim = 2 * (input_dim + location_dim)
        self.register_buffer("locations", random_directions(input_dim, location_dim))
        self.aggregator = MLP(1 + location_dim, representation_dim)
        self.exchanger = MLP(representation_dim, output_dim)

    def forward(self, inputs: Float[Tensor, "batch component"]) -> Float[Tensor, "batch outputs"]:
        if inputs.shape[1:] != self.locations.shape[:1]:
            raise ValueError(
                f"inputs must be batch by {len(self.locations)}, got {tuple(inputs.shape)}"
            )
        locations = repeat(self.locations, "each place -> batch each place", batch=len(inputs))
        features = self.aggregator.body(torch.cat([inputs[..., None], locations], dim=-1))
        # The head is affine, so it may follow the mean and run once rather than per component.
        return self.exchanger(self.aggregator.head(features.mean(1)))
