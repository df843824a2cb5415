"""Describe a table independently of the format in which it is written."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

NO_NUMBER = "\N{EN DASH}"  # beside another, in a paired cell


@dataclass(frozen=True, kw_only=True)
class Number:
    """Holds a printed number, and says where it comes from."""

    text: str = ""
    spread: str = ""  # such as "± 0.3"
    bold: bool = False
    side: str = ""  # which half of a paired cell
    value: float | None = None
    sd: float | None = None
    n: int | None = None
    figures: tuple[tuple[str, float], ...] = ()  # what else the text says, by name, for CSV
    runs: Sequence[str] = ()
    source: str = ""  # of a quoted number
    cite: str = ""  # the BibTeX key that follows a quoted row's name


class Cell(str):
    """Keeps a cell's numbers with its text. It is a string, so a terminal can print it as it is."""

    numbers: tuple[Number, ...]

    def __new__(cls, *numbers: Number) -> "Cell":
        if not any(each.text for each in numbers):
            numbers = ()
        numbers = tuple(replace(each, text=each.text or NO_NUMBER) for each in numbers)
        cell = super().__new__(cls, " / ".join(f"{x.text} {x.spread}".strip() for x in numbers))
        cell.numbers = numbers
        return cell


class Caption(str):
    """Keeps a caption's parts with its text, so that a page which names the data can leave it out.

    The subject and the data make the first sentence, and the others follow it.
    """

    subject: str
    data: str
    sentences: tuple[str, ...]

    def __new__(cls, subject: str, data: str, *sentences: str) -> "Caption":
        first = f"{subject} {data}".rstrip(", ") + "."
        caption = super().__new__(cls, " ".join(filter(None, [first, *sentences])))
        caption.subject, caption.data, caption.sentences = subject, data, sentences
        return caption


def spreads_of(numbers: Sequence[Number]) -> str:
    """Join a cell's spreads compactly."""
    if not any(each.spread for each in numbers):
        return ""
    is_remark = all(each.spread.startswith("(") for each in numbers if each.spread)
    spreads = [each.spread or NO_NUMBER for each in numbers if each.spread or not is_remark]
    return "/".join(spreads).replace("± ", "±")


def numbers_of(cell: str) -> tuple[Number, ...]:
    return cell.numbers if isinstance(cell, Cell) else (Number(text=cell),)


@dataclass(frozen=True, kw_only=True)
class Table:
    """Holds a table's caption, headings, rows and notes.

    CSV has every column. A page has fewer, and a paper fewer still, unless the study asks for them.
    """

    caption: str
    header: list[str]
    rows: list[list[str]]
    n_text_columns: int = 1  # aligned left; the rest hold numbers
    bold_row: int | None = None
    spans: Sequence[str] = ()  # a heading above each column's own; neighbours share theirs
    blocks: dict[int, str] = field(default_factory=dict)  # a heading before the row of that index
    notes: Sequence[str] = ()
    column_notes: Mapping[str, str] = field(default_factory=dict)  # each goes with its heading
    remarks: Sequence[str] = ()  # explain more than a paper has room for
    csv_only: Collection[str] = ()  # headings
    page_only: Collection[str] = ()
    seeds: str = ""  # how many are behind each cell, such as "5"

    @property
    def full_header(self) -> list[str]:
        spans = self.spans or [""] * len(self.header)
        return [f"{above} {own}".strip() for above, own in zip(spans, self.header, strict=True)]

    def span_runs(self) -> list[tuple[str, int]]:
        """Return each heading above the columns, and how many of them it spans."""
        return [(span, len(list(run))) for span, run in groupby(self.spans)]

    def rows_with_blocks(self) -> Iterator[tuple[str, list[str]]]:
        block = ""
        for index, row in enumerate(self.rows):
            block = self.blocks.get(index, block)
            yield block, row

    def styled_rows(self) -> list[list[tuple[Number, ...]]]:
        rows = [[numbers_of(cell) for cell in row] for row in self.rows]
        if self.bold_row is not None:
            rows[self.bold_row] = [
                tuple(replace(each, bold=True) for each in cell) for cell in rows[self.bold_row]
            ]
        return rows

    def without(self, *unwanted: str) -> "Table":
        """Return a copy that lacks the columns with these headings."""
        return self.only([at for at, name in enumerate(self.header) if name not in unwanted])

    def only(self, kept: Sequence[int]) -> "Table":
        """Return a copy with the columns at these places, in this order."""
        return replace(
            self,
            header=[self.header[index] for index in kept],
            spans=self.spans and [self.spans[index] for index in kept],
            rows=[[row[index] for index in kept] for row in self.rows],
            n_text_columns=sum(index < self.n_text_columns for index in kept),
        )


def stacked(
    blocks: Sequence[tuple[str, list[list[str]]]],
) -> tuple[list[list[str]], dict[int, str]]:
    """Make a table's `rows` and `blocks` from headed lists of rows. Empty headings are left out."""
    rows: list[list[str]] = []
    headings = {}
    for title, block in blocks:
        if title and block:
            headings[len(rows)] = title
        rows += block
    return rows, headings
