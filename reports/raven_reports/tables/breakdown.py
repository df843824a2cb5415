"""Where does an arm fail? Test accuracy by layout, rule and attribute."""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from raven_reports.analysis.experiment import Arm, Benchmark, Experiment, Group, Score
from raven_reports.analysis.predictions import Answers, Mask
from raven_reports.formats import Table
from raven_reports.report.captions import benchmark_name, labels_note, scope
from raven_reports.tables.cells import (
    BOLD,
    SPREAD,
    ScoreRow,
    accuracy_caption,
    arm_rows,
    by_benchmark,
)
from raven_reports.tables.left_out import left_out_notes

# The column under which a label's owner, attribute and rule put a problem, if any.
Topic = Callable[[str, str, str], str | None]


def layouts_table(experiment: Experiment) -> Table:
    benchmarks = experiment.benchmarks
    layouts = {name: heading for each in benchmarks for name, heading in each.layouts.items()}
    notes = [
        *left_out_notes(experiment),
        *[BOLD] * (len(experiment.arms) > 1),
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


def rules_table(experiment: Experiment, answers: Answers) -> Table | None:
    def topic(_owner: str, attribute: str, rule: str) -> str | None:
        # Objects that keep their places would put every problem without a grid under Constant.
        return (
            None if (attribute, rule) == ("Number/Position", "Constant") else rule.replace("_", " ")
        )

    return _by_topic(experiment, answers, topic, "problems that have each rule")


def attributes_table(experiment: Experiment, answers: Answers) -> Table | None:
    def topic(owner: str, attribute: str, rule: str) -> str | None:
        # In RAVEN every attribute has a rule, so counting Constant would make the columns alike.
        if rule == "Constant":
            return None
        return attribute if owner.isdigit() else f"{owner} {attribute}"

    wording = "problems in which a rule other than Constant governs each attribute"
    return _by_topic(experiment, answers, topic, wording)


def _by_topic(experiment: Experiment, answers: Answers, topic: Topic, wording: str) -> Table | None:
    counted = {group: _topic_scores(group, answers, topic) for group in experiment.groups()}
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
        caption=f"Test accuracy (%) on the {wording}, {scope(experiment, shown)}. {SPREAD}",
        header=["Arm", *topics, "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            "A problem has several rules, and counts in the column of each.",
            *left_out_notes(experiment, shown),
            *[BOLD] * (len(experiment.arms) > 1),
            *labels_note(experiment.labels()),
        ],
    )


def _topic_scores(
    group: Group, answers: Answers, topic: Topic
) -> tuple[dict[str, Score], Counter[str]]:
    """Each topic's accuracy over all layouts together, and its number of problems."""
    overall = group.score()
    by_topic: dict[str, dict[int, float]] = defaultdict(dict)
    sizes: Counter[str] = Counter()
    for seed in overall.by_seed:
        right: Counter[str] = Counter()
        total: Counter[str] = Counter()
        for correct, labels in answers.by_rule(group, seed):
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
