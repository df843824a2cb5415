"""Implement a control that never sees the context."""

import torch
from torch import nn

from raven_data.problem import N_CONTEXT
from raven_solvers.model import Panels, Scores
from raven_solvers.models.baselines.layers import PanelCNN, mlp
from raven_solvers.models.baselines.settings import OptionsOnlySettings


class OptionsOnly(nn.Module):
    """Scores the options alone. Whatever it achieves above chance, the options gave away."""

    static_graph = True

    def __init__(self, settings: OptionsOnlySettings, size: int) -> None:
        super().__init__()
        width = settings.width
        self.cnn = PanelCNN([settings.channels] * settings.convolutions, size, padding=1)
        self.embed = mlp(settings.channels * self.cnn.n_places, width, width)
        self.head = mlp(2 * width, width, width, 1)

    def forward(self, panels: Panels) -> Scores:
        options = self.embed(self.cnn(panels[:, N_CONTEXT:]).flatten(2))
        # A bias may lie in how an option looks, or in how far it is from the other seven.
        distances = (options[:, :, None] - options[:, None]).abs().mean(2)
        return self.head(torch.cat([options, distances], 2)).squeeze(2)
