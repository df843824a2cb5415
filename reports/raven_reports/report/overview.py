"""Summarise a whole workspace, with a line for each study."""

from collections import Counter
from collections.abc import Container, Iterator
from typing import NamedTuple

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.front import ranking_of
from raven_reports.formats.table import Table
from raven_reports.report.captions import counted, labels_note, marked, percent
from raven_reports.report.status import runs_table
from raven_reports.report.warnings import study_failure
from raven_reports.store.results import Results
from raven_reports.store.rows import Run
from raven_reports.store.study import StudyRecord

# With these, the summary of 14 studies takes at most 24 lines of 80 columns.
_N_ROWS, _FEWEST_RUNS = 15, 1


class Standing(NamedTuple):
    """Says how far a study has come."""

    study: str
    study_id: str
    kind: str
    profile: str
    state: str  # running, done or unfinished
    n_ended: int
    n_trials: int
    n_failed: int
    validation: float | None  # of the winner or the best trial so far, or of the best arm
    labels: tuple[str, ...]  # what those runs were given beyond the answer


def standing_of(study: StudyRecord, running: Container[str]) -> Standing:
    experiment = Experiment(study)
    trials = experiment.trials() if study.is_ablation else study.trials
    states = Counter(trial.state for trial in trials)
    validations = {group: group.score(validation=True) for group in experiment.groups()}
    best = max(validations, key=lambda group: validations[group].mean or 0)
    value = validations[best].mean
    if study.is_ablation:
        n_to_come = sum(
            all((seed, layout) not in group.trial_for for layout in group.benchmark.layouts)
            for group in validations
            for seed in group.seeds
        )
    else:
        searched = study.phase("search")
        n_to_come = 0 if study.winner() else max(0, study.sweep.n_trials - len(searched))
        value = value or next((trial.value for trial in ranking_of(study).ordered(searched)), None)
    is_done = experiment.has_all_scores() and not study_failure(study)
    state = "done" if is_done and not states["running"] else "unfinished"
    return Standing(
        study=study.name,
        study_id=study.study_id,
        kind="ablation" if study.is_ablation else "sweep",
        profile=study.declaration.profile,
        state="running" if study.study_id in running else state,
        n_ended=len(trials) - states["running"],
        n_trials=len(trials) + n_to_come,
        n_failed=states["failed"],
        validation=value,
        labels=tuple(sorted(experiment.labels(best.arm))) if value is not None else (),
    )


def overview(
    results: Results, studies: list[StudyRecord], running: Container[str]
) -> Iterator[str | Table]:
    """Yield the table of the studies, and that of the latest runs which belong to none."""
    if standings := [standing_of(each, running) for each in studies]:
        table = Table(
            caption="",
            header=["Study", "Id", "Kind", "State", "Trials", "Failed", "Best val."],
            rows=[
                [
                    *(x.study, x.study_id[:8], x.kind, x.state, f"{x.n_ended}/{x.n_trials}"),
                    *(str(x.n_failed), marked(percent(x.validation), x.labels)),
                ]
                for x in standings
            ],
            n_text_columns=4,
            notes=labels_note(label for each in standings for label in each.labels),
        )
        yield table if any(each.n_failed for each in standings) else table.without("Failed")
    single = single_runs(results, studies)
    shown = single[-max(_FEWEST_RUNS, _N_ROWS - len(studies)) :]
    if single:
        n_failed = sum(bool(run.error) for run in single)
        caption = counted(len(single), "single run") + (f", {n_failed} failed" if n_failed else "")
        caption += ":" if shown == single else f"; the latest {len(shown)}:"
        yield runs_table(caption, [(run.solver, run) for run in shown])
    for trials in results.trials_without_study().values():
        yield f"A merge or removal of {trials[0].study} has not ended. If it was killed, repeat it."


def run_list(
    results: Results, studies: list[StudyRecord], *, with_single: bool
) -> Iterator[str | Table]:
    """Yield a table of every run of these studies, and the first line of each error."""
    listed = [(study.name, run) for study in studies for run in study.runs.values()]
    if with_single:
        listed += [(f"{x.solver} on {x.dataset}", x) for x in single_runs(results, studies)]
    yield runs_table("", listed) if listed else "There is no run yet."
    failed = {run.run_id: run.cause for _, run in listed if run.error}
    yield from (f"run {run_id}: {cause}" for run_id, cause in failed.items())


def single_runs(results: Results, studies: list[StudyRecord]) -> list[Run]:
    """Return the runs that belong to none of the studies, oldest first."""
    in_studies = {trial.run_id for study in studies for trial in study.trials}
    single = results.runs(each for each in results.run_ids() if each not in in_studies)
    return sorted(single, key=lambda run: run.started)
