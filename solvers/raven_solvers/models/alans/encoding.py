"""Encode each value of an attribute as a 2x2 matrix."""

import math

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.models.alans.attributes import ORDERED
from raven_solvers.models.alans.settings import AlansSettings

_N_VALUES = max(ORDERED.values())


def _rotation(angle: float) -> Float[Tensor, "2 2"]:
    cos, sin = math.cos(angle), math.sin(angle)
    return torch.tensor([[cos, -sin], [sin, cos]])


class _Matrices(nn.Module):
    """Holds matrices as a start plus a learned change.

    The scale of the change sets how fast Adam moves them.
    """

    start: Tensor

    def __init__(self, start: Float[Tensor, "*matrix 2 2"], rate: float) -> None:
        super().__init__()
        self.register_buffer("start", start.clone())
        self.change = nn.Parameter(torch.zeros(start.shape))
        self._rate = rate

    def forward(self) -> Float[Tensor, "*matrix 2 2"]:
        return (self.start + self._rate * self.change).double()


class Encoding(nn.Module):
    """Holds the learned matrices for presence and for the values of the ordered attributes."""

    def __init__(self, settings: AlansSettings) -> None:
        super().__init__()
        n_sets, rate = 1 if settings.shared_matrices else len(ORDERED), settings.matrix_rate
        self._is_peano = settings.encoding == "peano"
        if settings.start == "stable":
            zero = torch.eye(2).expand(n_sets, 2, 2)
            successor = (settings.start_radius * _rotation(settings.start_angle)).expand_as(zero)
            presence = torch.stack([torch.eye(2), _rotation(math.pi / 2)])
        else:
            zero, presence = torch.randn(n_sets, 2, 2), torch.randn(2, 2, 2)
            successor = (2 * torch.rand(n_sets, 2, 2) - 1) / math.sqrt(2)
        self.presence = _Matrices(presence, rate)  # absent, then present
        if self._is_peano:
            self.zero, self.successor = _Matrices(zero, rate), _Matrices(successor, rate)
        else:
            self.free = _Matrices(torch.randn(n_sets, _N_VALUES, 2, 2), rate)

    def ordered(self) -> dict[str, Tensor]:
        """Return each attribute's matrices, (value, 2, 2): E_k = M^k M_0, or free ones."""
        if self._is_peano:
            successor, powers = self.successor(), [self.zero()]
            while len(powers) < _N_VALUES:
                powers.append(successor @ powers[-1])
            sets = torch.stack(powers, 1)
        else:
            sets = self.free()
        return dict(zip(ORDERED, sets.expand(len(ORDERED), -1, -1, -1), strict=True))
