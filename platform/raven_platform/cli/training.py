"""`platform train` and `platform evaluate`."""

import json
from collections.abc import Sequence
from typing import Literal

import torch
from rich.progress import Progress

from raven_data.layouts import LAYOUTS
from raven_data.problem import SPLITS, Split
from raven_platform.cli.opening import (
    announce,
    checked_sources,
    default_profile,
    mirror_now,
    prepared,
    prepared_for,
    resumable,
)
from raven_platform.cli.output import console, duration, errors, say, say_facts, say_table
from raven_platform.data import sources_of
from raven_platform.errors import InputError, WorkError
from raven_platform.evaluation import (
    check_composes,
    count_composed,
    evaluate,
    find_run,
)
from raven_platform.exam import Exam
from raven_platform.execution.machine import choose_device
from raven_platform.execution.placement import Device
from raven_platform.job import Job
from raven_platform.study.layers import Layer
from raven_platform.study.load import data_options, single_run_study
from raven_platform.study.sections import DataSettings
from raven_platform.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.schema import Row
from raven_reports.tables import percent
from raven_reports.typeset import Table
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
    sources = checked_sources(study, splits)
    if dry_run:
        return
    torch.set_num_threads(study.resources.cpus)
    with resumable():
        dataset = prepared_for(study, sources, splits)
        workspace = Workspace.create(location or DEFAULT_WORKSPACE)
        job = Job(study.spec({}, dataset, study.seed), dataset, study.data, workspace)
        say(f"{'Run':9}{job.spec.run_id}\n")
        run = _follow(job, torch.device(device))
    if run["status"] != "complete":
        mirror_now(workspace, run["run_id"])
        cause, _, details = run["error"].partition("\n\n")
        errors.print(details, end="")
        raise WorkError(f"run {run['run_id']}: {cause}")
    rows = workspace.results.get("evaluations", run["run_id"])
    if test:
        rows += Exam(job.spec, dataset).sit(workspace, torch.device(device))
    mirror_now(workspace, run["run_id"])
    say_table(_scores(run, rows))
    _say_measures(rows)
    say()
    say_facts(
        {
            "Trained": f"{run['parameters']:,} parameters in {duration(run['train_seconds'])}",
            "Weights": workspace.checkpoints / run["run_id"],
        }
    )


def _follow(job: Job, device: torch.device) -> Row:
    with Progress(console=console, transient=True, disable=not console.is_terminal) as progress:
        task = progress.add_task("Training", total=job.spec.train.steps)
        for run in job.run(device):
            progress.update(task, completed=run["steps"])
            rows = job.workspace.results.get("metrics", run["run_id"])
            latest = {row["name"]: row["value"] for row in rows if row["step"] == run["steps"]}
            if latest and run["status"] != "failed":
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
    rows: list[Row] = []
    n_composed: list[int] = []
    for each in present if split == "all" else [split]:
        rows += evaluate(workspace, run, dataset, each, where)
        if composed:
            n_composed += count_composed(workspace, run, dataset, each, where)
    say_table(_scores(run, rows, n_composed, with_total=len(rows) > 1))
    _say_measures(rows)


def _say_measures(rows: list[Row]) -> None:
    found = [(row, own) for row in rows if (own := json.loads(row["measures"] or "{}"))]
    if names := sorted({name for _, own in found for name in own}):
        places = [f"{LAYOUTS[row['layout']].column} {row['split']}" for row, _ in found]
        lines = [
            [name, *(f"{own[name]:.3g}" if name in own else "" for _, own in found)]
            for name in names
        ]
        say_table(Table(caption="The solver's own measures:", header=["", *places], rows=lines))


def _data_to_score(run: Row, options: Layer) -> DataSettings:
    """Without a folder, problems are generated as the run's own were, or would have been."""
    trained_on = json.loads(run["config"])["data"]
    asked = data_options(options)
    if asked.setdefault("size", trained_on["size"]) != trained_on["size"]:
        raise InputError(f"run {run['run_id']} takes panels of {trained_on['size']} px only")
    return DataSettings(**asked if "folder" in asked else trained_on | {"folder": None} | asked)


def _scores(
    run: Row, rows: list[Row], n_composed: Sequence[int] = (), with_total: bool = False
) -> Table:
    places = [[row["split"], LAYOUTS[row["layout"]].column] for row in rows]
    columns = {
        "Problems": [row["n"] for row in rows],
        "Accuracy (%)": [row["correct"] for row in rows],
    }
    if n_composed:
        columns["By composed panel (%)"] = list(n_composed)
    if with_total:
        places.append(["all", ""])
        columns = {heading: [*counts, sum(counts)] for heading, counts in columns.items()}
    return Table(
        caption=f"The weights of step {run['best_step']}, the last stage's best on validation:",
        header=["Split", "Layout", *columns],
        rows=[
            [*place, str(n), *(percent(count / n) for count in right)]
            for place, n, *right in zip(places, *columns.values(), strict=True)
        ],
        n_text_columns=2,
    )
