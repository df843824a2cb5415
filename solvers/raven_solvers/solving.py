"""Have a trained model answer one problem, as `platform solve` does."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch

from raven_data.families.layouts import Layout
from raven_data.problem import N_CONTEXT, Bytes, resize
from raven_data.records import Problem, fill, record_type
from raven_solvers.composing import distances
from raven_solvers.model import Batch, Model
from raven_solvers.training.batches import to_ink, to_pixels
from raven_solvers.training.scoring import check_finite
from raven_solvers.training.spec import RunSpec


@dataclass(frozen=True)
class Solution:
    """Holds a run's answer to one problem, and whatever it shows of its reasons."""

    probabilities: list[float]
    ninth: Bytes | None = None  # composed, or drawn from the findings
    nearest: int | None = None  # the option that is most like the composed panel
    findings: list[str] = field(default_factory=list)

    @property
    def choice(self) -> int:
        return int(np.argmax(self.probabilities))


@torch.no_grad()
def solve_problem(
    model: Model, spec: RunSpec, problem: Problem, layout: Layout, sample: int | None
) -> Solution:
    """Score the options. `sample` seeds the panel that the model composes, in place of its best."""
    model.eval()
    pixels = np.stack([resize(panel, spec.size) for panel in problem.panels])
    panels = to_ink(torch.from_numpy(pixels)[None])
    records = np.zeros(1, record_type(layout, spec.size))
    fill(records[0], 0, replace(problem, panels=pixels), layout)
    batch = Batch(panels, torch.tensor([problem.target]), records, [layout])
    scores = model.assess(batch)[0][0]
    check_finite(scores[None], "problems")
    probabilities = scores.softmax(0).tolist()
    if explanation := model.explain(batch):
        return Solution(probabilities, explanation.panel, findings=explanation.findings)
    if not spec.model.composes():
        return Solution(probabilities)
    rng = None if sample is None else torch.Generator().manual_seed(sample)
    composed = model.compose(panels[:, :N_CONTEXT], rng)
    nearest = int(distances(composed, panels).argmin())
    return Solution(probabilities, to_pixels(composed[0]).numpy(), nearest)
