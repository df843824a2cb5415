"""Drive a study in this process and tell of it: on the user's machine, or on a cluster's head."""

import time

from raven_platform.ablation.campaign import Comparison
from raven_platform.ablation.grid import Grid, Unit
from raven_platform.ablation.slots import lay_out, seeds_of
from raven_platform.ablation.tuned import Tuned, taken_from_sweep
from raven_platform.cli.findings import say_results
from raven_platform.cli.output import duration, say, say_facts
from raven_platform.cli.progress import AblationView, SweepView
from raven_platform.errors import WorkError
from raven_platform.execution.inline import InlineSession
from raven_platform.execution.placement import Placement
from raven_platform.execution.session import Session
from raven_platform.locking import sole_driver
from raven_platform.plan import Ready
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.sweep import Sweep
from raven_platform.workspace import Workspace
from raven_reports.report.write import write_report
from raven_reports.store.study import StudyRecord


def conduct(work: Ready, workspace: Workspace, placement: Placement) -> StudyRecord:
    with (
        sole_driver(workspace, work.study_id),
        _session(placement, work.study.resources.hours) as session,
    ):
        if isinstance(work, Grid):
            return _ablate(work, workspace, session)
        sweep = Sweep(work.study, work.dataset, workspace)
        sweep.test(session, _choose(sweep, session))
        return sweep.ledger.record()


def _session(placement: Placement, hours: float | None) -> Session:
    if placement.executor == "inline":
        return InlineSession(placement, hours)
    from raven_platform.execution.ray_session import RaySession

    return RaySession(placement, hours)


def _choose(sweep: Sweep, session: Session) -> list[Trial]:
    if earlier := sweep.ledger.trials("search"):
        say(f"Resuming: {sum(each.state != 'running' for each in earlier)} trials have ended.")
    say()
    view = SweepView(sweep.study, sweep.ledger, session.placement)
    with view.shown():
        chosen = sweep.choose(session, view.on_change, view.on_loss)
    if sweep.exhausted:
        say(f"No setting was left to try after {len(sweep.ledger.trials('search'))} trials.")
    if sweep.has_given_up:
        say("The first trials all failed, so no more were started.")
    return chosen


def _ablate(grid: Grid, workspace: Workspace, session: Session) -> StudyRecord:
    taken = [taken_from_sweep(unit, workspace.results) for unit in grid.units]
    tuned = [
        _retuned(unit, workspace, session) if unit.cell.study.space.parameters else settings
        for unit, settings in zip(grid.units, taken, strict=True)
    ]
    ledger = Ledger(workspace.results, grid.study_id, grid.study.name)
    ledger.declare(grid.units[0].train.name, grid.declaration(seeds_of(grid, ledger)))
    say()
    slots = lay_out(grid, tuned, workspace, ledger)
    view = AblationView(slots, ledger, session.placement)
    with view.shown():
        comparison = Comparison(slots, ledger, view.on_change, view.on_loss)
        session.work_through(comparison)
    session.score(comparison.exams())
    return ledger.record()


def _retuned(unit: Unit, workspace: Workspace, session: Session) -> Tuned:
    """By a sweep of its own, which scores no test split."""
    study = unit.cell.study
    say(f"\nRetuning {study.name} on {', '.join(unit.train.layouts)}")
    study_id = study.identify(unit.train)
    with sole_driver(workspace, study_id):
        sweep = Sweep(study, unit.train, workspace, scores_test=False)
        chosen = _choose(sweep, session)
    if not chosen:
        raise WorkError(f"no settings of {study.name} could be confirmed; see `platform status`")
    return Tuned(chosen[0].params, study_id)


def say_outcome(record: StudyRecord, workspace: Workspace, started: float) -> None:
    report = write_report(record, workspace.reports)
    say_results(record)
    say()
    say_facts(
        {
            "Took": duration(time.monotonic() - started),
            "Report": f"{report}/report.html, with report.md, LaTeX, CSV and figures beside it",
            "Parquet": workspace.results.folder,
            "Weights": workspace.checkpoints,
        }
    )


def raise_if_failed(record: StudyRecord) -> None:
    if not record.is_ablation:
        if not record.row["chosen_arm"]:
            raise WorkError("no settings could be confirmed; the failures above give the cause")
        return
    # A run that diverged is a result, and one of an arm that was removed no longer counts.
    arms = {arm["name"] for arm in record.declaration["arms"]}
    runs = (record.runs.get(trial["run_id"]) for trial in record.trials if trial["arm"] in arms)
    if any(run and run["status"] == "failed" for run in runs):
        raise WorkError(
            "some runs failed, as shown above; repeat the command to retry them. "
            "One that stalled or timed out is retried only once its limit is raised."
        )
