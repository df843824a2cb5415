"""Arrange a table so that it fits a width in 7-point type.

The steps are a typesetter's: wrap the text, put the spreads under their means, and at last deal the
columns out to several parts. Widths are estimated for Computer Modern, which at that size is wider
than the other usual fonts.
"""

import math
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from raven_reports.formats.table import Number, Table, spreads_of

Line = list[Number]  # pieces of text that stand side by side

THIN = "\N{THIN SPACE}"
_COLUMN = 236  # points, in most papers that have two
_GAP = 5  # points between two columns, at the tightest
_BOLD = 1.15
_CITATION = " (Author et al., 2020)"  # as wide as one may be
# In points at a size of 7, rounded up. Other Latin letters and the digits take `_USUAL`.
_WIDTHS = {
    character: width
    for characters, width in {
        " .,:;!'[]il": 2.4,
        "()-fjtrsI_": 3.2,
        "cez†‡§": 3.6,
        "bdhknpquvxySJ": 4.5,
        "wABCDEFGHKLNOPQRTUVXYZ": 6.0,
        "m±+=<>&%#@Δ\N{MINUS SIGN}\N{MULTIPLICATION SIGN}": 6.7,
        "MW→\N{EM DASH}": 8.1,
    }.items()
    for character in characters
} | {"\N{EN DASH}": 4.0, THIN: 1.3}
_USUAL, _GREEK, _CODE_POINT = 4.0, 6.0, 35.0


def text_width(text: str) -> float:
    def width(character: str) -> float:
        if character in _WIDTHS:
            return _WIDTHS[character]
        return _USUAL if character < "\x80" else _GREEK if character < "\u0400" else _CODE_POINT

    return sum(map(width, text))


def wrapped(text: str, n_characters: int, may_cut_words: bool = False) -> list[str]:
    lines = textwrap.wrap(
        text, n_characters, break_long_words=may_cut_words, break_on_hyphens=False
    )
    return lines or [""]


@dataclass(frozen=True)
class Part:
    """Holds some or all of a table's columns, and says how their cells break into lines."""

    table: Table
    n_characters: int = 36  # in a line of text; a heading has half as many
    spreads: Literal["spaced", "tight", "below"] = "spaced"
    may_cut_words: bool = False

    @cached_property
    def headings(self) -> list[list[str]]:
        return [
            wrapped(heading, self.n_characters, True)
            if self.may_cut_words and len(heading) > self.n_characters
            else wrapped(heading, self.n_characters // 2)
            for heading in self.table.header
        ]

    @cached_property
    def rows(self) -> list[list[list[Line]]]:
        return [[self._lines(cell) for cell in row] for row in self.table.styled_rows()]

    @cached_property
    def width(self) -> float:
        columns = [
            max([*map(text_width, heading), *(_width(line) for cell in cells for line in cell)])
            for heading, *cells in zip(self.headings, *self.rows, strict=True)
        ]
        total, start = sum(columns) + _GAP * (len(columns) - 1), 0
        for span, count in self.table.span_runs():
            total += max(0, text_width(span) - sum(columns[start : start + count]))
            start += count
        return total

    def block_lines(self, title: str) -> list[str]:
        """Break a block's heading so that it does not widen the table."""
        n_characters = len(title) * max(self.width, 200) / (1.1 * text_width(title))
        return wrapped(title, max(1, int(n_characters)), may_cut_words=True)

    def _lines(self, numbers: tuple[Number, ...]) -> list[Line]:
        text = spreads_of(numbers)
        if len(numbers) == 1 and text and self.spreads != "below":
            text = f"{THIN}{text.replace('±', f'±{THIN}')}" if self.spreads == "spaced" else text
        spread = [Number(text=text)] if text else []
        if len(numbers) != 1:  # a pair's spreads always get a line of their own
            slash = Number(text="/")
            means = [x for each in numbers for x in (slash, each)][1:]
            return [means, spread] if spread else [means]
        (number,) = numbers
        is_text = number.value is None and not number.figures
        texts = wrapped(number.text, self.n_characters, self.may_cut_words) if is_text else []
        lines = [[Number(text=text, bold=number.bold)] for text in texts or [number.text]]
        if number.cite:
            lines[-1].append(Number(cite=number.cite))
        if spread and self.spreads == "below":
            return [*lines, spread]
        return [*lines[:-1], lines[-1] + spread]


def _width(line: Line) -> float:
    return sum(
        text_width(each.text) * (_BOLD if each.bold else 1)
        + (text_width(_CITATION) if each.cite else 0)
        for each in line
    )


def fitted(table: Table, width: float) -> list[Part]:
    """Return the plainest arrangement that is no wider than so many points."""
    for part in _on_one_line(table):  # wrapping a few names is worth it to keep to one column
        if part.width <= _COLUMN:
            return [part]
    for parts in _arrangements(table):
        if all(part.width <= width for part in parts):
            break
    return parts


def _arrangements(table: Table) -> Iterator[list[Part]]:
    n_others = len(table.header) - 1
    for n_parts in range(1, max(1, n_others) + 1):
        size = max(1, math.ceil(n_others / n_parts))
        tables = [
            table.only([0, *range(start, min(start + size, n_others + 1))])
            for start in range(1, max(1, n_others) + 1, size)
        ]
        yield from map(list, zip(*map(_on_one_line, tables), strict=True))
        for n_characters in (24, 16):
            yield [Part(each, n_characters, "below") for each in tables]
        if n_parts > 1 or table.n_text_columns > 1:
            yield [Part(each, 20, "below", may_cut_words=True) for each in tables]
    for n_characters in (12, 8, 6, 4):
        yield [Part(each, n_characters, "below", may_cut_words=True) for each in tables]


def _on_one_line(table: Table) -> list[Part]:
    """Return the arrangements that keep each spread beside its mean, widest first."""
    return [Part(table), Part(table, 24), Part(table, 24, "tight"), Part(table, 16, "tight")]
