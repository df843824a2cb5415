"""Find what goes with a run or a study and what depends on it, and move it into `removed/`."""

from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from raven_platform.errors import InputError, quoted, suggestion
from raven_platform.workspace.checkpoint_files import first_stage_file
from raven_platform.workspace.lock import claiming, ids_in_use, refuse_if_in_use, sole_keeper
from raven_platform.workspace.workspace import Workspace
from raven_reports.analysis.dependents import Dependents, start_of
from raven_reports.store import Folder, StudyRecord, Trial, removal

Relation = Literal["uses", "tuned", "starts from", "shares a first stage"]


class Dependent(NamedTuple):
    """Names a study or run that stays, and says how it depends on what is removed."""

    kind: Literal["study", "run"]
    id: str
    name: str  # of the study, or of the run's solver
    relation: Relation


@dataclass(frozen=True, kw_only=True)
class Removal:
    """Describes the removal of a run or a study."""

    kind: Literal["study", "run"]
    id: str
    name: str
    run_ids: list[str]  # the runs that go
    kept_run_ids: list[str]  # those of a study's runs that stay, since others need them
    first_stage_ids: list[str]
    dependents: list[Dependent]
    n_test_scorings: int  # which stay on record
    folder: str | None = None  # where it all lies now; None until it has been removed
    trials: list[Trial] = field(repr=False, compare=False)  # that go, or that lose their run


def plan_removal(workspace: Workspace, name: str) -> Removal:
    """Describe the removal of the run or study of this name, and refuse it if it is in use."""
    workspace.check_writable()
    found = Dependents(workspace.results)
    plan = _plan(workspace, found, name)
    _refuse_if_needed(workspace, found, plan, ids_in_use(workspace))
    return plan


def carry_out(workspace: Workspace, plan: Removal) -> Removal:
    """Do what `plan_removal` described, unless that has changed since."""
    affected = [plan.id, *plan.run_ids, *(each.id for each in plan.dependents)]
    with sole_keeper(workspace), claiming(workspace, affected) as in_use:
        found = Dependents(workspace.results)
        now = _plan(workspace, found, plan.id)
        _refuse_if_needed(workspace, found, now, in_use)
        if now != plan:
            raise InputError(f"{plan.kind} {plan.id} has been used meanwhile; look at it again")
        workspace.migrate()
        aside = workspace.removed / f"{plan.id}-{datetime.now(UTC):%Y%m%dT%H%M%S%f}"
        _move(workspace, found, now, aside)
        workspace.results.snapshot().index.update()
    return replace(now, folder=str(aside))


def _move(workspace: Workspace, found: Dependents, plan: Removal, aside: Folder) -> None:
    results, rows = workspace.results, aside / "results"
    # A written report would go on showing the numbers, and `platform report` writes it again.
    endings = tuple(f"-{each[:8]}" for each in (plan.id, *(x.study_id for x in plan.trials)))
    for name in workspace.reports.names():
        if name.endswith(endings):
            _move_folder(workspace.reports / name, aside / "reports" / name)
    if plan.kind == "study":
        removal.move_study_row(results, plan.id, rows)
    else:
        removal.reopen_trials(results, plan.trials, rows)
    for name in map(first_stage_file, plan.first_stage_ids):
        workspace.checkpoints.move(name, aside / "checkpoints")
    for run_id in plan.run_ids:
        _move_folder(workspace.checkpoints / run_id, aside / "checkpoints" / run_id)
        removal.move_run(found.results, run_id, rows)
    if plan.kind == "study":
        removal.move_trials(results, plan.trials, rows)


def _move_folder(folder: Folder, target: Folder) -> None:
    for name in folder.files():
        folder.move(name, target)
    folder.prune()


def _plan(workspace: Workspace, found: Dependents, name: str) -> Removal:
    if not name:
        raise InputError("name the run or study to remove")
    results, left = found.results, found.results.trials_without_study()
    known = {each.study_id: each.name for each in found.studies}
    known |= {study_id: trials[0].study for study_id, trials in left.items()}
    studies = [each for each, called in known.items() if name in (called, each, each[:8])]
    runs = list(results.files_by_run(name))
    if len(studies) + len(runs) > 1:
        ids = [*(f"study {each}" for each in studies), *(f"run {each}" for each in runs)]
        raise InputError(f"{quoted(name)} could be {', '.join(ids)}; give the whole id")
    if runs:
        return _plan_run(workspace, found, runs[0])
    if not studies:
        mend = "`platform status --runs` lists the runs"
        if known:
            mend += f"; for a study, {suggestion(name, dict.fromkeys(known.values()))}"
        raise InputError(f"no run or study is called {quoted(name)} in {workspace.folder}; {mend}")
    return _plan_study(workspace, found, studies[0], known[studies[0]])


def _plan_run(workspace: Workspace, found: Dependents, run_id: str) -> Removal:
    run, uses = found.results.run(run_id), found.uses(run_id)
    # Whatever spoiled the run may have spoiled the stage that it would be trained on from.
    stages = _stored_stages(workspace, {run.first_stage_id} if run else set())
    dependents = [_of_study(study, "uses") for study, _ in uses]
    dependents += _starting_from(found, found.studies, {run_id}, set())
    dependents += [
        Dependent("run", each.run_id, each.solver, "shares a first stage")
        for each in found.runs
        if each.first_stage_id in stages and each.run_id != run_id
    ]
    return Removal(
        kind="run",
        id=run_id,
        name=run.solver if run else "",
        run_ids=[run_id],
        kept_run_ids=[],
        first_stage_ids=stages,
        dependents=dependents,
        n_test_scorings=len(removal.scorings_of_test(found.results, [run_id])),
        trials=[trial for _, trials in uses for trial in trials],
    )


def _plan_study(workspace: Workspace, found: Dependents, study_id: str, name: str) -> Removal:
    trials = found.results.trials(study_id)
    own = _runs_of(trials) & found.results.files_by_run("").keys()
    others = [each for each in found.studies if each.study_id != study_id]
    sharing = [each for each in others if own & _runs_of(each.trials)]
    kept = own & _runs_of([trial for each in sharing for trial in each.trials])
    kept = kept.union(*(found.starts_of(each, own) for each in others))
    # A score leaves out what a run's ancestors trained on, so they stay as long as it does.
    while needed := own - kept & {start_of(x) for x in found.runs if x.run_id not in own - kept}:
        kept |= needed
    going = own - kept
    stages = {run.first_stage_id for run in found.runs if run.run_id in going}
    stages -= {run.first_stage_id for run in found.runs if run.run_id not in going}
    return Removal(
        kind="study",
        id=study_id,
        name=name,
        run_ids=sorted(going),
        kept_run_ids=sorted(kept),
        first_stage_ids=_stored_stages(workspace, stages),
        dependents=[
            *(_of_study(each, "tuned") for each in found.tuned_by(study_id)),
            *(_of_study(each, "uses") for each in sharing),
            *_starting_from(found, others, own, own),
        ],
        n_test_scorings=len(removal.scorings_of_test(found.results, sorted(going))),
        trials=trials,
    )


def _refuse_if_needed(
    workspace: Workspace, found: Dependents, plan: Removal, in_use: set[str]
) -> None:
    """Refuse if anything that is running would lose what it works with."""
    needed = [plan.id, *plan.run_ids]
    if plan.kind == "run":
        needed += [x.id for x in plan.dependents if x.relation != "shares a first stage"]
    elif any(trial.phase == "confirm" for trial in plan.trials):
        needed += [each.id for each in plan.dependents if each.relation == "tuned"]
        # An ablation names its sweeps only in its trials, and has no row while it retunes.
        needed += in_use - {*found.results.run_ids(), *(x.study_id for x in found.studies)}
        needed += [
            study.study_id
            for study in found.studies
            if study.is_ablation
            and {x.name for x in study.ablation.arms if x.tuning} - {x.arm for x in study.trials}
        ]
    refuse_if_in_use(workspace, in_use, needed)


def _starting_from(
    found: Dependents, studies: list[StudyRecord], run_ids: set[str], left_out: set[str]
) -> list[Dependent]:
    return [
        *(_of_study(each, "starts from") for each in studies if found.starts_of(each, run_ids)),
        *(
            Dependent("run", run.run_id, run.solver, "starts from")
            for run in found.runs_started_from(run_ids)
            if run.run_id not in left_out
        ),
    ]


def _of_study(study: StudyRecord, relation: Relation) -> Dependent:
    return Dependent("study", study.study_id, study.name, relation)


def _runs_of(trials: list[Trial]) -> set[str]:
    return {run_id for trial in trials for run_id in (trial.run_id, *trial.replaced)}


def _stored_stages(workspace: Workspace, ids: set[str | None]) -> list[str]:
    return sorted(x for x in ids if x and workspace.checkpoints.size(first_stage_file(x)))
