"""Score a trained run. Every scoring goes on record."""

import json
import uuid
from datetime import UTC, datetime

import torch

from raven_data.prepared import Dataset
from raven_data.problem import Split
from raven_data.records import rule_labels
from raven_platform.accepted import accepted_source
from raven_platform.errors import InputError
from raven_platform.study.plugins import is_plugin
from raven_platform.workspace import Workspace
from raven_reports.schema import Row
from raven_solvers.composing import NearestToComposed
from raven_solvers.interface import Model
from raven_solvers.plugins.loading import load_plugin
from raven_solvers.plugins.source import PluginError
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import TrainSettings
from raven_solvers.solver import Solver
from raven_solvers.training import checkpoints
from raven_solvers.training.loop import trained_model
from raven_solvers.training.scoring import Answers, score
from raven_solvers.training.spec import RunSpec


def find_run(workspace: Workspace, prefix: str) -> Row:
    """The complete run whose id starts with `prefix`."""
    runs = workspace.results.rows("runs", prefix)
    if len(runs) != 1:
        fault = f"{len(runs)} runs start with" if runs else "no run starts with"
        raise InputError(f"{fault} {prefix!r} in {workspace.folder}; `platform status` lists them")
    if runs[0]["status"] != "complete":
        raise InputError(
            f"run {runs[0]['run_id']} is {runs[0]['status']}; only complete runs are scored"
        )
    _solver_of(runs[0], str(workspace.checkpoints))  # refuse a plug-in now, with its full path
    return runs[0]


def _solver_of(run: Row, checkpoint_folder: str = "checkpoints") -> Solver:
    name = run["solver"]
    if not is_plugin(name):
        return SOLVERS[name]
    source = accepted_source(name, json.loads(run["config"])["revision"])
    if source is None:
        copy = f"{checkpoint_folder}/{run['run_id']}/{name}"
        raise InputError(
            f"run {run['run_id']} needs a version of {name} that you have not used on this "
            f"machine, and code in a workspace is never run unasked. Read {copy}; if you trust "
            "it, give it (or a local copy) to `platform list` once, and repeat this command"
        )
    try:
        return load_plugin(source)
    except PluginError as error:
        raise InputError(f"run {run['run_id']}: {error}") from error


def spec_of(run: Row) -> RunSpec:
    config = json.loads(run["config"])
    return RunSpec(
        solver=run["solver"],
        model=_solver_of(run).family.settings(**config["model"]),
        train=TrainSettings(**config["train"]),
        dataset=run["dataset"],
        size=config["data"]["size"],
        seed=run["seed"],
    )


def model_of(workspace: Workspace, run: Row, device: torch.device) -> Model:
    name = checkpoints.final_name(run["run_id"])
    state = checkpoints.load(workspace.checkpoints, name)
    if state is None:
        raise checkpoints.CheckpointError(f"{workspace.checkpoints}/{name} is missing; restore it")
    return trained_model(spec_of(run), state, device)


def check_composes(run: Row, option: str) -> None:
    if not spec_of(run).model.composes():
        raise InputError(
            f"run {run['run_id']} of {run['solver']} has no codebook to compose panels from; "
            f"leave out {option}"
        )


def count_composed(
    workspace: Workspace, run: Row, dataset: Dataset, split: Split, device: torch.device
) -> list[int]:
    """By layout, the problems whose right option is the nearest to the run's composed panel."""
    model = NearestToComposed(model_of(workspace, run, device))
    return [int(each.correct.sum()) for each in score(model, dataset.split(split), device).answers]


def evaluate(
    workspace: Workspace, run: Row, dataset: Dataset, split: Split, device: torch.device
) -> list[Row]:
    """Score the run's best weights, and return the new rows of `evaluations`."""
    answers = score(model_of(workspace, run, device), dataset.split(split), device).answers
    scoring = {"run_id": run["run_id"], "dataset": dataset.name, "split": split}
    key = f"{run['run_id']}-{dataset.fingerprint}-{split}"
    predictions = (scoring | row for each in answers for row in _predictions(each))
    workspace.results.put("predictions", key, predictions)
    scoring |= {"step": run["best_step"], "time": datetime.now(UTC)}
    rows = [
        scoring
        | {"layout": each.part.layout, "n": each.part.count, "correct": int(each.correct.sum())}
        | {"measures": json.dumps(each.measures)}
        for each in answers
    ]
    workspace.results.put("evaluations", f"{key}-{uuid.uuid4().hex[:8]}", rows)
    return rows


def _predictions(answers: Answers) -> list[Row]:
    return [
        {
            "layout": answers.part.layout,
            "problem": int(record["number"]),
            "choice": int(choice),
            "correct": bool(correct),
            "rules": rule_labels(record),
        }
        for record, choice, correct in zip(
            answers.problems, answers.choices, answers.correct, strict=True
        )
    ]
