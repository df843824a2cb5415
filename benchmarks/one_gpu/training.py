"""Train and score the runs of ablations, several at once on one card.

`platform ablate` then finds them on hand in the workspace, on any machine, and writes the reports.
"""

import time
from collections import defaultdict
from functools import partial
from itertools import product
from typing import cast

import torch

from one_gpu.session import Figures, Session
from raven_platform.driver.plan import prepare_plan
from raven_platform.events import ignore
from raven_platform.runs.scoring import ScoringJob, ValidationJob
from raven_platform.study.load import load_study
from raven_platform.study.overrides import assignment_layer
from raven_solvers.solver import Profile


def train_all(
    session: Session, names: list[str], assignments: list[str], *, test: bool, answers: bool
) -> None:
    """Take the ablations in the order given, and each seed by seed, up to its most seeds."""
    by_first_stage: dict[str, list[ScoringJob]] = defaultdict(list)  # which one process trains
    workspace = session.workspace
    for profile, name in (each.split(":", 1) for each in names):
        study = load_study(name, cast(Profile, profile), assignment_layer(assignments))
        for seed, task in product(study.seeds, prepare_plan(study, ignore).tasks):
            job = task.job(workspace, {}, seed)
            scorings = (ScoringJob(job, task.test, split) for split in task.cell.splits)
            by_first_stage[job.spec.first_stage_id] += scorings
            if answers and seed == study.seeds[0]:
                by_first_stage[job.spec.first_stage_id].append(ValidationJob.of(job))
    tasks = {
        f"train {name}": partial(_train, jobs, session.device, test=test)
        for name, jobs in by_first_stage.items()
    }
    session.record_apart(tasks)


def _train(scorings: list[ScoringJob], device: torch.device, *, test: bool) -> Figures:
    torch.set_num_threads(1)
    figures = {}
    for scoring in scorings:
        job = scoring.job
        if not (run := job.finished_run()):
            for run in job.run(device):
                progress = f"step {run.steps} of {job.spec.train.steps}, {run.val_accuracy}"
                print(f"{time.strftime('%X')} {run.solver} {run.run_id}: {progress}", flush=True)
        if run is None or run.status == "failed":
            raise RuntimeError(run and run.error)
        if run.status == "complete" and (test or scoring.split == "val"):
            scoring.run(device)
        figures[run.run_id] = {"solver": run.solver, "val": run.val_accuracy}
    return figures
