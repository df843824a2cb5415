"""Have a trained model answer one problem, as `platform solve` does."""

from dataclasses import dataclass, field, replace

import numpy as np
import torch
from PIL import Image
from torch import nn

from raven_data.families.layouts import Layout
from raven_data.picture import GREEN, RED, draw_problem
from raven_data.problem import N_CONTEXT, Bytes, shrunk
from raven_data.records import Problem, fill, record_type
from raven_solvers.composing import distances
from raven_solvers.hooks import explanation_of, scores_of
from raven_solvers.model import Batch
from raven_solvers.training.batches import to_ink, to_pixels
from raven_solvers.training.scoring import check_finite
from raven_solvers.training.spec import RunSpec


@dataclass(frozen=True)
class Solution:
    """Holds a run's answer to one problem, and whatever it shows of its reasons."""

    problem: Problem
    probabilities: list[float]
    ninth: Bytes | None = None  # composed, or drawn from the findings
    nearest: int | None = None  # the option that is most like the composed panel
    findings: list[str] = field(default_factory=list)
    is_sampled: bool = False  # whether the composed panel is a sample, and not the best

    @property
    def choice(self) -> int:
        return int(np.argmax(self.probabilities))

    @property
    def shares(self) -> list[str]:
        """Each option's probability, in percent."""
        return [f"{100 * each:.1f}" for each in self.probabilities]

    @property
    def facts(self) -> dict[str, object]:
        """What to tell a person of the choice and of the ninth cell, by label."""
        target = self.problem.target
        verdict = "right" if self.choice == target else f"wrong: the answer is {target}"
        facts: dict[str, object] = {"Choice": f"option {self.choice}, which is {verdict}"}
        if self.nearest is not None:
            kind = "sampled" if self.is_sampled else "best"
            facts["Composed"] = f"the ninth cell ({kind}), most like option {self.nearest}"
        if self.findings:
            facts["Drawn"] = "the ninth cell, from the rules that it induced"
        return facts

    def drawn(self, title: str) -> Image.Image:
        return draw_problem(
            self.problem.panels,
            title=title,
            frames={self.choice: RED} | {self.problem.target: GREEN},
            captions=[f"{option}: {share}%" for option, share in enumerate(self.shares)],
            notes=[*(f"{label}: {fact}" for label, fact in self.facts.items()), *self.findings],
            ninth=self.ninth,
        )


@torch.no_grad()
def solve_problem(
    model: nn.Module, spec: RunSpec, problem: Problem, layout: Layout, sample: int | None
) -> Solution:
    """Score the options. `sample` seeds the panel that the model composes, in place of its best."""
    model.eval()
    pixels = shrunk(problem.panels, spec.size, "the problem")
    panels = to_ink(torch.from_numpy(pixels)[None])
    records = np.zeros(1, record_type(layout, spec.size))
    fill(records[0], 0, replace(problem, panels=pixels), layout)
    batch = Batch(panels, torch.tensor([problem.target]), records, [layout])
    scores = scores_of(model, batch)[0]
    check_finite(scores[None], "problems")
    probabilities = scores.softmax(0).tolist()
    if explanation := explanation_of(model, batch):
        return Solution(problem, probabilities, explanation.panel, findings=explanation.findings)
    if not spec.model.composes():
        return Solution(problem, probabilities)
    rng = None if sample is None else torch.Generator().manual_seed(sample)
    composed = model.compose(panels[:, :N_CONTEXT], rng)  # type: ignore[operator]
    nearest = int(distances(composed, panels).argmin())
    return Solution(
        problem,
        probabilities,
        to_pixels(composed[0]).numpy(),
        nearest,
        is_sampled=sample is not None,
    )
