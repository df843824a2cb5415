"""Find a stored run, and rebuild its settings and model with the code that trained it."""

import json

import torch

from raven_data.code.edits import computing_modules
from raven_data.code.imports import is_ours
from raven_platform.accepted import accepted_source
from raven_platform.errors import InputError
from raven_platform.study.plugins import is_plugin
from raven_platform.workspace import Workspace
from raven_reports.store.schema import Row
from raven_solvers.model import Model
from raven_solvers.plugins.loading import load_plugin
from raven_solvers.plugins.source import PluginError
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import TrainSettings
from raven_solvers.solver import SHARED_SCORING, Family, Solver
from raven_solvers.training import checkpoints
from raven_solvers.training.loop import trained_model
from raven_solvers.training.spec import RunSpec

# An edit to these gives the generated problems another name, and leaves trained weights valid.
_GENERATOR = "raven_data.generator"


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
    spec_of(runs[0])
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
    """Return the run's settings. Raise InputError if its weights would meet other code."""
    config, family = json.loads(run["config"]), _solver_of(run).family
    _check_revision(run, family, config["revision"])
    spec = RunSpec(
        solver=run["solver"],
        model=family.settings(**config["model"]),
        train=TrainSettings(**config["train"]),
        dataset=run["dataset"],
        size=config["data"]["size"],
        seed=run["seed"],
        code=tuple(config.get("code", {}).items()),
        n_left_out=config.get("left_out", 0),
    )
    _check_modules(run, spec)
    return spec


def _check_revision(run: Row, family: Family, revision: int | str) -> None:
    if revision != family.revision:
        raise InputError(
            f"run {run['run_id']} was trained by revision {revision} of {family.name}, and this "
            f"is revision {family.revision}; score it with the release that trained it "
            f"({run['version']}), or train again"
        )


def _check_modules(run: Row, spec: RunSpec) -> None:
    scoring = computing_modules((*spec.family.model_modules, *SHARED_SCORING))
    changed = [
        name
        for name in spec.changed_modules()
        if not is_ours(name) or (name in scoring and not name.startswith(_GENERATOR))
    ]
    if changed:
        raise InputError(
            f"run {run['run_id']} was trained with another version of {', '.join(changed)}, or "
            "with one that cannot be found here; put that version back to score it, or train again"
        )


def model_of(workspace: Workspace, run: Row, device: torch.device) -> Model:
    name = checkpoints.final_name(run["run_id"])
    state = checkpoints.load(workspace.checkpoints, name)
    if state is None:
        raise checkpoints.CheckpointError(f"{workspace.checkpoints}/{name} is missing or damaged")
    return trained_model(spec_of(run), state, device)


def check_composes(run: Row, option: str) -> None:
    if not spec_of(run).model.composes():
        raise InputError(
            f"run {run['run_id']} of {run['solver']} has no codebook to compose panels from; "
            f"leave out {option}"
        )
