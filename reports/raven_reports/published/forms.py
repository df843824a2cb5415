"""Rebuild the papers' own tables, with our runs above the quoted rows.

The two are never pooled, and bold compares our runs only.
"""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

from raven_reports.analysis.experiment import (
    Experiment,
    Group,
    Measure,
    Score,
    accuracy,
    average,
)
from raven_reports.analysis.overlap import Recounted
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.formats.table import stacked
from raven_reports.published.numbers import ALANS, JOHNNY, LABELS, Quote, quotes
from raven_reports.report.captions import (
    GENERATED,
    PGM_STYLE,
    arm_name,
    data_name,
    labels_note,
    listed,
    marked,
    plain_name,
    scale_name,
    score_scope,
    style_of,
)
from raven_reports.store.declaration import Arm, Benchmark
from raven_reports.store.rows import Evaluation
from raven_reports.tables.cells import (
    ScoreRow,
    arm_rows,
    bold_note,
    over_seeds,
    quoted_number,
    score_cells,
)
from raven_reports.tables.left_out import left_out_notes
from raven_reports.tables.quoted import Quotes

_AVERAGE = "Average"
_QUOTED = "Quoted, at the paper's scale and on its data"
# Solvers of our own design that take a published model's row, with that model.
_STAND_INS = {"triple-cfn-like": "Triple-CFN"}


@dataclass(frozen=True)
class Form:
    """Describes the layout of one published table."""

    table: str  # as published.csv calls it
    citation: str
    subject: str
    paired: bool = True  # the datasets share a cell, or else each has columns of its own

    @cached_property
    def quotes(self) -> list[Quote]:
        return [each for each in quotes() if each.table == self.table]

    @property
    def columns(self) -> list[str]:
        return _unique(each.column for each in self.quotes)


FORMS = {
    "johnny-1": Form("Table I", f"Table I of {JOHNNY}", "by layout"),
    "johnny-2": Form("Table II", f"Table II of {JOHNNY}", "with and without Spin layers"),
    "johnny-3": Form("Table III", f"Table III of {JOHNNY}", "in the neutral regime"),
    "johnny-4": Form("Table IV", f"Table IV of {JOHNNY}", "by regime"),
    "johnny-5": Form("Table V", f"Table V of {JOHNNY}", "by regime, with rule labels"),
    "alans-layouts": Form("in-distribution", ALANS, "by layout"),
    "alans-generalization": Form("generalisation", ALANS, "on rules unseen in training", False),
}
MEASURE_FORMS = {
    "perception": Form("perception", ALANS, "of the attributes that are seen in each object"),
    "reasoning": Form("reasoning", ALANS, "of the rule that is induced for each attribute"),
}


def _unique(names: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(names))


class _FormScores:
    """Finds our scores for a form's datasets and columns."""

    def __init__(self, experiment: Experiment, form: Form) -> None:
        self.experiment = experiment
        self.columns = form.columns
        self.places: dict[tuple[str, str], tuple[Benchmark, str]] = {}
        self.asked = experiment.report.form_datasets
        # Where several fit one place, the author's choice comes first, and generated problems last.
        for each in sorted(
            experiment.benchmarks,
            key=lambda x: (x.name not in self.asked, x.test.startswith(GENERATED)),
        ):
            if each.name in self.asked or not each.is_transfer:  # the papers hold no transfer
                for layout, heading in each.layouts.items():
                    column = each.generalization.title() if each.generalization else heading
                    if column in self.columns:
                        self.places.setdefault((style_of(each.test), column), (each, layout))
        sides = [side for side, _ in self.places]
        # Too much of PGM's generator is unknown for its scores to stand beside those on ours.
        self.is_pgm_style = all(style_of(each.test) == PGM_STYLE for each in experiment.benchmarks)
        self.quotes = [] if self.is_pgm_style else form.quotes
        self.sides = _unique([*(each.dataset for each in self.quotes), *sides]) or [PGM_STYLE]

    def score(self, arm: Arm, side: str, column: str, measure: Measure = accuracy) -> Score | None:
        """Return one cell's score, or None if the study declares nothing for it.

        An average needs all of the form's columns.
        """
        if column == _AVERAGE:
            scores = [
                self.score(arm, side, each, measure) for each in self.columns if each != column
            ]
            return None if None in scores else average([each for each in scores if each])
        if (side, column) not in self.places:
            return None
        benchmark, layout = self.places[side, column]
        group = self.experiment.group(arm, benchmark)
        is_shown = self._fills(group) and not group.is_empty(layout)
        return group.score(layout, measure) if is_shown else None

    def _fills(self, group: Group) -> bool:
        """Leave out an arm that trains on data of its own, which its row would not show."""
        return group.train == group.benchmark.train

    def quoted(self, quotes: Quotes, name: str, side: str, column: str) -> Number:
        """Return the number that the study's author quotes for one cell."""
        places = [self.places.get((side, x)) for x in self.columns if x != _AVERAGE]
        number = Number()
        if column != _AVERAGE and (side, column) in self.places:
            number = quotes.number(name, *self.places[side, column])
        elif column == _AVERAGE and len(found := {x and x[0] for x in places}) == 1:
            number = quotes.number(name, benchmark) if (benchmark := found.pop()) else number
        return replace(number, side=side)

    def groups(self, arms: Iterable[Arm]) -> list[Group]:
        """Return the groups that fill these arms' rows."""
        benchmarks = dict.fromkeys(each for each, _ in self.places.values())
        groups = (self.experiment.group(arm, each) for arm in arms for each in benchmarks)
        return [group for group in groups if self._fills(group)]

    def title(self, groups: list[Group]) -> str:
        generated = [each.benchmark.test.startswith(GENERATED) for each in groups]
        facts = [scale_name(self.experiment, groups).partition(" (")[0]]
        if trained := [each.train for each in groups if each.is_transfer]:
            facts.append(
                f"{'' if len(trained) == len(groups) else 'partly '}trained on {data_name(trained)}"
            )
        if any(generated):
            verb = "scored " if trained else ""
            kind = PGM_STYLE if self.is_pgm_style else GENERATED
            facts.append(f"{'' if all(generated) else 'partly '}{verb}on {kind} problems")
        return ", ".join(facts)


def undeclared_columns(experiment: Experiment, form: Form) -> list[str]:
    """Return the form's columns for which the study declares no data."""
    declared = {column for _, column in _FormScores(experiment, form).places}
    return [each for each in form.columns if each not in (*declared, _AVERAGE)]


def misprinted_averages(form: Form) -> dict[Quote, float]:
    """Map each printed average that rounding cannot reconcile with its cells to their mean."""
    found = {}
    for quote in (each for each in form.quotes if each.column == _AVERAGE):
        cells = [
            float(each.value)
            for each in form.quotes
            if (each.model, each.dataset) == (quote.model, quote.dataset) and each is not quote
        ]
        if cells and round(abs(statistics.fmean(cells) - float(quote.value)), 6) > 0.1:
            found[quote] = statistics.fmean(cells)
    return found


def form_table(experiment: Experiment, form: Form) -> Table:
    """Tabulate our test accuracy in a paper's form, above the rows that the paper prints."""
    ours = _FormScores(experiment, form)
    sides, columns = ours.sides, ours.columns
    cells = (
        [(sides, column) for column in columns]
        if form.paired
        else [([side], column) for side in sides for column in columns]
    )

    def scores(arm: Arm) -> ScoreRow:
        return [{side: ours.score(arm, side, column) for side in its} for its, column in cells]

    printed = {(each.model, each.dataset, each.column): each for each in form.quotes}
    misprinted = misprinted_averages(form) if ours.quotes else {}

    def quoted_cell(model: str, its_sides: list[str], column: str) -> Cell:
        found = {side: printed.get((model, side, column)) for side in its_sides}
        return Cell(
            *(
                quoted_number(each, side, "‡" if each in misprinted else "")
                for side, each in found.items()
            )
        )

    models = _unique(each.model for each in ours.quotes)
    quoted = [
        [marked(model, LABELS.get(model, ())), *(quoted_cell(model, *each) for each in cells), ""]
        for model in models
    ]
    groups = ours.groups(experiment.arms)
    quotes = Quotes(experiment)
    quoted += quotes.rows(
        lambda name: [
            *(Cell(*(ours.quoted(quotes, name, x, column) for x in its)) for its, column in cells),
            "",
        ]
    )
    own = arm_rows(experiment, scores, _decimals(experiment))
    rows, blocks = stacked([(f"Our runs {ours.title(groups)}", own), (_QUOTED, quoted)])
    pairing = f"Cells give {' / '.join(sides)}." if form.paired and len(sides) > 1 else ""
    labels = experiment.labels().union(*(LABELS.get(model, ()) for model in models))
    source = f"Quoted from {form.citation}."
    if ours.is_pgm_style:
        source = f"In the form of {form.citation}, whose scores on PGM are not comparable."
    notes = [source, *left_out_notes(experiment, groups)]
    notes += [*bold_note(experiment), *_stand_in_notes(experiment), *labels_note(labels)]
    notes += [f"‡ As printed; the cells average {mean:.2f}." for mean in misprinted.values()]
    averaging = "Our averages are computed from the cells, and need them all."
    table = Table(
        caption=Caption(f"Test accuracy (%) {form.subject},", _ours(experiment, groups), pairing),
        header=["Model", *(column for _, column in cells), "n"],
        spans=() if form.paired else ["", *(its[0] for its, _ in cells), ""],
        rows=rows,
        blocks=blocks,
        notes=[*notes, *quotes.notes()],
        remarks=[averaging] if _AVERAGE in columns else [],
    )
    return over_seeds(table)


def _ours(experiment: Experiment, groups: list[Group]) -> str:
    return f"with our runs {score_scope(experiment, groups)}"


def _decimals(experiment: Experiment) -> int:
    """Follow the papers, which print one decimal, unless the author asks otherwise."""
    return 1 if experiment.report.decimals is None else experiment.report.decimals


def _stand_in_notes(experiment: Experiment) -> list[str]:
    return [
        f"{listed(names)}: our own guess at {model}, and not its authors' model."
        for solver, model in _STAND_INS.items()
        if (
            names := [
                plain_name(experiment, arm) for arm in experiment.arms if arm.solver == solver
            ]
        )
    ]


def _measure(name: str) -> Measure:
    def measure(rows: list[Evaluation]) -> float | None:
        found = [(row.measures or {}).get(name) for row in rows]
        values = [value for value in found if value is not None]
        return statistics.fmean(values, [row.n for row in rows]) if None not in found else None

    return measure


def measures_table(experiment: Experiment, form: Form) -> Table | None:
    """Tabulate ALANS's perception or reasoning accuracy, for the arms that report it."""
    ours = _FormScores(experiment, form)
    attributes = _unique(each.metric.partition("_")[0] for each in form.quotes)
    splits = [each for each in ours.columns if each != _AVERAGE]

    def score(arm: Arm, side: str, split: str, attribute: str) -> Score | None:
        """Return None for what is not measured, so that it does not count as a missing seed."""
        if split == _AVERAGE:  # as on the poster, over the splits that have the attribute
            plain = [ours.score(arm, side, each) for each in splits]
            found = [x for each in splits if (x := score(arm, side, each, attribute))]
            return average(found) if found and all(each and each.n for each in plain) else None
        measured = ours.score(arm, side, split, _measure(f"{form.table}/{attribute}"))
        return measured if measured and measured.n else None

    blocks: list[tuple[str, list[list[str]]]] = []
    groups: list[Group] = []
    labels = set(LABELS["ALANS"])
    for arm in experiment.arms:
        scores = {
            split: [
                {side: score(arm, side, split, each) for side in ours.sides} for each in attributes
            ]
            for split in ours.columns
        }
        if any(any(cell.values()) for row in scores.values() for cell in row):
            rows = [
                [split, *score_cells(row, (), _decimals(experiment))]
                for split, row in scores.items()
            ]
            own = ours.groups([arm])
            blocks.append((f"{arm_name(experiment, arm)}, our runs {ours.title(own)}", rows))
            groups += own
            labels |= experiment.labels(arm)
    if not blocks:
        return None
    printed = {(x.column, x.dataset, x.metric.partition("_")[0]): x for x in form.quotes}
    quoted = [
        [
            split,
            *(
                Cell(
                    *(quoted_number(printed.get((split, side, each)), side) for side in ours.sides)
                )
                for each in attributes
            ),
            "",
        ]
        for split in ours.columns
    ]
    rows, headings = stacked(
        [*blocks, ("ALANS†, quoted, at the poster's scale and on its data", quoted)]
    )
    table = Table(
        caption=Caption(
            f"{form.table.title()}: test accuracy (%) {form.subject},",
            _ours(experiment, groups),
            f"Cells give {' / '.join(ours.sides)}.",
        ),
        header=["Split", *map(str.title, attributes), "n"],
        rows=rows,
        blocks=headings,
        notes=[
            f"Quoted from {form.citation}.",
            *_measures_notes(experiment, groups),
            *labels_note(labels),
        ],
    )
    return over_seeds(table)


def _measures_notes(experiment: Experiment, groups: list[Group]) -> list[str]:
    """Say which problems the measures leave out.

    A solver's own measures are not stored by problem, so they cannot be counted again.
    """
    rows = (row for group in groups for place in group.trial_for for row in group.scoring(*place))
    if not any(isinstance(row, Recounted) for row in rows):
        return left_out_notes(experiment, groups)
    return [
        "Unlike the other tables, this one leaves out only the problems that a run itself trained "
        "on. So its arms are scored on different problems, and cannot be compared."
    ]
