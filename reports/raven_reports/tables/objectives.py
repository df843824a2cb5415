"""Tabulate what a sweep's trials reached in its objectives, and its Pareto front."""

import statistics
from collections.abc import Sequence

from raven_reports.analysis.experiment import Experiment, Score
from raven_reports.analysis.front import front_of
from raven_reports.analysis.objectives import ACCURACY, Objective, Ranking
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.formats.table import stacked
from raven_reports.report.captions import (
    labels_note,
    listed,
    marked,
    objective_name,
    objective_text,
    plain_name,
    search_scope,
    setting_name,
    setting_text,
)
from raven_reports.store.rows import Trial
from raven_reports.store.study import StudyRecord, run_ids
from raven_reports.tables.cells import score_cells
from raven_reports.tables.left_out import validation_notes


def params_headings(study: StudyRecord) -> list[str]:
    return [setting_name(study, key) for key in study.sweep.space]


def params_cells(study: StudyRecord, trial: Trial) -> list[str]:
    return [setting_text(trial.params.get(key, "")) for key in study.sweep.space]


def validation_score(trials: Sequence[Trial]) -> Score:
    complete = [trial for trial in trials if trial.state == "complete"]
    return Score(
        by_seed={trial.seed: trial.value or 0 for trial in complete},
        runs=run_ids(complete),
        n_failed=sum(trial.state == "failed" for trial in trials),
        n_missing=sum(trial.state == "running" for trial in trials),
    )


def other_headings(ranking: Ranking) -> list[str]:
    """Name the objectives other than accuracy, which has a column in any case."""
    return [objective_name(each) for each in ranking.objectives if each.name != ACCURACY]


def other_cells(ranking: Ranking, trials: Sequence[Trial]) -> list[str]:
    """Give the trials' mean in each objective other than accuracy."""
    known = [(trial.run_id, point) for trial in trials if (point := ranking.point(trial))]

    def cell(objective: Objective, values: list[float]) -> Cell:
        if not values:
            return Cell()
        mean, sd = statistics.fmean(values), statistics.stdev(values) if values[1:] else None
        return Cell(
            Number(
                text=objective_text(objective, mean),
                spread=f"± {sd:.2g}" if sd else "",
                value=mean,
                sd=sd,
                n=len(values),
                runs=[run_id for run_id, _ in known],
            )
        )

    return [
        cell(objective, [point[at] for _, point in known])
        for at, objective in enumerate(ranking.objectives)
        if objective.name != ACCURACY
    ]


def objectives_note(ranking: Ranking) -> list[str]:
    if ranking.is_by_accuracy:
        return []
    aims = (f"{'high' if x.sign > 0 else 'low'} {x.name}" for x in ranking.objectives)
    return [f"The search sought {listed(aims)}."]


def pareto_table(experiment: Experiment) -> Table | None:
    """Tabulate the confirmed points of the front, and below them the search's own front."""
    study = experiment.study
    if not (front := front_of(study)):
        return None

    def row(name: str, trials: list[Trial], test: Score) -> list[str]:
        validation, n = score_cells([{"": validation_score(trials)}], decimals=experiment.decimals)
        return [
            marked(name, study.labels(trials)),
            *params_cells(study, trials[0]),
            *other_cells(front.ranking, trials),
            validation,
            score_cells([{"": test}], decimals=experiment.decimals)[0],
            n,
        ]

    confirmed = [
        row(arm, trials, next(Experiment(study.choosing(arm)).groups()).score())
        for arm, trials in front.confirmed.items()
    ]
    searched = [row(f"trial {x.number}", [x], Score()) for x, _ in front.unbeaten]
    rows, blocks = stacked([("Confirmed on fresh seeds", confirmed), ("In the search", searched)])
    table = Table(
        caption=Caption(
            f"The Pareto front of {plain_name(experiment, experiment.reference)}",
            search_scope(experiment),
            "It was found on validation.",
            "Accuracy (%) is the mean ± standard deviation over n seeds.",
        ),
        header=[
            *("Point", *params_headings(study), *other_headings(front.ranking)),
            *("Validation", "Test", "n"),
        ],
        rows=rows,
        blocks=blocks,
        notes=[
            *objectives_note(front.ranking),
            *validation_notes(experiment),
            *labels_note(study.labels(study.trials)),
        ],
    )
    return table if study.scores_test else table.without("Test")
