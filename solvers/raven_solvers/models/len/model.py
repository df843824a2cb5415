"""Assemble LEN from two CNNs and two relation networks over triples of panels."""

from collections.abc import Sequence
from itertools import combinations

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT, N_OPTIONS, N_PANELS
from raven_solvers.layers.blocks import pick
from raven_solvers.model import Panels, Scores
from raven_solvers.models.baselines.layers import (
    PanelCNN,
    cell_tags,
    halving_convolutions,
    mlp,
    normed_mlp,
)
from raven_solvers.models.len.settings import LENSettings

_N_CELLS = N_CONTEXT + 1
_LINES = [(0, 1, 2), (3, 4, 5), (6, 7, 8), (0, 3, 6), (1, 4, 7), (2, 5, 8)]
_OTHERS = [each for each in combinations(range(_N_CELLS), 3) if each not in _LINES]


class TripleSum(nn.Module):
    """Adds up one network's outputs over some triples of cells in each completed matrix."""

    table: Tensor

    def __init__(self, triples: Sequence[tuple[int, int, int]], width: int) -> None:
        super().__init__()
        # The context's own triples are in every option's matrix, but pass the network once.
        shared = [each for each in triples if N_CONTEXT not in each]
        own = [
            (first, second, option)
            for option in range(N_CONTEXT, N_PANELS)
            for first, second, last in triples
            if last == N_CONTEXT
        ]
        self.n_shared = len(shared)
        self.register_buffer("table", torch.tensor(shared + own), persistent=False)
        self.relate = normed_mlp(4 * width, 4 * width, 3 * width, 2 * width, 2 * width)

    def forward(
        self, vectors: Float[Tensor, "batch panel dim"], overview: Float[Tensor, "batch dim"]
    ) -> Float[Tensor, "batch option doubled"]:
        triples = pick(vectors, 1, self.table).flatten(2)
        inputs = torch.cat([triples, overview[:, None].expand(-1, len(self.table), -1)], 2)
        outputs = self.relate(inputs.flatten(0, 1)).unflatten(0, inputs.shape[:2])
        shared, own = outputs.tensor_split([self.n_shared], 1)
        return shared.sum(1, keepdim=True) + own.unflatten(1, (N_OPTIONS, -1)).sum(2)


class LEN(nn.Module):
    """Scores each matrix by its 84 triples: one network reads the six lines, another the rest."""

    static_graph = True
    cell_tags: Tensor

    def __init__(self, settings: LENSettings, size: int) -> None:
        super().__init__()
        self.register_buffer("cell_tags", cell_tags(), persistent=False)
        width, channels = settings.width, [settings.channels] * settings.convolutions
        self.cnn = PanelCNN(channels, size, padding=0)
        n_features = settings.channels * self.cnn.n_places
        self.embed = nn.Linear(n_features + _N_CELLS, width)
        self.overview = nn.Sequential(
            halving_convolutions([N_CONTEXT, *channels], padding=0),
            nn.Flatten(),
            nn.Linear(n_features, width),
        )
        self.of_lines = TripleSum(_LINES, width)
        self.of_others = TripleSum(_OTHERS, width)
        self.head = mlp(2 * width, width, width, 1)

    def forward(self, panels: Panels) -> Scores:
        tags = repeat(self.cell_tags, "panel cell -> batch panel cell", batch=len(panels))
        vectors = self.embed(torch.cat([self.cnn(panels).flatten(2), tags], 2))
        overview = self.overview(panels[:, :N_CONTEXT])
        relations = self.of_lines(vectors, overview) + self.of_others(vectors, overview)
        return self.head(relations).squeeze(2)
