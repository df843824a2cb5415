"""Arrange what is computed for each panel into the matrices and lines that the options complete.

A *line* is a row or a column of the 3 x 3 matrix.
"""

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT, N_PANELS
from raven_solvers.layers.blocks import pick

N_GIVEN = 2  # lines of each direction that lie wholly in the context


def completed(
    panels: Float[Tensor, "batch panel *feature"],
) -> Float[Tensor, "batch option 9 *feature"]:
    """Return the nine cells of each option's matrix, in reading order."""
    context, options = panels[:, :N_CONTEXT], panels[:, N_CONTEXT:]
    shared = repeat(context, "batch cell ... -> batch option cell ...", option=options.shape[1])
    return torch.cat([shared, options[:, :, None]], 2)


def transposed(
    panels: Float[Tensor, "batch panel *feature"],
) -> Float[Tensor, "batch panel *feature"]:
    """Reorder the context so that its columns become rows. The options keep their places."""
    columns = (panels[:, column:N_CONTEXT:3] for column in range(3))
    return torch.cat([*columns, panels[:, N_CONTEXT:]], 1)


class Lines(nn.Module):
    """Arranges what each panel has by direction: rows, and then columns if they are wanted.

    A direction has ten lines: the two given ones, then the third as each option completes it.
    """

    table: Tensor

    def __init__(self, *, columns: bool) -> None:
        super().__init__()
        rows = [(0, 1, 2), (3, 4, 5), *((6, 7, last) for last in range(N_CONTEXT, N_PANELS))]
        down = [(0, 3, 6), (1, 4, 7), *((2, 5, last) for last in range(N_CONTEXT, N_PANELS))]
        table = torch.tensor([rows, down] if columns else [rows])
        self.register_buffer("table", table, persistent=False)
        self.n_directions, self.n_lines, _ = table.shape

    def forward(
        self, of_panels: Float[Tensor, "batch 16 *rest"]
    ) -> Float[Tensor, "batch direction 10 3 *rest"]:
        return pick(of_panels, 1, self.table)
