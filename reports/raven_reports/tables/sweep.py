"""Tabulate a sweep's winner, its candidates and its search trials."""

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.front import ranking_of
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.report.captions import (
    arm_name,
    counted,
    labels_note,
    marked,
    percent,
    plain_name,
    score_scope,
    search_scope,
)
from raven_reports.store.study import run_ids
from raven_reports.tables.cells import over_seeds, range_cell, score_cells
from raven_reports.tables.left_out import left_out_notes, validation_notes
from raven_reports.tables.objectives import (
    objectives_note,
    other_cells,
    other_headings,
    params_cells,
    params_headings,
    validation_score,
)
from raven_reports.tables.quoted import Quotes


def chosen_table(experiment: Experiment) -> Table | None:
    """Tabulate the chosen settings' accuracy by split and layout, as the papers lay it out."""
    (group,) = experiment.groups()
    if not group.trials:
        return None
    layouts = group.benchmark.layouts
    columns: dict[str | None, str] = {None: "Average"} if len(layouts) > 1 else {}
    columns.update(layouts.items())
    splits = ["Validation", "Test"] if experiment.study.scores_test else ["Validation"]
    confirming = set(run_ids(experiment.study.phase("confirm")))
    scorings = {
        (each.run_id, each.time)
        for each in experiment.study.results.index.test_scorings()
        if each.run_id in confirming and each.dataset == experiment.study.row.dataset
    }
    left_out = [*validation_notes(experiment), *left_out_notes(experiment)]

    def row(split: str) -> list[str]:
        validation = split == "Validation"
        scored = [None, *group.scored_layouts(validation)]
        scores = [group.score(x, validation=validation) if x in scored else None for x in columns]
        cells = score_cells([{"": each} for each in scores], decimals=experiment.decimals)
        return [
            arm_name(experiment, group.arm),
            split,
            *cells,
            range_cell(group.left_out(validation)[:1]),
        ]

    quotes = Quotes(experiment)
    rows = [row(split) for split in splits]
    if experiment.study.scores_test:
        rows += quotes.rows(
            lambda name: [
                *("Test", *(Cell(quotes.number(name, group.benchmark, x)) for x in columns), "", "")
            ]
        )
    n_runs = len({run_id for run_id, _ in scorings})
    table = Table(
        caption=Caption(
            f"Accuracy (%) of {plain_name(experiment, group.arm)}",
            score_scope(experiment),
            "Its settings were chosen on validation.",
        ),
        header=["Solver", "Split", *columns.values(), "n", "Left out"],
        rows=rows,
        n_text_columns=2,
        notes=[*left_out, *labels_note(experiment.labels()), *quotes.notes()],
        remarks=[f"Scorings of the test split: {len(scorings)}, of {counted(n_runs, 'run')}."],
        csv_only=["Left out"],
    )
    return over_seeds(table if left_out else table.without("Left out"), "fresh seed")


def candidates_table(experiment: Experiment) -> Table | None:
    """Tabulate the validation accuracy of the best trials on fresh seeds."""
    study = experiment.study
    arms = study.arms()
    if not arms:
        return None
    ranking = ranking_of(study)
    rows = [
        [
            marked(arm, study.labels(trials)),
            *params_cells(study, trials[0]),
            *other_cells(ranking, trials),
            *score_cells([{"": validation_score(trials)}], decimals=experiment.decimals),
        ]
        for arm, trials in arms.items()
    ]
    chosen = study.row.chosen_arm
    table = Table(
        caption=Caption(
            "Validation accuracy (%) of the best search trials, retrained",
            search_scope(experiment),
            f"Chosen: {chosen or 'none yet'}.",
        ),
        header=[
            "Candidate",
            *params_headings(study),
            *other_headings(ranking),
            "Validation",
            "n",
        ],
        rows=rows,
        bold_row=list(arms).index(chosen) if chosen in arms else None,
        notes=[
            *objectives_note(ranking),
            *validation_notes(experiment),
            *labels_note(study.labels(study.phase("confirm"))),
        ],
    )
    return over_seeds(table, "fresh seed")


def search_table(experiment: Experiment, limit: int | None = None) -> Table:
    """Tabulate the search trials, best first, and at most `limit` of them."""
    study = experiment.study
    ranking, order = ranking_of(study), ["complete", "running", "pruned", "failed", "excluded"]
    others = [trial for trial in study.phase("search") if not ranking.point(trial)]
    others.sort(key=lambda trial: (order.index(trial.state), -(trial.value or 0)))
    trials = [*ranking.ordered(study.phase("search")), *others]
    shown = trials[:limit]
    which = f"the best {len(shown)} of {len(trials)}" if shown != trials else "the"
    solver = plain_name(experiment, experiment.reference)
    return Table(
        caption=Caption(
            f"Validation accuracy (%) of {which} search trials of {solver}",
            search_scope(experiment),
            "One seed.",
            "Late settings had no effect on pruned trials." if study.sweep.late else "",
        ),
        header=[
            "Trial",
            "State",
            *params_headings(study),
            "Steps",
            *other_headings(ranking),
            "Validation",
        ],
        rows=[
            [
                marked(str(each.number), study.labels([each])),
                each.state,
                *params_cells(study, each),
                str(each.step),
                *other_cells(ranking, [each]),
                Cell(
                    Number(
                        text=percent(each.value, experiment.decimals),
                        value=each.value and 100 * each.value,
                        n=1,
                        runs=[each.run_id],
                    )
                ),
            ]
            for each in shown
        ],
        n_text_columns=2,
        notes=[
            *objectives_note(ranking),
            *validation_notes(experiment),
            *labels_note(study.labels(shown)),
        ],
    )
