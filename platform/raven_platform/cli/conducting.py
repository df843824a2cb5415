"""Drive a sweep in this process and tell of it: on the user's machine, or on a cluster's head."""

import time

from raven_data.prepared import Dataset
from raven_platform.cli.output import duration, say, say_facts
from raven_platform.cli.progress import SweepView
from raven_platform.cli.viewing import say_results
from raven_platform.errors import WorkError
from raven_platform.execution.placement import Placement
from raven_platform.locking import sole_driver
from raven_platform.study.study import Study
from raven_platform.sweep import Sweep
from raven_platform.workspace import Workspace
from raven_reports.report import write_report
from raven_reports.study import StudyRecord


def conduct(
    study: Study, dataset: Dataset, workspace: Workspace, placement: Placement
) -> StudyRecord:
    with sole_driver(workspace, study.identify(dataset)):
        sweep = Sweep(study, dataset, workspace)
        if earlier := sweep.ledger.trials("search"):
            say(f"Resuming: {sum(each.state != 'running' for each in earlier)} trials have ended.")
        say()
        view = SweepView(study, sweep.ledger, placement)
        with view.shown():
            record = sweep.run(placement, view.on_change, view.on_loss)
    if sweep.exhausted:
        say(f"No setting was left to try after {len(record.phase('search'))} trials.")
    if sweep.has_given_up:
        say("The first trials all failed, so no more were started.")
    return record


def say_outcome(record: StudyRecord, workspace: Workspace, started: float) -> None:
    report = write_report(record, workspace.reports)
    say_results(record)
    say()
    say_facts(
        {
            "Took": duration(time.monotonic() - started),
            "Report": f"{report}/report.md, with LaTeX tables beside it",
            "Parquet": workspace.results.folder,
            "Weights": workspace.checkpoints,
        }
    )


def raise_if_unconfirmed(record: StudyRecord) -> None:
    if not record.row["chosen_arm"]:
        raise WorkError("no settings could be confirmed; the failures above give the cause")
