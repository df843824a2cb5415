"""Define the small building blocks that solver families share."""

from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F


def pick(tensor: Tensor, axis: int, indices: Tensor) -> Tensor:
    """Index one axis with a table; the backward pass is far quicker than that of `tensor[...]`."""
    return tensor.index_select(axis, indices.flatten()).unflatten(axis, indices.shape)


class Bottleneck(nn.Module):
    """Applies a residual MLP through a narrower layer. Layer norm keeps candidates independent."""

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

    def of_parts(self, start: Tensor, end: Tensor) -> Tensor:
        """Return `forward` of `start` and `end` joined along the last axis.

        The two may broadcast, and then the first layers map each only once.
        """

        def mapped(layer: nn.Module) -> Tensor:
            assert isinstance(layer, nn.Linear)
            of_start, of_end = layer.weight.split([start.shape[-1], end.shape[-1]], 1)
            return F.linear(start, of_start, layer.bias) + F.linear(end, of_end)

        first, *others = self.body
        hidden = mapped(first)
        for layer in others:
            hidden = layer(hidden)
        return hidden + mapped(self.skip)
