"""Induce each candidate operator from the context by ridge regression, and apply it.

Panels are numbered from 0 in reading order, so the one to predict is 8. Every function solves all
its problems in one batch, and wants doubles: λ is as small as a float's rounding.
"""

from typing import NamedTuple

import torch
from einops import einsum, rearrange
from jaxtyping import Float
from torch import Tensor

_POSITION_RIDGE = 1e-4
_INVERSE_GUARD = 1e-8  # the authors have none, and most of their starts meet a singular matrix

# The last input of each list has no target: the operator is applied to it.
_UNARY_INPUTS, _UNARY_TARGETS = [0, 1, 3, 4, 6, 7], [1, 2, 4, 5, 7]
# Distribute Three, to the left and to the right.
_TERNARY_INPUTS = [
    [(0, 1), (1, 2), (2, 0), (3, 4), (4, 5), (5, 3)],
    [(0, 1), (1, 2), (2, 0), (3, 4), (5, 3), (4, 5)],
]
_TERNARY_TARGETS = [[3, 4, 5, 6, 7], [4, 5, 3, 7, 6]]


class Induced(NamedTuple):
    """Holds how well each operator fits the context, and the ninth panel that it predicts."""

    losses: Tensor  # (..., operator): ℓ at its minimum
    predictions: Tensor  # (..., operator, 2, 2), with a slot axis before the matrix for position


def operators_of(attribute: str) -> tuple[str, ...]:
    """Return the names of the attribute's operators, in the order in which they are induced."""
    binary = ("binary",) if attribute == "position" else ("plus", "minus")
    return ("unary", *binary, "left", "right")


def _solve(gram: Tensor, moments: Tensor, ridge: Tensor | float) -> Tensor:
    identity = torch.eye(gram.shape[-1], dtype=gram.dtype, device=gram.device)
    # The ridge makes the matrix definite, so we skip the error check, which waits for a GPU.
    return torch.linalg.solve_ex(gram + ridge * identity, moments)[0]


def fit_linear(
    inputs: Float[Tensor, "*batch pair inputs column"],
    targets: Float[Tensor, "*batch pair outputs column"],
    ridge: Tensor | float,
) -> tuple[Float[Tensor, "*batch outputs inputs"], Float[Tensor, "*batch"]]:
    """Return the T that minimises mean ‖T X - Y‖² + λ‖T‖², and that minimum."""
    n_pairs = inputs.shape[-3]
    x, y = (rearrange(each, "... n row column -> ... row (n column)") for each in (inputs, targets))
    operator = _solve(x @ x.mT, x @ y.mT, n_pairs * ridge).mT
    error = (operator @ x - y).square().sum((-2, -1)) / n_pairs
    return operator, error + (ridge * operator.square()).sum((-2, -1))


def fit_bilinear(
    lefts: Float[Tensor, "*batch triple 2 2"],
    rights: Float[Tensor, "*batch triple 2 2"],
    targets: Float[Tensor, "*batch triple 2 2"],
    ridge: Tensor | float,
) -> tuple[Float[Tensor, "*batch 2 2"], Float[Tensor, "*batch"]]:
    """Return the T that minimises mean ‖X T Y - Z‖² + λ‖T‖², and that minimum.

    Entry (i, l) of X T Y is linear in T, with the coefficients X_ij Y_kl.
    """
    coefficients = einsum(lefts, rights, "... i j, ... k l -> ... j k i l").flatten(-2)
    operator, loss = fit_linear(
        coefficients.flatten(-3, -2), targets.flatten(-2).unsqueeze(-2), ridge
    )
    return operator.squeeze(-2).unflatten(-1, (2, 2)), loss


def induce_ordered(
    context: Float[Tensor, "attribute case 8 2 2"], ridges: Float[Tensor, " attribute"]
) -> Induced:
    """Induce the operators of number, type, size and colour."""
    ridge = ridges.view(-1, 1, 1, 1, 1)
    panels = context.unsqueeze(3)  # as one slot
    unary = _regress(_panels(panels, [_UNARY_INPUTS]), _panels(panels, [_UNARY_TARGETS]), ridge)
    ternary = _ternary(panels, ridge)

    # Minus is plus read backwards: third T second = first.
    lefts, rights, targets = (
        _panels(panels, rows).squeeze(-3)
        for rows in ([[0, 3], [2, 5]], [[1, 4], [1, 4]], [[2, 5], [0, 3]])
    )
    operators, losses = fit_bilinear(lefts, rights, targets, ridge)
    first = context[:, :, 6]
    added, taken = (operators @ context[:, :, 7:]).unbind(2)
    difference = _solve(taken @ taken.mT, taken @ first.mT, _INVERSE_GUARD).mT
    binary = Induced(losses, torch.stack([first @ added, difference], 2).unsqueeze(3))

    losses, predictions = (torch.cat(each, 2) for each in zip(unary, binary, ternary, strict=True))
    return Induced(losses, predictions.squeeze(3))


def induce_position(
    context: Float[Tensor, "case 8 slot 2 2"], radius: int, binary_ridge: float
) -> Induced:
    """Induce the operators of position.

    One operator serves all slots, and the unary one reads the slots within `radius`, cyclically.
    """
    windows = torch.cat([context.roll(step, 2) for step in range(-radius, radius + 1)], -2)
    unary = _regress(
        _panels(windows, [_UNARY_INPUTS]), _panels(context, [_UNARY_TARGETS]), _POSITION_RIDGE
    )
    vectors = context.flatten(-2).unsqueeze(-1)
    products = (vectors[:, 0::3] * vectors[:, 1::3].mT).flatten(-2).unsqueeze(-1)
    losses, predictions = _regress(products[:, None], vectors[:, None, 2::3], binary_ridge)
    binary = Induced(losses, predictions.squeeze(-1).unflatten(-1, (2, 2)))
    ternary = _ternary(context, _POSITION_RIDGE)
    return Induced(*(torch.cat(each, 1) for each in zip(unary, binary, ternary, strict=True)))


def _panels(context: Float[Tensor, "*batch 8 slot row column"], numbers: list) -> Tensor:
    """Select panels by number. The axes of `numbers` replace the panel axis."""
    index = torch.tensor(numbers, device=context.device)
    return context.index_select(-4, index.flatten()).unflatten(-4, index.shape)


def _ternary(context: Float[Tensor, "*batch 8 slot 2 2"], ridge: Tensor | float) -> Induced:
    stacked = rearrange(
        _panels(context, _TERNARY_INPUTS), "... two slot row column -> ... slot (two row) column"
    )
    return _regress(stacked, _panels(context, _TERNARY_TARGETS), ridge)


def _regress(
    inputs: Float[Tensor, "*batch given slot inputs column"],
    targets: Float[Tensor, "*batch known slot outputs column"],
    ridge: Tensor | float,
) -> Induced:
    """Fit on all inputs but the last, each slot giving a pair, and apply to the last."""
    known, last = inputs[..., :-1, :, :, :], inputs[..., -1, :, :, :]
    operator, loss = fit_linear(known.flatten(-4, -3), targets.flatten(-4, -3), ridge)
    return Induced(loss, operator.unsqueeze(-3) @ last)
