"""Give a single run the settings that a sweep has chosen."""

from typing import cast

from raven_platform.errors import InputError
from raven_platform.study.datasets import overlaid
from raven_platform.study.overrides import Entry, Layer, as_text
from raven_platform.study.resolve import resolve_setup
from raven_platform.study.setup import Setup
from raven_platform.study.solvers import is_plugin, trusted_source
from raven_reports.report.reproduction import settings_of_winner, winning_runs
from raven_reports.store import StudyRecord, is_uri
from raven_solvers.plugins.loading import load_plugin
from raven_solvers.solver import Profile


def winner_setup(study: StudyRecord, solver: str | None, options: Layer) -> Setup:
    """Return the winner's setup under the options, with its own solver unless another is named."""
    origin = f"study {study.name}"
    if study.is_ablation:
        raise InputError(f"{origin} is an ablation, and only a sweep has a winner")
    if not (runs := winning_runs(study)):
        raise InputError(f"{origin} has not chosen its settings yet; repeat its command")
    run = runs[0]
    settings = settings_of_winner(study, run)
    settings["seed"] = study.sweep.seed
    if "train.epochs" in options:
        del settings["train.steps"]
    if is_uri(folder := settings.get("data.folder", "")) and "data.folder" not in options:
        # A workspace may be someone else's, so its addresses are never asked.
        raise InputError(f"{origin} trained on {folder}; name that or a copy with --data")
    entries = {key: Entry(as_text(x, origin), origin) for key, x in settings.items() if x != ""}
    entries["solver"] = Entry(solver, "SOLVER") if solver else Entry(run.solver, origin)
    plugin = None
    if not solver and is_plugin(run.solver):
        if not (source := trusted_source(run.solver, run.config.revision)):
            raise InputError(
                f"{origin} used a version of {run.solver} that you have not named on this machine. "
                f"Read checkpoints/{run.run_id}/{run.solver} there, and give it as SOLVER"
            )
        plugin = load_plugin(source)
    profile = cast(Profile, study.sweep.profile)
    return resolve_setup(solver or run.solver, origin, profile, overlaid(entries, options), plugin)
