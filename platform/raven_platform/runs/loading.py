"""Find a stored run, and rebuild its settings and model with the code that trained it."""

import torch

from raven_data.code.edits import computing_modules
from raven_data.code.imports import is_ours
from raven_platform.errors import InputError
from raven_platform.study.solvers import is_plugin, trusted_source
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Run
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


def find_run(workspace: Workspace, prefix: str) -> Run:
    """Return the complete run whose id starts with `prefix`, if its code is at hand."""
    run = workspace.run(prefix)
    if run.status != "complete":
        raise InputError(f"run {run.run_id} is {run.status}; only complete runs are scored")
    _solver_of(run, str(workspace.checkpoints))  # refuse a plug-in now, with its full path
    spec_of(run)
    return run


def _solver_of(run: Run, checkpoint_folder: str = "checkpoints") -> Solver:
    name = run.solver
    if not is_plugin(name):
        return SOLVERS[name]
    source = trusted_source(name, run.config.revision)
    if source is None:
        copy = f"{checkpoint_folder}/{run.run_id}/{name}"
        raise InputError(
            f"run {run.run_id} needs a version of {name} that you have not used on this "
            f"machine, and code in a workspace is never run unasked. Read {copy}, and any code "
            "beside it; if you trust it, give it (or a local copy) to `platform list` once, and "
            "repeat this command"
        )
    try:
        return load_plugin(source)
    except PluginError as error:
        raise InputError(f"run {run.run_id}: {error}") from error


def spec_of(run: Run) -> RunSpec:
    """Return the run's settings. Raise InputError if its weights would meet other code."""
    config, family = run.config, _solver_of(run).family
    if not is_plugin(run.solver):  # whose source was found by its revision
        _check_revision(run, family, config.revision)
    spec = RunSpec(
        solver=run.solver,
        model=family.settings(**config.model),
        train=TrainSettings(**config.train),
        dataset=run.dataset,
        size=config.size,
        seed=run.seed,
        code=tuple(config.code.items()),
        n_left_out=config.left_out,
    )
    _check_modules(run, spec)
    return spec


def _check_revision(run: Run, family: Family, revision: int | str) -> None:
    if revision != family.revision:
        raise InputError(
            f"run {run.run_id} was trained by revision {revision} of {family.name}, and this "
            f"is revision {family.revision}; score it with the release that trained it "
            f"({run.version}), or train again"
        )


def _check_modules(run: Run, spec: RunSpec) -> None:
    scoring = computing_modules((*spec.family.model_modules, *SHARED_SCORING))
    changed = [
        name
        for name in spec.changed_modules()
        if not is_ours(name) or (name in scoring and not name.startswith(_GENERATOR))
    ]
    if changed:
        raise InputError(
            f"run {run.run_id} was trained with another version of {', '.join(changed)}, or "
            "with one that cannot be found here; put that version back to score it, or train again"
        )


def model_of(workspace: Workspace, run: Run, device: torch.device) -> torch.nn.Module:
    """Return the run's model with its best weights."""
    name = checkpoints.final_name(run.run_id)
    state = checkpoints.load(workspace.checkpoints, name)
    if state is None:
        raise checkpoints.CheckpointError(f"{workspace.checkpoints}/{name} is missing or damaged")
    return trained_model(spec_of(run), state, device)


def check_composes(run: Run, option: str) -> None:
    if not spec_of(run).model.composes():
        raise InputError(
            f"run {run.run_id} of {run.solver} has no codebook to compose panels from; "
            f"leave out {option}"
        )
