"""Define what the training loop asks of a model."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from raven_data.families.layouts import Layout
from raven_data.problem import Bytes
from raven_data.records import Records
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.transfer import sent

# Ink from 0 (white) to 1 (black): eight context panels, then the options. There are eight of those
# too, except in the training of a model whose settings hide some.
Panels = Float[Tensor, "batch panel size size"]
ContextPanels = Float[Tensor, "batch 8 size size"]
Targets = Int[Tensor, " batch"]
Scores = Float[Tensor, "batch option"]
Scalar = Float[Tensor, ""]


class Batch(NamedTuple):
    """Holds the panels, answers and labels of some problems."""

    panels: Panels
    targets: Targets
    records: Records  # with the labels that `ModelSettings.labels_needed` names
    layouts: list[Layout]

    def label(self, name: str) -> Tensor:
        """Return one field of the records as a tensor beside the panels, batch first."""
        return sent(torch.from_numpy(self.records[name].copy()), self.panels.device)


@dataclass(frozen=True)
class Moment:
    """Says where training stands at one step."""

    progress: float  # the share of all steps done
    late: bool
    rng: torch.Generator  # on the CPU, for any sampling that a loss does
    team: Team = ALONE  # `losses` is given this worker's part of the batch


class Explanation(NamedTuple):
    """Says how a model reached its answer to one problem."""

    findings: list[str]  # short lines, for people
    panel: Bytes  # the ninth panel that it expects


class Model(nn.Module):
    """Scores the options of problems. Every solver's model subclasses it."""

    skips_parameters: ClassVar[bool] = False
    """Whether a step may leave some parameters without a gradient, which DDP must be told."""
    takes_cuda_graphs: ClassVar[bool] = True
    """Whether no output of a compiled part outlives its step, after which a graph overwrites it."""

    def forward(self, panels: Panels) -> Scores:
        """Return a score for each option. The highest is the model's answer."""
        raise NotImplementedError

    def losses(self, batch: Batch, moment: Moment) -> dict[str, Scalar]:
        """Return named loss terms to log. The one named `total` is minimised."""
        raise NotImplementedError

    def compose(
        self, context: ContextPanels, rng: torch.Generator | None = None
    ) -> Float[Tensor, "batch size size"]:
        """Make a ninth panel: the model's best, or with `rng` (on the CPU) a sample.

        It is called only if the settings say that it `composes`.
        """
        raise NotImplementedError

    def assess(self, batch: Batch) -> tuple[Scores, dict[str, Tensor]]:
        """Return the scores, and tallies that are added up over a split for `summarise`."""
        return self(batch.panels), {}

    def explain(self, batch: Batch) -> Explanation | None:
        """Explain the answer to a batch of one problem for `platform solve`, or return None."""
        return None

    def summarise(self, tallies: dict[str, Tensor]) -> dict[str, float]:
        """Turn the summed tallies of `assess` into the model's own metrics."""
        return {}
