"""Tabulate how often the option nearest to a run's composed panel is the right one."""

from statistics import fmean

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.overlap import part_of
from raven_reports.formats import Caption, Table
from raven_reports.report.captions import arm_name, labels_note, training_scope
from raven_reports.store.declaration import Benchmark
from raven_reports.store.rows import Evaluation
from raven_reports.tables.cells import by_validation, over_seeds, score_cells


def composed_table(experiment: Experiment) -> Table | None:
    """Set the accuracy of composed answers beside that of chosen ones, on validation."""
    scores = {group: _composed(group) for group in experiment.groups()}
    if not any(each.n for each in scores.values()):
        return None

    def block(benchmark: Benchmark) -> list[list[str]]:
        groups = (experiment.group(arm, benchmark) for arm in experiment.arms)
        return [
            [
                arm_name(experiment, group.arm),
                *score_cells(
                    [{"": group.score(validation=True)}, {"": scores[group]}],
                    decimals=experiment.decimals,
                ),
            ]
            for group in groups
            if scores[group].n
        ]

    rows, blocks = by_validation(experiment, block)
    table = Table(
        caption=Caption("Validation accuracy (%) of composed answers", training_scope(experiment)),
        header=["Arm", "Chosen", "Composed", "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            "Composed: the model draws the ninth panel without seeing the options, and the option "
            "nearest to it counts as its answer.",
            *labels_note(experiment.labels()),
        ],
    )
    return over_seeds(table)


def _composed(group: Group) -> Score:
    """Average over layouts, for the seeds that have a count on each."""
    layouts, by_seed, runs = group.scored_layouts(validation=True), {}, set()
    for seed in group.seeds:
        own = (row for layout in layouts for row in group.scoring(seed, layout, validation=True))
        rows = [row for each in own if (row := _first_count(group, each))]
        if rows and len(rows) == len(layouts):
            by_seed[seed] = fmean((row.composed or 0) / row.n for row in rows)
            runs |= {row.run_id for row in rows}
    return Score(by_seed=by_seed, runs=sorted(runs))


def _first_count(group: Group, own: Evaluation) -> Evaluation | None:
    """Find the first scoring of the same problems that counted composed answers."""
    rows = (row for row in group.evaluations[own.run_id] if part_of(row) == part_of(own))
    return next((row for row in rows if row.composed is not None and row.n), None)
