"""Write tables as Markdown."""

import re

from raven_reports.formats.table import Number, Table


def markdown_text(text: str) -> str:
    # An underscore within a word is plain in Markdown, and reads better unescaped.
    return re.sub(r"[\\`*\[\]<>|&$~#]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _number(number: Number) -> str:
    text = markdown_text(number.text)
    return f"{f'**{text}**' if number.bold and text else text} {number.spread}".strip()


def to_markdown(table: Table) -> str:
    width = len(table.header)
    rows = [
        [markdown_text(each) for each in table.full_header],
        [":--" if column < table.n_text_columns else "--:" for column in range(width)],
    ]
    for index, row in enumerate(table.styled_rows()):
        if index in table.blocks:
            rows.append([f"*{markdown_text(table.blocks[index])}*", *[""] * (width - 1)])
        rows.append([" / ".join(map(_number, cell)) for cell in row])
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    notes = [markdown_text(" ".join(table.notes))] if table.notes else []
    return "\n\n".join([markdown_text(table.caption), lines, *notes]) + "\n"
