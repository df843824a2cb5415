"""Print one run's scores."""

import json
from collections.abc import Sequence
from itertools import compress

from raven_data.families.layouts import LAYOUTS
from raven_platform.cli.output import say, say_table
from raven_reports.formats import Table
from raven_reports.store.schema import Row
from raven_reports.tables import percent


def say_scores(
    run: Row, rows: list[Row], n_composed: Sequence[int] = (), *, with_total: bool = False
) -> None:
    say_table(_scores(run, rows, n_composed, with_total))
    if any(row["left_out"] for row in rows):
        say("The problems that are left out have a context that the run trained on.")
    _say_measures(rows)


def _scores(run: Row, rows: list[Row], n_composed: Sequence[int], with_total: bool) -> Table:
    places = [[row["split"], LAYOUTS[row["layout"]].column] for row in rows]
    counts = {"Problems": [row["n"] for row in rows]}
    if any(row["left_out"] for row in rows):
        counts["Left out"] = [row["left_out"] for row in rows]
    rights = {"Accuracy (%)": [row["correct"] for row in rows]}
    if n_composed:
        rights["By composed panel (%)"] = list(n_composed)
    if with_total:
        held_out = [(row["dataset"], row["split"]) != (run["dataset"], "train") for row in rows]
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
    return Table(
        caption=f"The weights of step {run['best_step']}, the last stage's best on validation:",
        header=["Split", "Layout", *counts, *rights],
        rows=lines,
        n_text_columns=2,
    )


def _say_measures(rows: list[Row]) -> None:
    found = [(row, own) for row in rows if (own := json.loads(row["measures"] or "{}"))]
    if names := sorted({name for _, own in found for name in own}):
        places = [f"{LAYOUTS[row['layout']].column} {row['split']}" for row, _ in found]
        lines = [
            [name, *(f"{own[name]:.6g}" if name in own else "" for _, own in found)]
            for name in names
        ]
        say_table(Table(caption="The solver's own measures:", header=["", *places], rows=lines))
