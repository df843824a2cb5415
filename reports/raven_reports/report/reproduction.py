"""Write the commands that train a sweep's winner again."""

import shlex
from collections.abc import Mapping
from typing import Any, NamedTuple

from raven_reports.report.captions import setting_text
from raven_reports.store.folder import is_uri
from raven_reports.store.rows import Run
from raven_reports.store.study import StudyRecord

_DEFAULT_WORKSPACE = "workspace"
_GENERATED_ONLY = ("count", "seed", "style", "generalization", "distraction")


class Reproduction(NamedTuple):
    """Holds the command that trains one run."""

    seed: int
    run_id: str
    command: str


def winning_runs(study: StudyRecord) -> list[Run]:
    """Return the complete runs of a sweep's chosen settings, in the order of their seeds."""
    trials = study.winner()
    complete = [trial.run_id for trial in trials if trial.state == "complete"]
    return sorted(study.results.runs(complete), key=lambda run: run.seed)


def reproductions(
    study: StudyRecord,
    workspace: str = _DEFAULT_WORKSPACE,
    implied: Mapping[str, Any] | None = None,
) -> list[Reproduction]:
    """Return a command for each of the winner's runs, quoted for a POSIX shell.

    A command states every setting, so that it outlasts a change of the presets. Those that have
    their `implied` value are left out, unless the sweep searched them.
    """
    return [
        Reproduction(run.seed, run.run_id, shlex.join(_words(study, run, workspace, implied or {})))
        for run in winning_runs(study)
    ]


def settings_of_winner(study: StudyRecord, run: Run) -> dict[str, Any]:
    """Return every setting of one of the winner's runs, the data's too, but not its seed."""
    # The run may stem from another study, which found the same problems in another folder.
    data = study.sweep.data | {"layouts": tuple(study.sweep.layouts)}
    if data.get("folder"):
        data = {name: value for name, value in data.items() if name not in _GENERATED_ONLY}
    settings = _with_newer_settings(run)
    # The run's own size comes first, since that may have been searched.
    settings |= {f"data.{name}": settings.get(f"data.{name}", x) for name, x in data.items()}
    # No study can set None, so it is always a default.
    return {key: value for key, value in settings.items() if value is not None}


def _with_newer_settings(run: Run) -> dict[str, Any]:
    """Add the settings that a run of 0.1.0 did not record, and that a preset would now change."""
    settings = run.config.settings
    settings.setdefault("train.hold", 0.0)
    if run.solver.startswith(("johnny", "rs-tran")) and not run.solver.endswith(".py"):
        settings.setdefault("model.stem", "patches")
    return settings


def _words(study: StudyRecord, run: Run, workspace: str, implied: Mapping[str, Any]) -> list[str]:
    declared, solver = study.sweep, run.solver
    if solver.endswith(".py") and not is_uri(workspace):
        # The user's own file may lie anywhere, and may have been edited since.
        solver = f"{workspace}/checkpoints/{run.run_id}/{solver}"
    words = ["platform", "train", solver, "--profile", declared.profile]
    if workspace != _DEFAULT_WORKSPACE:
        words += ["--workspace", workspace]
    settings = settings_of_winner(study, run)
    if folder := settings.pop("data.folder", None):
        words += ["--data", folder]
    for layout in settings.pop("data.layouts"):
        words += ["--layout", layout]
    # A run's own settings give its length in steps.
    searched = {key: x for key, x in study.winner()[0].params.items() if key != "train.epochs"}
    fixed = {key: x for key, x in settings.items() if key not in searched and x != implied.get(key)}
    for key, value in (searched | fixed).items():
        if value != "":  # `--set` takes no empty value
            words += ["--set", f"{key}={setting_text(value)}"]
    if study.scores_test:
        words.append("--test")
    return [*words, "--seed", str(run.seed)]
