"""Implement SCL, from Wu, Dong, Grosse and Ba, "The Scattering Compositional Learner".

To *scatter* is to cut a vector into parts and put each through the same small network. So one
attribute network serves every group of features, and each relation network every feature.
"""

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT, N_OPTIONS
from raven_solvers.layers.blocks import pick
from raven_solvers.model import Panels, Scores
from raven_solvers.models.baselines.layers import PanelCNN, mlp
from raven_solvers.models.baselines.settings import SCLSettings

_RESIDUAL_STD = 0.005


class Residual(nn.Module):
    """Applies a residual MLP that starts close to the identity."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.body = nn.Sequential()
        for _ in range(2):
            linear = nn.Linear(width, width)
            nn.init.normal_(linear.weight, std=_RESIDUAL_STD)
            self.body.extend([nn.LayerNorm(width), nn.ReLU(), linear])

    def forward(self, features: Float[Tensor, "*batch width"]) -> Float[Tensor, "*batch width"]:
        return features + self.body(features)


class SCL(nn.Module):
    """Scores each completed matrix through shared object, attribute and relation networks."""

    static_graph = True
    matrix_panels: Tensor

    def __init__(self, settings: SCLSettings, size: int) -> None:
        super().__init__()
        matrices = [[*range(N_CONTEXT), N_CONTEXT + option] for option in range(N_OPTIONS)]
        self.register_buffer("matrix_panels", torch.tensor(matrices), persistent=False)
        self.n_groups = settings.groups
        channels, per_group = settings.channels, settings.features // settings.groups
        n_narrow = settings.convolutions // 2
        widths = [channels // 2] * n_narrow + [channels] * (settings.convolutions - n_narrow)

        self.cnn = PanelCNN(widths, size, padding=1)
        self.to_objects = nn.Linear(self.cnn.n_places, settings.features)
        self.attribute = nn.Sequential(
            mlp(channels * per_group, settings.width, per_group), Residual(per_group)
        )
        self.mix_groups = Residual(settings.features)
        # The authors' experts end in a residual block of width 1. Its layer norm erases its input,
        # so it only adds a constant, as the last bias does already.
        self.experts = nn.ModuleList(
            mlp(N_CONTEXT + 1, settings.expert_width, settings.expert_width // 2, 1)
            for _ in range(settings.experts)
        )
        self.head = mlp(settings.features * settings.experts, settings.width, 1)

    def forward(self, panels: Panels) -> Scores:
        groups = rearrange(
            self.to_objects(self.cnn(panels)),
            "batch panel object (group each) -> batch panel group (object each)",
            group=self.n_groups,
        )
        features = self.mix_groups(self.attribute(groups).flatten(2))
        cells = rearrange(
            pick(features, 1, self.matrix_panels),
            "batch option cell feature -> batch option feature cell",
        ).contiguous()  # or each expert would make its own copy
        relations = torch.cat([expert(cells) for expert in self.experts], 3).softmax(3)
        return self.head(relations.flatten(2)).squeeze(2)
