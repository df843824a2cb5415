"""Train, load and score single runs, and load the problems that they see."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from typing import Any, Literal

import pandas as pd
import torch

from raven_data.problem import SPLITS, Split
from raven_platform.api.calls import PathLike, location_of, profile_of, public_call
from raven_platform.api.results import load_results
from raven_platform.datasets.prepare import prepared, sources_of
from raven_platform.driver.plan import prepare_plan
from raven_platform.environment import torch_threads
from raven_platform.errors import InputError, WorkError, translated_errors
from raven_platform.events import Notice, OnEvent, Validated, ignore
from raven_platform.execution.resources import Device, choose_device
from raven_platform.runs.ancestry import check_starts
from raven_platform.runs.evaluating import data_of_run, evaluate_run, marked_for
from raven_platform.runs.job import Job
from raven_platform.runs.loading import find_run, model_of
from raven_platform.runs.retraining import has_scores
from raven_platform.runs.scoring import ScoringJob
from raven_platform.runs.winner import winner_setup
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import Layer, override_layer
from raven_platform.study.resolve import data_settings
from raven_platform.study.study import Study
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store import Run
from raven_solvers.description import described
from raven_solvers.model import Batch
from raven_solvers.solver import Profile
from raven_solvers.training.scoring import scoring_batches

_TIME_LIMITS = {"resources.trial_hours", "resources.stall_minutes"}


@public_call()
def train(
    solver: PathLike | None = None,
    *,
    study: str | None = None,
    workspace: PathLike = DEFAULT_WORKSPACE,
    profile: Profile | None = None,
    overrides: Mapping[str, Any] | None = None,
    device: Device | None = None,
    test: bool = False,
    on_event: OnEvent = ignore,
) -> Run:
    """Train one run in this process, or go on with it, and return its row of `runs`.

    `solver` is a name from `platform list`, or a plug-in's file. The seed and the data are
    settings like any other. With `test`, the test split is scored too. With the name or id of a
    finished sweep as `study`, the run has the solver, data and settings of that sweep's winner.

    Example:
        >>> run = train("johnny-act1", overrides={"train.steps": 100, "seed": 3})
        >>> run.run_id, run.val_accuracy
    """
    single = single_run_study(solver, study, workspace, profile, device, overrides, test=test)
    return train_study(single, workspace, device, on_event)


def train_study(study: Study, workspace: PathLike, device: Device | None, on_event: OnEvent) -> Run:
    """Train the one run of a study from `single_run_study`."""
    where = torch.device(choose_device(device))
    (task,) = prepare_plan(study, on_event).tasks
    setup, opened = task.cell.setup, Workspace.create(location_of(workspace) or DEFAULT_WORKSPACE)
    check_starts(opened, setup, task.train, task.test)
    job = Job.of(setup, {}, task.train, setup.seed, opened)
    on_event(Notice(job.spec.run_id, "Run"))
    for label, text in described(job.spec).items():
        on_event(Notice(text, label))
    if has_scores(opened, job.spec.run_id) and not job.has_weights():
        on_event(Notice("Its weights are missing or damaged, so it is trained again."))
    # A single run is watched only if a limit is stated, since it may be stopped in a debugger.
    is_watched = bool(_TIME_LIMITS.intersection(setup.stated))
    with torch_threads(setup.resources.cpus), MirrorProcess(opened, on_event) as mirror:
        with job.watchdog(setup.resources.limits) if is_watched else nullcontext():
            for run in job.run(where):
                mirror.update(run.run_id)
                logged = opened.results.metrics(run.run_id) if run.status != "failed" else []
                metrics = {row.name: row.value for row in logged if row.step == run.steps}
                on_event(Validated(run.steps, job.spec.train.steps, metrics))
        if run.status != "complete":
            raise WorkError(f"run {run.run_id}: {run.error}")
        if task.cell.splits:
            ScoringJob(job, task.test).run(where)
    return run


def single_run_study(
    solver: PathLike | None,
    sweep: str | None,
    workspace: PathLike,
    profile: Profile | None,
    device: Device | None,
    overrides: Mapping[str, Any] | None,
    *,
    test: bool,
) -> Study:
    name, options = None if solver is None else os.fspath(solver), override_layer(overrides)
    if sweep is not None:
        setup = winner_setup(load_results(workspace).study(sweep).record, name, options)
        if profile not in (None, setup.profile):
            raise InputError(f"study {sweep} has the {setup.profile} profile; leave out --profile")
    elif name is None:
        raise InputError("name a SOLVER, or with --study a sweep whose winner to train")
    else:
        setup = single_run_setup(name, profile_of(profile, device), options)
    if setup.resources.workers > 1:
        raise InputError("`platform train` runs one worker; resources.workers is for sweeps")
    return Study.of(setup, ("test",) if test else ())


@public_call()
def load_model(
    run_id: str, *, workspace: PathLike = DEFAULT_WORKSPACE, device: Device = "cpu"
) -> torch.nn.Module:
    """Return a complete run's model with its best weights, in eval mode.

    It maps the panels that `load_problems` gives to a score for each option. For a plug-in, it is
    an instance of the plug-in's own class. A model that needs each problem's layout, as ALANS does,
    is called as `model(batch.panels, batch.layouts)`.

    Example:
        >>> model = load_model(run.run_id, workspace="workspace")
    """
    opened = load_results(workspace).workspace
    return model_of(opened, find_run(opened, run_id), torch.device(choose_device(device))).eval()


@public_call()
def load_problems(
    data: PathLike | None = None,
    *,
    split: Split = "test",
    size: int | None = None,
    run_id: str | None = None,
    workspace: PathLike = DEFAULT_WORKSPACE,
    layouts: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    batch_size: int | None = None,
    device: Device = "cpu",
) -> Iterator[Batch]:
    """Return batches of problems in order, with exactly the pixels that scoring sees.

    `data` is a dataset's folder, or None for generated problems. Give either the panels' `size`,
    or a `run_id`, whose size and generated problems are then taken. `overrides` are data.*
    settings. As in a score, a held-out problem is left out if its context is in the training
    split, or with `run_id` if that run trained on it. By default the batches are scoring's own.

    Example:
        >>> for batch in load_problems("~/I-RAVEN", split="val", size=24):
        ...     right = model(batch.panels).argmax(1) == batch.targets
    """
    if size is None and run_id is None:
        raise InputError("give the `size` of the panels, or the `run_id` whose size to take")
    if split not in SPLITS:
        raise InputError(f"the split must be train, val or test, got {split!r}")
    if batch_size is not None and batch_size < 1:
        raise InputError(f"batch_size must be at least 1, got {batch_size}")
    options = _data_layer(data, layouts, overrides) | override_layer(_given({"data.size": size}))
    opened = None if run_id is None else load_results(workspace).workspace
    run = opened.run(run_id) if opened and run_id is not None else None
    settings = data_of_run(run, options, as_trained=True) if run else data_settings(options)
    dataset = prepared(sources_of(settings), settings.size, ignore)
    if opened and run:
        dataset = marked_for(opened, run, dataset, settings.folder, [split]) or dataset.unmarked()
    parts, where = dataset.split(split), torch.device(choose_device(device))

    def batches() -> Iterator[Batch]:
        with translated_errors():
            yield from scoring_batches(parts, where, batch_size)

    return batches()


@public_call()
def evaluate(
    run_id: str,
    *,
    workspace: PathLike = DEFAULT_WORKSPACE,
    data: PathLike | None = None,
    split: Split | Literal["all"] = "test",
    layouts: Sequence[str] | None = None,
    overrides: Mapping[str, Any] | None = None,
    composed: bool = False,
    device: Device | None = None,
    on_event: OnEvent = ignore,
) -> pd.DataFrame:
    """Score a complete run, put that on record, and return a row for each split and layout.

    The columns are those of `evaluations`, and `accuracy`. Without `data`, problems are generated
    as the run's own were. With `composed`, the column of that name counts the problems whose right
    option is the nearest to the panel that the run composes.

    Example:
        >>> evaluate(run.run_id, data="~/I-RAVEN", split="val").accuracy.mean()
    """
    if split not in (*SPLITS, "all"):
        raise InputError(f"the split must be train, val, test or all, got {split!r}")
    opened, options = load_results(workspace).workspace, _data_layer(data, layouts, overrides)
    rows = evaluate_run(opened, run_id, options, split, choose_device(device), composed, on_event)
    scores = pd.DataFrame(map(vars, rows)).astype({"left_out": "Int64", "composed": "Int64"})
    scores["accuracy"] = scores.correct / scores.n
    return scores


def _data_layer(
    data: PathLike | None, layouts: Sequence[str] | None, overrides: Mapping[str, Any] | None
) -> Layer:
    return override_layer(
        {**override_layer(overrides), **_given({"data.folder": data, "data.layouts": layouts})}
    )


def _given(values: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}
