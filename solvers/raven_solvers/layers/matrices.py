"""Arrange what is computed for each panel into the matrices and lines that the options complete."""

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor

from raven_data.problem import N_CONTEXT


def completed(
    panels: Float[Tensor, "batch panel *feature"],
) -> Float[Tensor, "batch option 9 *feature"]:
    """Return the nine cells of each option's matrix, in reading order."""
    context, options = panels[:, :N_CONTEXT], panels[:, N_CONTEXT:]
    shared = repeat(context, "batch cell ... -> batch option cell ...", option=options.shape[1])
    return torch.cat([shared, options[:, :, None]], 2)


def rows(panels: Float[Tensor, "batch panel *feature"]) -> Float[Tensor, "batch row 3 *feature"]:
    """Return the two given rows, and then the third as each option completes it."""
    given = panels[:, :6].unflatten(1, (2, 3))
    return torch.cat([given, completed(panels)[:, :, 6:]], 1)


def transposed(
    panels: Float[Tensor, "batch panel *feature"],
) -> Float[Tensor, "batch panel *feature"]:
    """Reorder the context so that its columns become rows. The options keep their places."""
    columns = (panels[:, column:N_CONTEXT:3] for column in range(3))
    return torch.cat([*columns, panels[:, N_CONTEXT:]], 1)
