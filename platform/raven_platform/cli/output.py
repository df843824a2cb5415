"""Print to the terminal. Nothing is read as markup, so users' text stays text."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from rich import box
from rich.console import Console
from rich.progress import track
from rich.table import Table as RichTable

from raven_data.problem import DataError
from raven_platform.errors import MAX_MESSAGE, InputError, WorkError, shortened
from raven_reports.formats import Table
from raven_reports.store.folder import StorageError

Item = TypeVar("Item")

console = Console(markup=False, highlight=False, emoji=False)
errors = Console(markup=False, highlight=False, emoji=False, stderr=True, soft_wrap=True)
if not console.is_terminal:
    console.width = 200  # a log or a pipe has no edge to fold at


@contextmanager
def exit_statuses() -> Iterator[None]:
    try:
        yield
    except (InputError, DataError, StorageError) as error:
        errors.print(f"Error: {_message(error)}")
        sys.exit(2)
    except (WorkError, OSError) as error:
        errors.print(f"Failed: {_message(error)}")
        sys.exit(1)


def _message(error: Exception) -> str:
    """Shorten each line apart, since a message may list many files and must name them all."""
    return "\n".join(shortened(line, MAX_MESSAGE) for line in str(error).split("\n"))


def say(text: str = "") -> None:
    console.print(text, soft_wrap=True)


def say_facts(facts: dict[str, object]) -> None:
    for label, value in facts.items():
        say(f"{label:<8} {value}")


def drawn(table: Table) -> RichTable:
    drawing = RichTable(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, heading in enumerate(table.header):
        justify = "left" if column < table.n_text_columns else "right"
        drawing.add_column(heading, justify=justify, overflow="fold")  # type: ignore[arg-type]
    for index, row in enumerate(table.rows):
        drawing.add_row(*row, style="bold" if index == table.bold_row else None)
    return drawing


def say_table(table: Table) -> None:
    say()
    console.print(table.caption)
    console.print(drawn(table))


def with_progress_bar(items: Iterable[Item], description: str, total: int) -> Iterable[Item]:
    return track(items, description, total, console=errors)


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    if minutes > 72 * 60:
        return f"{minutes / 60 / 24:,.0f} days"
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"
