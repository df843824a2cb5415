"""`platform train`, `evaluate` and `remove`."""

import json
from contextlib import AbstractContextManager, nullcontext
from typing import Literal

import torch
from rich.progress import Progress

from raven_data.cache.contexts import TrainingContexts
from raven_data.problem import SPLITS, Split
from raven_platform.cli.opening import (
    announce,
    default_profile,
    mirror_now,
    prepared,
    prepared_for,
    resumable,
    with_sources,
)
from raven_platform.cli.output import console, duration, errors, say, say_facts
from raven_platform.cli.recovering import recover_weights, training_data
from raven_platform.cli.scores import say_scores
from raven_platform.data import sources_of
from raven_platform.errors import InputError, WorkError
from raven_platform.evaluation import count_composed, evaluate, key_of, put_scoring
from raven_platform.exam import Exam
from raven_platform.execution.machine import choose_device
from raven_platform.execution.placement import Device
from raven_platform.execution.watchdog import Watchdog
from raven_platform.job import Job
from raven_platform.removal import remove_run
from raven_platform.restoring import has_scores
from raven_platform.stored_runs import check_composes, find_run
from raven_platform.study.layers import Layer
from raven_platform.study.load import data_options, single_run_study
from raven_platform.study.sections import DataSettings
from raven_platform.study.study import Study
from raven_platform.trained_on import store_contexts, stored_contexts
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.store.schema import Row
from raven_reports.tables import percent
from raven_solvers.solver import Profile


def run_train(
    solver: str,
    options: Layer,
    location: str | None,
    *,
    profile: Profile | None,
    device: Device | None,
    test: bool,
    dry_run: bool,
) -> None:
    device = choose_device(device)
    study = single_run_study(solver, profile or default_profile(device), options)
    if study.resources.workers > 1:
        raise InputError("`platform train` runs one worker; resources.workers is for sweeps")
    announce(study, f"this machine, {device}")
    splits = SPLITS if test else SPLITS[:2]
    study, sources = with_sources(study, splits)
    if dry_run:
        return
    torch.set_num_threads(study.resources.cpus)
    with resumable():
        dataset = prepared_for(study, sources, splits)
        workspace = Workspace.create(location or DEFAULT_WORKSPACE)
        job = Job(study.spec({}, dataset, study.seed), dataset, study.data, workspace)
        say(f"{'Run':9}{job.spec.run_id}\n")
        if has_scores(workspace, job.spec.run_id) and not job.has_weights():
            say("Its weights are missing or damaged, so it is trained again.")
        with _watchdog(study, job):
            run = _follow(job, torch.device(device))
    if run["status"] != "complete":
        mirror_now(workspace, run["run_id"])
        cause, _, details = run["error"].partition("\n\n")
        errors.print(details, end="")
        raise WorkError(f"run {run['run_id']}: {cause}")
    rows = workspace.results.get("evaluations", run["run_id"])
    if test:
        rows += Exam(job, dataset).sit(torch.device(device))
    mirror_now(workspace, run["run_id"])
    say_scores(run, rows)
    say()
    say_facts(
        {
            "Trained": f"{run['parameters']:,} parameters in {duration(run['train_seconds'])}",
            "Weights": workspace.checkpoints / run["run_id"],
        }
    )


def _watchdog(study: Study, job: Job) -> AbstractContextManager[object]:
    """Watch a single run only if a limit is stated, since it may be stopped in a debugger."""
    if not {"resources.trial_hours", "resources.stall_minutes"} & set(study.stated):
        return nullcontext()
    return Watchdog(
        study.resources.limits,
        job.record_failure,
        spent_seconds=job.seconds_trained(),
        compiles=job.spec.train.compile,
    )


def _follow(job: Job, device: torch.device) -> Row:
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Training", total=job.spec.train.steps)
        for run in job.run(device):
            progress.update(task, completed=run["steps"])
            rows = job.workspace.results.get("metrics", run["run_id"])
            latest = {row["name"]: row["value"] for row in rows if row["step"] == run["steps"]}
            if "val/accuracy" in latest and run["status"] != "failed":
                line = f"step {run['steps']:>{len(str(job.spec.train.steps))}}"
                line += f"  loss {latest['loss/total']:.3f}"
                line += f"  validation {percent(latest['val/accuracy'])}%"
                if perplexity := latest.get("val/codebook_perplexity"):
                    line += f"  codebook perplexity {perplexity:.1f}"
                say(line)
    return run


def run_evaluate(
    prefix: str,
    location: str | None,
    *,
    options: Layer,
    split: Split | Literal["all"],
    composed: bool,
    device: Device | None,
) -> None:
    workspace = Workspace.existing(location or DEFAULT_WORKSPACE)
    run = find_run(workspace, prefix)
    if composed:
        check_composes(run, "--composed")
    settings = _data_to_score(run, options)
    where = torch.device(choose_device(device))
    torch.set_num_threads(1)
    say_facts({"Run": f"{run['run_id']}: {run['solver']}, trained on {run['dataset']}"})
    dataset = prepared(sources_of(settings), settings.size)
    present = [each for each in SPLITS if any(part.split == each for part in dataset.parts)]
    splits = present if split == "all" else [split]
    workspace.migrate()
    recover_weights(workspace, run, where, settings.folder)
    is_marked = dataset.name == run["dataset"]  # preparing it has marked its held-out splits
    if not is_marked and (contexts := _contexts_of(workspace, run, settings)):
        dataset, is_marked = contexts.marked(dataset, splits), True
    if not is_marked:  # what its own training split holds says nothing about this run
        dataset = dataset.unmarked()

    rows: list[Row] = []
    n_composed: list[int] = []
    notes = []
    for each in splits:
        evaluation = evaluate(workspace, run, dataset, each, where, is_marked=is_marked)
        key = key_of(run["run_id"], dataset, each)
        if not evaluation.is_first:
            put_scoring(workspace.results, key, evaluation.rows)
        if evaluation.n_changed:
            notes.append(
                f"The stored {each} score stands, though {evaluation.n_changed:,} answers differ "
                f"this time. To replace it, move {workspace.results.folder}/*/{key}* away and "
                "repeat the command."
            )
        rows += evaluation.rows
        if composed:
            n_composed += count_composed(workspace, run, dataset, each, where)
    say_scores(run, rows, n_composed, with_total=len(rows) > 1)
    if any(row["left_out"] is None for row in rows):
        notes.append(
            "The run's training data was not found, so problems that it trained on may be "
            "counted. Evaluate it once with --data naming that data, and then repeat this command."
        )
    for note in notes:
        say(note)
    if dataset.name == run["dataset"]:
        store_contexts(workspace, dataset)


def _contexts_of(workspace: Workspace, run: Row, scored: DataSettings) -> TrainingContexts | None:
    if contexts := stored_contexts(workspace, run["dataset"], scored.size):
        return contexts
    if not (dataset := training_data(run, scored.folder)):
        return None
    store_contexts(workspace, dataset)
    return TrainingContexts.of(dataset)


def _data_to_score(run: Row, options: Layer) -> DataSettings:
    """Without a folder, problems are generated as the run's own were, or would have been."""
    trained_on = json.loads(run["config"])["data"]
    asked = data_options(options)
    if asked.setdefault("size", trained_on["size"]) != trained_on["size"]:
        raise InputError(f"run {run['run_id']} takes panels of {trained_on['size']} px only")
    return DataSettings(**asked if "folder" in asked else trained_on | {"folder": None} | asked)


def run_remove(prefix: str, location: str | None) -> None:
    run_id, folder = remove_run(Workspace.existing(location or DEFAULT_WORKSPACE), prefix)
    say(f"Moved run {run_id} to {folder}. Repeat the command that made it to train it anew.")
