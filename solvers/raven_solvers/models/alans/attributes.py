"""Define what ALANS perceives of an object, and what it reasons about in a panel."""

from typing import NamedTuple

import torch
from jaxtyping import Float
from torch import Tensor

# How many values each has. Value k of "number" is a count of k + 1, and of "type" is level k + 1.
TRAITS = {"type": 5, "size": 6, "color": 10}
ORDERED = {"number": 9, **TRAITS}
PRESENCE = "objectiveness"
N_CLASSES = {PRESENCE: 2, **TRAITS}

LogChances = dict[str, Tensor]  # for each of N_CLASSES, (case, panel, slot, value)


class Objects(NamedTuple):
    """Holds the probabilities for each slot. A component of one slot always has its object."""

    presence: Float[Tensor, "case panel slot"]
    traits: dict[str, Tensor]  # each (case, panel, slot, value)

    @classmethod
    def of(cls, log_chances: LogChances) -> "Objects":
        chances = {name: each.double().exp() for name, each in log_chances.items()}
        presence = chances.pop(PRESENCE)[..., 1]
        return cls(presence if presence.shape[-1] > 1 else torch.ones_like(presence), chances)
