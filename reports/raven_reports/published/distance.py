"""Compare our solvers with their published scores, where both used the same published dataset."""

from collections.abc import Iterator

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.published.forms import FORMS
from raven_reports.published.numbers import NAMESAKES, PREDRNET_TABLES, Quote, quotes
from raven_reports.report.captions import arm_name, labels_note, points, score_scope
from raven_reports.tables.cells import over_seeds, quoted_number, score_cells
from raven_reports.tables.left_out import left_out_notes

# Table II repeats Table I, and our generalisation splits are only a reconstruction.
_FORMS = ("johnny-1", "johnny-3", "johnny-4", "johnny-5", "alans-layouts")
_TABLES = (*(FORMS[name].table for name in _FORMS), *PREDRNET_TABLES)


def distance_table(experiment: Experiment) -> Table | None:
    """Tabulate how far each arm's test accuracy lies from the one that its paper prints."""
    rows, groups, labels = [], [], set()
    for group in experiment.groups():
        for quote, score in _counterparts(group):
            if score.mean is not None:
                gap = 100 * score.mean - float(quote.value)
                distance = Number(text=points(gap / 100), value=gap, runs=score.runs)
                names = [arm_name(experiment, group.arm), f"{quote.dataset}, {quote.column}"]
                ours = score_cells([{"": score}], decimals=experiment.decimals)
                rows.append(
                    [*names, quote.place, Cell(quoted_number(quote)), *ours, Cell(distance)]
                )
                groups.append(group)
                labels |= experiment.labels(group.arm)
    if not rows:
        return None
    table = Table(
        caption=Caption("Published test accuracy (%), and ours", score_scope(experiment, groups)),
        header=["Arm", "Data", "Source", "Quoted", "Ours", "n", "Distance"],
        rows=rows,
        n_text_columns=3,
        notes=[
            "The papers give no seeds or intervals, and their models and training data may be "
            "larger than ours, so a distance is no test.",
            *left_out_notes(experiment, groups),
            *labels_note(labels),
        ],
    )
    return over_seeds(table)


def _counterparts(group: Group) -> Iterator[tuple[Quote, Score]]:
    """Pair quotes with our scores: the average if we ran all the layouts, or else each layout."""
    arm, benchmark = group.arm, group.benchmark
    changed = {key for key in arm.changes if key.startswith("model.")} - {"model.rule_labels"}
    if group.is_transfer or changed:
        return
    namesake = (NAMESAKES.get(arm.solver), benchmark.test)
    has_all_layouts = {*benchmark.layouts.values(), "Average"} == set(FORMS["johnny-1"].columns)
    for table in _TABLES:
        printed = {
            x.column: x for x in quotes() if x.table == table and (x.model, x.dataset) == namesake
        }
        if has_all_layouts and "Average" in printed:
            yield printed["Average"], group.score()
            continue
        for layout, column in benchmark.layouts.items():
            if column in printed:
                yield printed[column], group.score(layout)
