"""Tabulate the scores of one run, for a terminal."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import compress

from raven_reports.formats.table import Table
from raven_reports.report.captions import percent
from raven_reports.store.rows import Evaluation, Run


def score_tables(
    run: Run, rows: Sequence[Evaluation], headings: Mapping[str, str], *, with_total: bool = False
) -> Iterator[str | Table]:
    """Yield the accuracy by split and layout, notes on it, and the solver's own measures.

    `headings` names the layouts.
    """
    places = [[row.split, headings[row.layout]] for row in rows]
    counts = {"Problems": [row.n for row in rows]}
    if any(row.left_out for row in rows):
        counts["Left out"] = [row.left_out or 0 for row in rows]
    rights = {"Accuracy (%)": [row.correct for row in rows]}
    if all(row.composed is not None for row in rows):
        rights["By composed panel (%)"] = [row.composed or 0 for row in rows]
    if with_total and len(rows) > 1:
        held_out = [(row.dataset, row.split) != (run.dataset, "train") for row in rows]
        places.append(["all" if all(held_out) else "val and test", ""])
        for column in (*counts.values(), *rights.values()):
            column.append(sum(compress(column, held_out)))
    lines = [
        [
            *place,
            *(str(column[at]) for column in counts.values()),
            *(percent(column[at] / n) if n else "" for column in rights.values()),
        ]
        for at, (place, n) in enumerate(zip(places, counts["Problems"], strict=True))
    ]
    yield Table(
        caption=f"The weights of step {run.best_step}, the last stage's best on validation:",
        header=["Split", "Layout", *counts, *rights],
        rows=lines,
        n_text_columns=2,
    )
    if "Left out" in counts:
        yield "The problems that are left out have a context that the run trained on."
    found = {f"{headings[row.layout]} {row.split}": row.measures for row in rows if row.measures}
    if names := sorted({name for own in found.values() for name in own}):
        lines = [
            [name, *(f"{own[name]:.6g}" if name in own else "" for own in found.values())]
            for name in names
        ]
        yield Table(caption="The solver's own measures:", header=["", *found], rows=lines)
