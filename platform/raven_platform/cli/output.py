"""Print to the terminal. Nothing is read as markup, so users' text stays text."""

import codecs
import io
import re
import sys
import unicodedata
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import groupby

import typer
from rich import box
from rich.console import Console
from rich.table import Table as RichTable

from raven_data.families.layouts import LAYOUTS
from raven_platform.errors import MAX_MESSAGE, InputError, WorkError, shortened, translated_errors
from raven_platform.events import Event, Notice
from raven_reports.formats import Table

HEADINGS = {name: layout.column for name, layout in LAYOUTS.items()}
# Stored text may be someone else's, and must not steer the terminal.
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_IN_ASCII = {
    "±": "+/-",
    "ℓ": "l",
    "†": "+",
    "…": "...",
    "→": "->",
    "≤": "<=",
    "≥": ">=",
    "\N{MULTIPLICATION SIGN}": "x",
    "\N{MINUS SIGN}": "-",
    "\N{EN DASH}": "-",
}

console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)
if not console.is_terminal:
    console.width = 200  # a log or a pipe has no edge to fold at


def spell_out_missing_characters() -> None:
    """Print `tau` for τ, and the like, where the output's encoding has no such character."""
    codecs.register_error(__name__, _spelled_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors=__name__)


def _spelled_out(error: UnicodeError) -> tuple[str, int]:
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    name = unicodedata.name(character, "").replace("LAMDA", "LAMBDA")
    if greek := re.fullmatch(r"GREEK (SMALL|CAPITAL) LETTER (\w+)", name):
        return greek[2].lower() if greek[1] == "SMALL" else greek[2].title(), error.start + 1
    return _IN_ASCII.get(character) or ascii(character)[1:-1], error.start + 1


@contextmanager
def exit_statuses() -> Iterator[None]:
    """Turn bad input into exit status 2, and work that failed into 1."""
    try:
        with translated_errors():
            yield
    except InputError as error:
        errors.print(f"Error: {_message(error)}")
        sys.exit(2)
    except WorkError as error:
        errors.print(f"Failed: {_message(error)}")
        sys.exit(1)


def _message(error: Exception) -> str:
    """Shorten each line apart, since a message may list many files and must name them all."""
    return "\n".join(shortened(line, MAX_MESSAGE) for line in str(error).split("\n"))


def say(text: str = "") -> None:
    console.print(_printable(text), soft_wrap=True)


def _printable(text: str) -> str:
    return _CONTROLS.sub("", re.sub(r"\x1b\[[0-9;]*m", "", text))


def say_notice(event: Event) -> None:
    """Print a remark beside a command's own output."""
    errors.print(event.text if isinstance(event, Notice) else event)


def confirm(question: str) -> bool:
    """Ask at the terminal. Without one, nobody can answer, so that is bad input."""
    if not sys.stdin.isatty():
        raise InputError("there is no terminal to ask at, so nothing was done; add --yes")
    say()
    return typer.confirm(question)


def say_facts(facts: dict[str, object]) -> None:
    for label, value in facts.items():
        say(f"{label:<8} {value}")


def drawn(table: Table) -> RichTable:
    drawing = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, heading in enumerate(table.header):
        justify = "left" if column < table.n_text_columns else "right"
        drawing.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
    for index, row in enumerate(table.rows):
        drawing.add_row(*map(_printable, row), style="bold" if index == table.bold_row else None)
    return drawing


def say_table(table: Table) -> None:
    """Print a table block by block, since a heading within a column would widen it.

    A column with nothing in it is left out, and so is the note that explains it.
    """
    if table.caption:
        say()
        console.print(_printable(table.caption))
    for block, members in groupby(table.rows_with_blocks(), key=lambda each: each[0]):
        if block:
            say(f"\n{block}")
        console.print(drawn(_filled(replace(table, rows=[row for _, row in members]))))
    empty = set(table.header) - set(_filled(table).header)
    idle = {table.column_notes.get(heading) for heading in empty}
    if notes := [note for note in table.notes if note not in idle]:
        console.print(_printable(" ".join(notes)))


def _filled(table: Table) -> Table:
    kept = [at for at, column in enumerate(zip(*table.rows, strict=True)) if any(column)]
    return table.only(kept) if kept else table


def say_all(parts: Iterable[str | Table]) -> None:
    for part in parts:
        if isinstance(part, str):
            say(part)
        else:
            say_table(part)
