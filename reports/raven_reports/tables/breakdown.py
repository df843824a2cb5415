"""Tabulate test accuracy by layout, rule and attribute, to show where an arm fails."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.predictions import Mask, PredictionReader
from raven_reports.formats import Table
from raven_reports.report.captions import benchmark_name, labels_note, scope
from raven_reports.store.declaration import Arm, Benchmark
from raven_reports.tables.cells import (
    SPREAD,
    ScoreRow,
    accuracy_caption,
    arm_rows,
    bold_note,
    by_benchmark,
)
from raven_reports.tables.left_out import left_out_notes

# A topic maps a label's owner, attribute and rule to the problem's column, or to None.
Topic = Callable[[str, str, str], str | None]


def layouts_table(experiment: Experiment) -> Table:
    """Tabulate test accuracy by layout, or by dataset if each has only one layout."""
    benchmarks = experiment.benchmarks
    layouts = {name: heading for each in benchmarks for name, heading in each.layouts.items()}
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

        return arm_rows(experiment, scores)

    if any(len(each.layouts) > 1 for each in benchmarks):
        subject, columns = "by layout", ["Average", *layouts.values()]
        rows, blocks = by_benchmark(experiment, across_layouts)
    else:
        subject, columns, blocks = "by dataset", [each.name for each in benchmarks], {}
        rows = arm_rows(
            experiment,
            lambda arm: [{"": experiment.group(arm, each).score()} for each in benchmarks],
        )
        notes += [f"{benchmark_name(each)}." for each in benchmarks if each.is_transfer]
    return Table(
        caption=accuracy_caption(experiment, subject),
        header=["Arm", *columns, "n"],
        rows=rows,
        blocks=blocks,
        notes=notes,
    )


def directions_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy by the direction of the rules, which PGM-style problems record."""
    headings = {"rows": "Rows only", "columns": "Columns only", "both": "Both"}

    def topic(_owner: str, attribute: str, direction: str) -> str | None:
        return headings.get(direction) if attribute == "direction" else None

    table = _by_topic(experiment, predictions, topic, "problems whose rules run in each direction")
    return table and replace(table, notes=table.notes[1:])  # each counts in only one column


def rules_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy on the problems that have each rule."""

    def topic(_owner: str, attribute: str, rule: str) -> str | None:
        if attribute == "direction":
            return None
        # Objects that keep their places would put every problem without a grid under Constant.
        return (
            None if (attribute, rule) == ("Number/Position", "Constant") else rule.replace("_", " ")
        )

    return _by_topic(experiment, predictions, topic, "problems that have each rule")


def attributes_table(experiment: Experiment, predictions: PredictionReader) -> Table | None:
    """Tabulate test accuracy on the problems in which each attribute varies."""

    def topic(owner: str, attribute: str, rule: str) -> str | None:
        # In RAVEN every attribute has a rule, so counting Constant would make the columns alike.
        if rule == "Constant" or attribute == "direction":
            return None
        return attribute if owner.isdigit() else f"{owner} {attribute}"

    subject = "problems in which a rule other than Constant governs each attribute"
    return _by_topic(experiment, predictions, topic, subject)


def _by_topic(
    experiment: Experiment, predictions: PredictionReader, topic: Topic, subject: str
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
        return [*rows, ["Problems", *(f"{sizes[each]:,}" for each in topics), ""]]

    rows, blocks = by_benchmark(experiment, block)
    labelled = {group.benchmark for group, (_, sizes) in counted.items() if sizes}
    shown = [group for group in counted if group.benchmark in labelled]
    return Table(
        caption=f"Test accuracy (%) on the {subject}, {scope(experiment, shown)}. {SPREAD}",
        header=["Arm", *topics, "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            "A problem has several rules, and counts in the column of each.",
            *left_out_notes(experiment, shown),
            *bold_note(experiment),
            *labels_note(experiment.labels()),
        ],
    )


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
