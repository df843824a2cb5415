"""`platform solve`."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
import torch

from raven_data.families.layouts import Layout
from raven_data.families.sources import layout_of, read_file
from raven_data.picture import GREEN, RED, draw_problem
from raven_data.problem import N_CONTEXT, Bytes, resize
from raven_data.records import Problem, fill, record_type
from raven_platform.cli.output import say, say_facts, say_table
from raven_platform.cli.recovering import recover_weights
from raven_platform.errors import InputError, WorkError
from raven_platform.stored_runs import check_composes, find_run, model_of, spec_of
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.formats import Table
from raven_reports.store.schema import Row
from raven_solvers.composing import distances
from raven_solvers.model import Batch
from raven_solvers.training.batches import to_ink, to_pixels
from raven_solvers.training.streams import seeded_globals, stream_seed


@dataclass(frozen=True)
class _Solution:
    probabilities: list[float]
    ninth: Bytes | None = None  # composed, or drawn from the findings
    nearest: int | None = None  # the option that is most like the composed panel
    findings: list[str] = field(default_factory=list)

    @property
    def choice(self) -> int:
        return int(np.argmax(self.probabilities))


def run_solve(
    prefix: str, file: str, location: str | None, *, out: str, sample: int | None
) -> None:
    if not out.lower().endswith(".png"):
        raise InputError(f"--out must end in .png, got {out!r}")
    path, picture = (Path(os.path.expanduser(each)) for each in (file, out))
    if not path.is_file():
        raise InputError(f"{path} is no file; give the .npz of one problem")
    layout = layout_of(path)
    problem = read_file(path, layout)
    workspace = Workspace.existing(location or DEFAULT_WORKSPACE)
    run = find_run(workspace, prefix)
    if sample is not None:
        check_composes(run, "--sample")
    recover_weights(workspace, run, torch.device("cpu"))
    with seeded_globals(stream_seed(run["seed"], "scoring")):
        solution = _solve(workspace, run, problem, layout, sample)

    choice = solution.choice
    verdict = "right" if choice == problem.target else f"wrong: the answer is {problem.target}"
    facts: dict[str, object] = {"Choice": f"option {choice}, which is {verdict}"}
    if solution.nearest is not None:
        kind = "best" if sample is None else "sampled"
        facts["Composed"] = f"the ninth cell ({kind}), most like option {solution.nearest}"
    if solution.findings:
        facts["Drawn"] = "the ninth cell, from the rules that it induced"
    shares = [f"{100 * each:.1f}" for each in solution.probabilities]
    picture.parent.mkdir(parents=True, exist_ok=True)
    draw_problem(
        problem.panels,
        title=f"{run['solver']} on {layout.column}, {path.name}",
        frames={choice: RED} | {problem.target: GREEN},
        captions=[f"{option}: {share}%" for option, share in enumerate(shares)],
        notes=[*(f"{label}: {fact}" for label, fact in facts.items()), *solution.findings],
        ninth=solution.ninth,
    ).save(picture)

    say_facts({"Run": f"{run['run_id']}: {run['solver']}, trained on {run['dataset']}"})
    say_table(
        Table(
            caption=f"{layout.column}, {path.name}:",
            header=["Option", "Probability (%)"],
            rows=[[str(option), share] for option, share in enumerate(shares)],
            bold_row=choice,
        )
    )
    say()
    if solution.findings:
        say("\n".join(solution.findings) + "\n")
    say_facts(facts | {"Picture": picture})


@torch.no_grad()
def _solve(
    workspace: Workspace, run: Row, problem: Problem, layout: Layout, sample: int | None
) -> _Solution:
    spec = spec_of(run)
    model = model_of(workspace, run, torch.device("cpu")).eval()
    pixels = np.stack([resize(panel, spec.size) for panel in problem.panels])
    panels = to_ink(torch.from_numpy(pixels)[None])
    records = np.zeros(1, record_type(layout, spec.size))
    fill(records[0], 0, replace(problem, panels=pixels), layout)
    batch = Batch(panels, torch.tensor([problem.target]), records, [layout])
    scores = model.assess(batch)[0][0]
    if not scores.isfinite().all():
        raise WorkError(f"run {run['run_id']} gives this problem scores that are NaN or infinite")
    probabilities = scores.softmax(0).tolist()
    if explanation := model.explain(batch):
        return _Solution(probabilities, explanation.panel, findings=explanation.findings)
    if not spec.model.composes():
        return _Solution(probabilities)
    rng = None if sample is None else torch.Generator().manual_seed(sample)
    composed = model.compose(panels[:, :N_CONTEXT], rng)
    nearest = int(distances(composed, panels).argmin())
    return _Solution(probabilities, to_pixels(composed[0]).numpy(), nearest)
