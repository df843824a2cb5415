"""Fit a plug-in's module to the training loop, whose own interface may then change freely."""

from itertools import chain

import torch
from torch import nn
from torch.nn.parameter import is_lazy

from raven_data.problem import N_PANELS
from raven_solvers.model import Batch, Moment, Panels, Scalar, Scores
from raven_solvers.plain import PlainModel


class Adapter(PlainModel):
    """Wraps a plug-in's module as a `Model`, and uses its own `losses` if it has any."""

    # A plug-in's module could do anything, so both take the safe value.
    skips_parameters = True
    takes_cuda_graphs = False

    def __init__(self, module: nn.Module, size: int) -> None:
        super().__init__()
        self.plugin = module
        # Layers such as LazyLinear must have their sizes before the optimiser sees them.
        if any(map(is_lazy, chain(module.parameters(), module.buffers()))):
            with torch.no_grad():
                self.eval()(torch.zeros(1, N_PANELS, size, size))
            self.train()

    def forward(self, panels: Panels) -> Scores:
        return self.plugin(panels)

    def losses(self, batch: Batch, moment: Moment) -> dict[str, Scalar]:
        if own := getattr(self.plugin, "losses", None):
            return own(batch.panels, batch.targets)
        return super().losses(batch, moment)
