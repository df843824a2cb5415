"""Tabulate test accuracy by layout, rule and attribute, to show where an arm fails."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.grid import grid_of
from raven_reports.analysis.predictions import Mask, PredictionReader
from raven_reports.formats import Caption, Cell, Table
from raven_reports.report.captions import (
    benchmark_name,
    display_name,
    labels_note,
    marked,
    plain_name,
    score_scope,
    setting_name,
    setting_text,
)
from raven_reports.store.declaration import Arm, Benchmark
from raven_reports.tables.cells import (
    ScoreRow,
    arm_rows,
    bold_note,
    by_benchmark,
    over_seeds,
    range_cell,
    score_cells,
)
from raven_reports.tables.left_out import left_out_notes
from raven_reports.tables.quoted import Quotes

# A topic maps a label's owner, attribute and rule to the problem's column, or to None.
Topic = Callable[[str, str, str], str | None]


def layouts_table(experiment: Experiment) -> Table:
    """Tabulate test accuracy by layout, or by dataset if each has only one layout."""
    benchmarks, quotes = experiment.benchmarks, Quotes(experiment)
    layouts = {
        name: heading for x in benchmarks for name, heading in (x.wanted or x.layouts).items()
    }
    notes = [
        *left_out_notes(experiment),
        *bold_note(experiment),
        *labels_note(experiment.labels()),
    ]

    def across_layouts(benchmark: Benchmark) -> list[list[str]]:
        def scores(arm: Arm) -> ScoreRow:
            group = experiment.group(arm, benchmark)
            scored = group.scored_layouts()
            cells = [group.score(name) if name in scored else None for name in layouts]
            return [{"": each} for each in (group.score(), *cells)]

        return arm_rows(experiment, scores) + quotes.rows(
            lambda name: [*(Cell(quotes.number(name, benchmark, x)) for x in (None, *layouts)), ""]
        )

    if any(len(each.wanted or each.layouts) > 1 for each in benchmarks):
        subject, columns = "by layout", ["Average", *layouts.values()]
        rows, blocks = by_benchmark(experiment, across_layouts)
    else:
        subject, blocks = "by dataset" if benchmarks[1:] else "of each arm", {}
        columns = [plain_name(experiment, each) for each in benchmarks]
        rows = arm_rows(
            experiment,
            lambda arm: [{"": experiment.group(arm, each).score()} for each in benchmarks],
        )
        rows += quotes.rows(lambda name: [*(Cell(quotes.number(name, x)) for x in benchmarks), ""])
        described = (benchmark_name(experiment, each) for each in benchmarks)
        notes += [f"{each}." for each in described if each not in columns]
    table = Table(
        caption=Caption(f"Test accuracy (%) {subject}", score_scope(experiment)),
        header=["Arm", *columns, "n"],
        rows=rows,
        blocks=blocks,
        notes=[*notes, *quotes.notes()],
    )
    return over_seeds(table)


def grid_table(experiment: Experiment) -> Table | None:
    """Tabulate test accuracy with a row for each value of a setting, if other factors cross it."""
    grid = grid_of(experiment)
    if grid is None or len(grid.series) == 1:
        return None
    setting = setting_name(experiment.study, grid.key)

    def block(benchmark: Benchmark) -> list[list[str]]:
        def score(arm: Arm | None) -> Score | None:
            return experiment.group(arm, benchmark).score() if arm else None

        rows = [[{"": score(x.get(value))} for x in grid.series.values()] for value in grid.values]
        return [
            [setting_text(value), *score_cells(row, rows, experiment.decimals)]
            for value, row in zip(grid.values, rows, strict=True)
        ]

    rows, blocks = by_benchmark(experiment, block)
    columns = [
        marked(
            display_name(experiment.report, name),
            {label for arm in arms.values() for label in experiment.labels(arm)},
        )
        for name, arms in grid.series.items()
    ]
    table = Table(
        caption=Caption(f"Test accuracy (%) by {setting}", score_scope(experiment)),
        header=[setting, *columns, "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            *left_out_notes(experiment),
            "Bold: the best mean in its column.",
            *labels_note(experiment.labels()),
        ],
    )
    return over_seeds(table)


def directions_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy by the direction of the rules, which PGM-style problems record."""
    headings = {"rows": "Rows only", "columns": "Columns only", "both": "Both"}

    def topic(_owner: str, attribute: str, direction: str) -> str | None:
        return headings.get(direction) if attribute == "direction" else None

    return _by_topic(experiment, predictions, topic, "the direction of the rules")


def rule_topic(_owner: str, attribute: str, rule: str) -> str | None:
    """Return the rule under which a label puts its problem, if any."""
    # Objects that keep their places would put every problem without a grid under Constant.
    if attribute == "direction" or (attribute, rule) == ("Number/Position", "Constant"):
        return None
    return rule.replace("_", " ")


def rules_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy on the problems that have each rule."""
    note = "A problem counts under each of its rules."
    return _by_topic(experiment, predictions, rule_topic, "rule", note)


def attributes_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy on the problems in which each attribute varies."""

    def topic(owner: str, attribute: str, rule: str) -> str | None:
        # In RAVEN every attribute has a rule, so counting Constant would make the columns alike.
        if rule == "Constant" or attribute == "direction":
            return None
        return attribute if owner.isdigit() else f"{owner} {attribute}"

    note = "A problem counts under each attribute whose rule is not Constant."
    return _by_topic(experiment, predictions, topic, "attribute", note)


def _by_topic(
    experiment: Experiment, predictions: PredictionReader, topic: Topic, subject: str, *notes: str
) -> Table | None:
    counted = {group: _topic_scores(group, predictions, topic) for group in experiment.groups()}
    topics = sorted({name for scores, _ in counted.values() for name in scores})
    if not topics:
        return None

    def block(benchmark: Benchmark) -> list[list[str]]:
        found = {arm: counted[experiment.group(arm, benchmark)] for arm in experiment.arms}
        sizes = next((sizes for _, sizes in found.values() if sizes), None)
        if sizes is None:
            return []

        def scores(arm: Arm) -> ScoreRow:
            overall = experiment.group(arm, benchmark).score()  # without seeds, it says why
            return [{"": found[arm][0].get(each) if overall.n else overall} for each in topics]

        rows = arm_rows(experiment, scores)
        return [*rows, ["Problems", *(range_cell([sizes[each]]) for each in topics), ""]]

    rows, blocks = by_benchmark(experiment, block)
    labelled = {group.benchmark for group, (_, sizes) in counted.items() if sizes}
    shown = [group for group in counted if group.benchmark in labelled]
    table = Table(
        caption=Caption(f"Test accuracy (%) by {subject}", score_scope(experiment, shown)),
        header=["Arm", *topics, "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            *notes,
            *left_out_notes(experiment, shown),
            *bold_note(experiment),
            *labels_note(experiment.labels()),
        ],
    )
    return over_seeds(table)


def _topic_scores(
    group: Group, predictions: PredictionReader, topic: Topic
) -> tuple[dict[str, Score], Counter[str]]:
    """Return each topic's accuracy over all layouts together, and its number of problems."""
    overall = group.score()
    by_topic: dict[str, dict[int, float]] = defaultdict(dict)
    sizes: Counter[str] = Counter()
    for seed in overall.by_seed:
        right: Counter[str] = Counter()
        total: Counter[str] = Counter()
        for correct, labels in predictions.by_rule(group, seed):
            masks: dict[str, Mask] = {}
            for label, mask in labels.items():
                if label.count(":") == 2 and (name := topic(*label.split(":"))):
                    masks[name] = masks.get(name, mask) | mask
            for name, mask in masks.items():
                right[name] += int(np.count_nonzero(correct & mask))
                total[name] += int(np.count_nonzero(mask))
        for name in total:
            by_topic[name][seed] = right[name] / total[name]
        sizes = sizes or total
    return {
        name: replace(
            overall, by_seed=values, n_missing=overall.n_missing + overall.n - len(values)
        )
        for name, values in by_topic.items()
    }, sizes
