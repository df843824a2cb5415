"""`platform sweep`."""

import shlex
import time

from raven_data.prepared import Dataset
from raven_data.problem import SPLITS
from raven_platform.cli.opening import announce, default_profile, mirror_now, prepared, resumable
from raven_platform.cli.options import DEFAULT_WORKSPACE
from raven_platform.cli.output import duration, say, say_facts
from raven_platform.cli.progress import SweepView
from raven_platform.cli.viewing import say_results
from raven_platform.errors import WorkError
from raven_platform.execution.machine import choose_device, place
from raven_platform.execution.placement import Device, Executor, Placement
from raven_platform.study.layers import Layer
from raven_platform.study.load import load_study
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_reports.report import write_report
from raven_reports.study import StudyRecord
from raven_solvers.solver import Profile


def run_sweep(
    name: str,
    options: Layer,
    location: str,
    *,
    profile: Profile | None,
    device: Device | None,
    executor: Executor | None,
    dry_run: bool,
) -> None:
    started = time.monotonic()
    device = choose_device(device)
    study = load_study(name, profile or default_profile(device), options)
    placement = place(study.resources, device, executor)
    plan = (
        f"{study.search.trials} trials, then the best {study.confirm.candidates} "
        f"on {study.confirm.seeds} fresh seeds"
    )
    sources = announce(study, f"this machine, {placement}", SPLITS, Study=f"{study.name}: {plan}")
    for key, parameter in study.space.parameters.items():
        say(f"{'':11}{key}: {parameter}")
    if dry_run:
        return
    with resumable():
        dataset = prepared(sources, study.data.size)
        workspace = Workspace.create(location)
        record = _sweep(study, dataset, workspace, placement)
        report = write_report(record, workspace.reports)
        mirror_now(workspace, record.row["study_id"])
    say_results(record)
    flag = "" if location == DEFAULT_WORKSPACE else f" --workspace {shlex.quote(location)}"
    say()
    say_facts(
        {
            "Report": f"{report}/report.md, with LaTeX tables beside it",
            "Parquet": workspace.results.folder,
            "Weights": workspace.checkpoints,
            "MLflow": f"platform ui{flag}",
            "Took": duration(time.monotonic() - started),
        }
    )
    if not record.row["chosen_arm"]:
        raise WorkError("no settings could be confirmed; the failures above give the cause")


def _sweep(
    study: Study, dataset: Dataset, workspace: Workspace, placement: Placement
) -> StudyRecord:
    from raven_platform.sweep import Sweep, sole_driver
    from raven_platform.tracking.mirror import mirrored_meanwhile

    study_id = study.identify(dataset)
    with sole_driver(workspace, study_id), mirrored_meanwhile(workspace, study_id):
        sweep = Sweep(study, dataset, workspace)
        if earlier := sweep.ledger.trials("search"):
            say(f"Resuming: {sum(each.state != 'running' for each in earlier)} trials have ended.")
        say()
        view = SweepView(study, sweep.ledger, placement.parallel)
        with view.shown():
            record = sweep.run(placement, view.on_change)
    if sweep.exhausted:
        say(f"No setting was left to try after {len(record.phase('search'))} trials.")
    return record
