"""Score a stored run on any data, as `platform evaluate` does, and recover what that needs."""

import os
from pathlib import Path
from typing import Literal

import torch

from raven_data.cache.dataset import Dataset
from raven_data.families.layouts import Layout
from raven_data.problem import FULL_SIZE, SPLITS, Split
from raven_data.records import Problem
from raven_platform.datasets.prepare import RESIZED_APART, prepared, sources_of
from raven_platform.datasets.trained_on import store_contexts
from raven_platform.environment import torch_threads
from raven_platform.errors import InputError
from raven_platform.events import Notice, OnEvent
from raven_platform.runs.ancestry import contexts_of, trained_on_resized_files, training_data
from raven_platform.runs.job import Job
from raven_platform.runs.loading import check_composes, find_run, model_of, spec_of
from raven_platform.runs.scoring import as_scoring, score_split
from raven_platform.study.overrides import Layer
from raven_platform.study.resolve import data_options
from raven_platform.study.settings import DataSettings
from raven_platform.workspace.lock import using
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.captions import duration
from raven_reports.store import Evaluation, Run, Scored
from raven_solvers.solving import Solution, solve_problem
from raven_solvers.training import checkpoints

_UNCHECKED = (
    "The run's training data was not found, so problems that it trained on may be counted. "
    "Evaluate it once with --data naming that data, and then repeat this command."
)


def data_of_run(run: Run, options: Layer, *, as_trained: bool = False) -> DataSettings:
    """Return the data to score. Without a folder, it is generated as the run's own was.

    With `as_trained`, the run's own folder keeps the layouts and limits that the run had.
    """
    asked = data_options(options)
    if asked.setdefault("size", run.config.size) != run.config.size:
        raise InputError(f"run {run.run_id} takes panels of {run.config.size} px only")
    own = DataSettings(**run.config.data).folder
    folders = {Path(os.path.expanduser(x or "")).resolve() for x in (own, asked.get("folder"))}
    inherits = "folder" not in asked or (as_trained and own and len(folders) == 1)
    return DataSettings(**run.config.data | {"folder": None} | asked if inherits else asked)


def marked_for(
    workspace: Workspace, run: Run, dataset: Dataset, folder: str | None, splits: list[Split]
) -> Dataset | None:
    """Mark the problems that the run trained on, or return None if its data cannot be found."""
    if dataset.name == run.dataset:  # preparing it has marked its held-out splits
        return dataset
    contexts = contexts_of(workspace, run, folder)
    return contexts.marked(dataset, splits) if contexts else None


@torch_threads(1)
def evaluate_run(
    workspace: Workspace,
    run_id: str,
    options: Layer,
    split: Split | Literal["all"],
    where: str,
    composed: bool,
    on_event: OnEvent,
) -> list[Evaluation]:
    """Put a scoring on record, and return its rows.

    With `composed`, also count for each row the problems whose right option is the nearest to the
    panel that the run composes.
    """
    run_id, device = workspace.run(run_id).run_id, torch.device(where)
    workspace.check_writable()
    with using(workspace, run_id):
        run = find_run(workspace, run_id)
        return _evaluated(workspace, run, options, split, device, composed, on_event)


def _evaluated(
    workspace: Workspace,
    run: Run,
    options: Layer,
    split: Split | Literal["all"],
    device: torch.device,
    composed: bool,
    on_event: OnEvent,
) -> list[Evaluation]:
    if composed:
        check_composes(run, "--composed")
    settings = data_of_run(run, options)
    on_event(Notice(f"{run.run_id}: {run.solver}, trained on {run.dataset}", "Run"))
    dataset = prepared(sources_of(settings, on_event), settings.size, on_event)
    present = [each for each in SPLITS if any(part.split == each for part in dataset.parts)]
    splits = present if split == "all" else [split]
    workspace.migrate()
    recover_weights(workspace, run, device, on_event, settings.folder)
    marked = marked_for(workspace, run, dataset, settings.folder, splits)
    dataset = marked or dataset.unmarked()  # its own training split says nothing about this run
    rows: list[Evaluation] = []
    for each in splits:
        outcome = score_split(
            workspace, run, dataset, each, device, is_marked=bool(marked), composed=composed
        )
        if not outcome.is_first:
            workspace.results.add_scoring(outcome.rows)
        if outcome.n_changed:
            files = workspace.results.files_of_scoring(Scored.of(outcome.rows[0]))
            text = f"The stored {each} score stands, though {outcome.n_changed:,} answers differ"
            on_event(Notice(f"{text} this time. To replace it, move {files} away and repeat this."))
        rows += outcome.rows
    if any(row.left_out is None for row in rows):
        on_event(Notice(_UNCHECKED))
    if dataset.name == run.dataset:
        store_contexts(workspace, dataset)
    elif dataset.size_in_files < FULL_SIZE or trained_on_resized_files(workspace, run):
        on_event(Notice(RESIZED_APART))
    return rows


def recover_weights(
    workspace: Workspace,
    run: Run,
    device: torch.device,
    on_event: OnEvent,
    other_folder: str | None = None,
) -> None:
    """Train the run again if its final checkpoint is missing or damaged."""
    name = checkpoints.final_name(run.run_id)
    if checkpoints.load(workspace.checkpoints, name):
        return
    workspace.migrate()
    lost = f"{workspace.checkpoints}/{name} is missing or damaged"
    if not (dataset := training_data(run, other_folder)):
        raise InputError(
            f"{lost}. Restore it, or have it trained again by giving its training data "
            f"({run.dataset}) to `platform evaluate {run.run_id} --data`"
        )
    took = duration((run.train_seconds or 0) + (run.shared_seconds or 0))
    on_event(Notice(f"{lost}, so the run is trained again. That took {took} the first time."))
    with torch_threads(run.threads or 1):  # sums come out differently on other threads
        list(Job(spec_of(run), dataset, DataSettings(**run.config.data), workspace).run(device))


def solve_with(
    workspace: Workspace,
    run: Run,
    problem: Problem,
    layout: Layout,
    sample: int | None,
    on_event: OnEvent,
) -> Solution:
    """Return the run's answer to one problem."""
    if sample is not None:
        check_composes(run, "--sample")
    recover_weights(workspace, run, cpu := torch.device("cpu"), on_event)
    with as_scoring(run):
        return solve_problem(model_of(workspace, run, cpu), spec_of(run), problem, layout, sample)
