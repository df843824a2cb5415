"""Turn beliefs about objects into beliefs about a panel, given that it is not empty.

The authors sum over all 2^S - 1 ways to fill S slots. Slots are independent, so each such sum is a
product over the slots.
"""

import torch
from jaxtyping import Float
from torch import Tensor
from torch.nn import functional as F

_TINY = 1e-30  # keeps 0/0 away, and its square is still a double


def count_belief(presence: Float[Tensor, "*panel slot"]) -> Float[Tensor, "*panel slot"]:
    """Return the chance of each count from 1 to S objects.

    These are the normalised coefficients of Π (1 - p + p z), without the constant one.
    """
    coefficients = torch.ones_like(presence[..., :1])
    for chance in presence.split(1, -1):
        empty, filled = F.pad(coefficients, (0, 1)), F.pad(coefficients, (1, 0))
        coefficients = (1 - chance) * empty + chance * filled
    return normalised(coefficients[..., 1:])


def shared_belief(
    presence: Float[Tensor, "*panel slot"], trait: Float[Tensor, "*panel slot value"]
) -> Float[Tensor, "*panel value"]:
    """Return the chance that all objects have each value. The rest of 1 is that they are mixed.

    This is (Π (1 - p + p π) - Π (1 - p)) / (1 - Π (1 - p)), built up slot by slot, because those
    differences lose every digit when all p are small.
    """
    none = torch.ones_like(presence[..., :1])
    some, alike = torch.zeros_like(none), torch.zeros_like(trait[..., 0, :])
    for chance, own in zip(presence.split(1, -1), trait.unbind(-2), strict=True):
        alike = alike * (1 - chance) + (alike + none) * chance * own
        some, none = some + none * chance, none * (1 - chance)
    return alike / (some + _TINY)


def mean_belief(
    presence: Float[Tensor, "*panel slot"], trait: Float[Tensor, "*panel slot value"]
) -> Float[Tensor, "*panel value"]:
    """Return the objects' mean belief, our stand-in for `shared_belief` with no mixed panels.

    Without object labels, the product over a grid is largest for a network that sees all objects
    alike, or sees none, and training settles there. So presence gets no gradient from this either.
    """
    return normalised((presence.detach()[..., None] * trait).sum(-2))


def normalised(chances: Float[Tensor, "*panel value"]) -> Float[Tensor, "*panel value"]:
    """Scale the chances to sum to 1. Where all are zero, the result is uniform."""
    chances = chances + _TINY
    return chances / chances.sum(-1, keepdim=True)
