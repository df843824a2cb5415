"""Assemble RS-Tran from a ViT, a network for lines, and a transformer across them.

A *line* is a row or a column of the 3 x 3 matrix.
"""

import torch
from einops import rearrange, reduce
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT, N_OPTIONS
from raven_solvers.layers.blocks import pick
from raven_solvers.layers.mixers.mixer import TokenMixer
from raven_solvers.layers.vit import Encoder
from raven_solvers.model import Panels, Scores
from raven_solvers.models.rs_tran.settings import RSTranSettings

POSITION_STD = 1.0
# Panels of the two given lines, and the two that each option completes.
_ROWS = ((0, 1, 2), (3, 4, 5), (6, 7))
_COLUMNS = ((0, 3, 6), (1, 4, 7), (2, 5))


class Block(nn.Module):
    """Applies the authors' residual MLP.

    In training, its batch norm couples options and problems.
    """

    def __init__(self, inputs: int, hidden: int, outputs: int) -> None:
        super().__init__()
        self.body = nn.Sequential(
            nn.Linear(inputs, hidden),
            nn.GELU(),
            nn.BatchNorm1d(hidden),
            nn.Linear(hidden, hidden),
            nn.GELU(),
            nn.BatchNorm1d(hidden),
            nn.Linear(hidden, outputs),
        )
        self.skip = nn.Identity() if inputs == outputs else nn.Linear(inputs, outputs)

    def forward(self, features: Float[Tensor, "batch inputs"]) -> Float[Tensor, "batch outputs"]:
        return self.body(features) + self.skip(features)


def line_network(width: int) -> nn.Sequential:
    """Return the blocks that fuse a line's three tokens into one vector."""
    joined, hidden = 3 * width, 3 * width // 4
    return nn.Sequential(*(Block(joined, hidden, outputs) for outputs in (joined, joined, width)))


class RSTran(nn.Module):
    """Treats each token position as a viewpoint, from which it scores every option on its own."""

    static_graph = True
    line_panels: Tensor
    matrix_lines: Tensor

    def __init__(self, settings: RSTranSettings, size: int) -> None:
        super().__init__()
        directions = (_ROWS, _COLUMNS) if settings.columns else (_ROWS,)
        matrices = [
            [
                line
                for *given, start in directions
                for line in (*given, (*start, N_CONTEXT + option))
            ]
            for option in range(N_OPTIONS)
        ]
        # The given lines are in every option's matrix, but pass the line network once.
        lines = sorted({line for matrix in matrices for line in matrix})
        places = [[lines.index(line) for line in matrix] for matrix in matrices]
        self.register_buffer("line_panels", torch.tensor(lines), persistent=False)
        self.register_buffer("matrix_lines", torch.tensor(places), persistent=False)

        width = settings.width
        self.encoder = Encoder(settings, size, POSITION_STD)
        self.fuse_line = line_network(width)
        self.compare = TokenMixer(
            settings,
            "reasoner",
            len(matrices[0]),
            position_std=POSITION_STD,
            dropout=settings.dropout,
        )
        self.head = Block(width, width, 1)

    def forward(self, panels: Panels) -> Scores:
        views = rearrange(self.encoder(panels), "batch panel view dim -> (batch view) panel dim")
        cells = rearrange(
            pick(views, 1, self.line_panels), "view line cell dim -> (view line) (cell dim)"
        )
        lines = self.fuse_line(cells).unflatten(0, (len(views), -1))
        matrices = pick(lines, 1, self.matrix_lines)  # view option line dim
        scores = self.head(self.compare(matrices.flatten(0, 1)).flatten(0, 1))
        return reduce(
            scores.view(len(panels), -1, *self.matrix_lines.shape),
            "batch view option line -> batch option",
            "mean",
        )
