"""Write tables as CSV, and trace every cell to its runs."""

import csv
import io
import re
from collections.abc import Iterable, Mapping, Sequence

from raven_reports.formats.table import Cell, Table, numbers_of


def csv_text(text: str) -> str:
    """Put an apostrophe before text that starts like a formula, which a spreadsheet would run."""
    text = " ".join(text.split()).replace("\N{MINUS SIGN}", "-")
    is_number = re.fullmatch(r"[+-]?[\d.]+(e[+-]?\d+)?", text)
    return f"'{text}" if text.startswith(tuple("=+-@")) and not is_number else text


def _csv(rows: Iterable[Sequence[str]]) -> str:
    sink = io.StringIO()
    csv.writer(sink, lineterminator="\n").writerows(map(csv_text, row) for row in rows)
    return sink.getvalue()


def to_csv(table: Table) -> str:
    """Write a table with one unrounded number in each field, so that a cell may take several."""
    columns: list[list[str]] = []
    if table.blocks:
        columns.append(["Block", *(block for block, _ in table.rows_with_blocks())])
    for heading, *cells in zip(table.full_header, *table.rows, strict=True):
        fields = list(map(_fields, cells))
        for suffix in dict.fromkeys(key for each in fields for key in each) or [""]:
            columns.append([f"{heading} {suffix}", *(each.get(suffix, "") for each in fields)])
    return _csv(zip(*columns, strict=True))


def _fields(cell: str) -> dict[str, str]:
    """Return a cell's numbers by what follows the heading in their columns' names."""
    if not isinstance(cell, Cell) or any(each.cite for each in cell.numbers):
        return {"": cell} if cell else {}
    return {
        f"{number.side} {name}".strip(): f"{value:.10g}"
        for number in cell.numbers
        for name, value in [("", number.value), ("sd", number.sd), *number.figures]
        if value is not None
    }


def trace(tables: Mapping[str, Table]) -> str:
    """Return a CSV line, in full precision, for each number that comes from runs or a paper."""
    lines = ["table block row column side text value sd n runs source".split()]  # noqa: SIM905
    for name, table in tables.items():
        header = table.full_header
        for block, row in table.rows_with_blocks():
            label = ", ".join(filter(None, row[: table.n_text_columns]))
            for column, cell in zip(header, row, strict=True):
                for each in numbers_of(cell):
                    if each.runs or each.source:
                        figures = (
                            "" if x is None else f"{x:.10g}" for x in (each.value, each.sd, each.n)
                        )
                        place = [name, block, label, column, each.side]
                        lines.append(
                            [*place, each.text, *figures, " ".join(each.runs), each.source]
                        )
    return _csv(lines)
