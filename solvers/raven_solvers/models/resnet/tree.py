"""Describe each layout as RAVEN's parse tree, and implement the DRT that follows such a tree.

A tree has four levels: the scene, its structure, one or two components, and a leaf under each
component that names its arrangement.
"""

from collections.abc import Sequence

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.families.layouts import RAVEN_LAYOUTS, Layout
from raven_data.problem import DataError
from raven_solvers.training.transfer import sent

# The labels of the structure, of two components, and of their two leaves.
Trees = Int[Tensor, "batch 5"]

_ROOT = 0  # also fills the places of a component that is absent
_LABEL_STD = 0.4  # about that of an entry in a word vector


def _labels(layout: Layout) -> list[str]:
    absent = ["Scene"] * (2 - len(layout.components))
    names = [each.name for each in layout.components] + absent
    arrangements = [each.arrangement for each in layout.components] + absent
    return [layout.structure, *names, *arrangements]


_LABELS = list(dict.fromkeys(["Scene", *(x for y in RAVEN_LAYOUTS.values() for x in _labels(y))]))
_TREES = {name: [_LABELS.index(x) for x in _labels(each)] for name, each in RAVEN_LAYOUTS.items()}
N_STRUCTURE_BITS = len(_LABELS) - 1  # every tree has the root


def trees_of(layouts: Sequence[Layout], device: torch.device) -> Trees:
    if not all(layout.structure for layout in layouts):
        raise DataError("this model needs each problem's layout tree, and PGM has none")
    return sent(torch.tensor([_TREES[layout.name] for layout in layouts]), device)


def structure_bits(trees: Trees) -> Float[Tensor, "batch bit"]:
    """Return which labels occur in each tree: the datasets' `meta_structure`, in our own order."""
    bits = torch.zeros(len(trees), len(_LABELS), device=trees.device)
    return bits.scatter(1, trees, 1.0)[:, 1:]


class ResidualTree(nn.Module):
    """Passes image features from a tree's leaves to its root, with one layer for each level."""

    label_vectors: Tensor

    def __init__(self, width: int, label_dim: int) -> None:
        super().__init__()
        # The authors use word vectors. Random ones tell the labels apart too, and need no file.
        self.register_buffer("label_vectors", _LABEL_STD * torch.randn(len(_LABELS), label_dim))
        self.read_label = nn.Linear(label_dim, label_dim)
        self.leaf, self.component, self.structure, self.root = (
            nn.Linear(label_dim + width, width) for _ in range(4)
        )

    def forward(
        self, features: Float[Tensor, "batch width"], trees: Trees
    ) -> Float[Tensor, "batch width"]:
        vectors = self.read_label(self.label_vectors)

        def node(layer: nn.Module, labels: Tensor, inputs: Tensor) -> Tensor:
            return layer(torch.cat([F.embedding(labels, vectors), inputs], 2)).relu()

        structure, components, leaves = trees.split([1, 2, 2], 1)
        branches = node(self.leaf, leaves, features[:, None].expand(-1, 2, -1))
        branches = node(self.component, components, branches) * (components != _ROOT)[:, :, None]
        joined = node(self.structure, structure, branches.sum(1, keepdim=True))
        return node(self.root, torch.full_like(structure, _ROOT), joined).squeeze(1)
