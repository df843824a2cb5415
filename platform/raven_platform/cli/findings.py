"""A study's tables, warnings and gaps, in the terminal."""

from dataclasses import replace
from itertools import groupby

from raven_platform.cli.output import console, drawn, say
from raven_reports.contents import Contents
from raven_reports.experiment import Experiment
from raven_reports.notices import failure_lines, gaps
from raven_reports.study import StudyRecord
from raven_reports.tables.comparison import COST_COLUMNS
from raven_reports.tables.sweep import chosen_settings
from raven_reports.typeset import Table


def say_results(study: StudyRecord) -> None:
    contents = Contents(study)
    say_failures(contents.experiment)
    say_findings(contents, ["ablation"] if study.is_ablation else ["candidates", "accuracy"])
    if settings := chosen_settings(study):
        say(f"\nChosen   {' '.join(f'--set {each}' for each in settings)}")


def say_findings(contents: Contents, names: list[str]) -> None:
    sections = {section.name: section for section in contents.sections}
    for name in names:
        if isinstance(table := sections[name].content, Table):
            say_in_full(table.without(*COST_COLUMNS) if name == "ablation" else table)
    for warning in contents.warnings:
        say(f"\nWarning: {warning}")
    say_gaps(contents.experiment)


def say_in_full(table: Table) -> None:
    """Block by block, since a heading within a column would widen it."""
    say()
    console.print(table.caption)
    for block, members in groupby(table.rows_with_blocks(), key=lambda each: each[0]):
        if block:
            say(f"\n{block}")
        console.print(drawn(replace(table, rows=[row for _, row in members])))
    if table.notes:
        console.print(" ".join(table.notes))


def say_gaps(experiment: Experiment) -> None:
    for text, command in gaps(experiment):
        say(f"\n{text}\n  {command}")


def say_failures(experiment: Experiment) -> None:
    if failures := failure_lines(experiment):
        say("\nFailures (tracebacks are in the `error` column of results/runs):")
        for line in failures:
            say(f"  {line}")
