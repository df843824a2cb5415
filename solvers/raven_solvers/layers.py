"""Layers that solver families share."""

from jaxtyping import Float
from torch import Tensor, nn


def pick(tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
    """Index one axis with a table; the backward pass is far quicker than that of `tensor[...]`."""
    return tensor.index_select(axis, indices.flatten()).unflatten(axis, indices.shape)


class Bottleneck(nn.Module):
    """A residual MLP through a narrower layer. Layer norm keeps candidates independent."""

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.GELU(),
            nn.LayerNorm(hidden),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.LayerNorm(hidden),
            nn.Linear(hidden, outputs),
        )
        self.skip = nn.Linear(inputs, outputs, bias=False)

    def forward(self, features: Float[Tensor, "*batch inputs"]) -> Float[Tensor, "*batch outputs"]:
        return self.body(features) + self.skip(features)
