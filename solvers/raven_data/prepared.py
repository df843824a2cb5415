"""Prepared data: the records of each layout and split, mapped from a file or drawn on demand."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from raven_data.layouts import LAYOUTS
from raven_data.problem import SPLITS, DataError, Split
from raven_data.records import Label, Records, fill, record_type
from raven_data.sources import GeneratedSource

Reader = Callable[[Sequence[int]], Records]


@dataclass(frozen=True, kw_only=True)
class StoredPart:
    """One split of one layout. The file holds nothing of any other split."""

    layout: str
    split: Split
    count: int
    labels: tuple[Label, ...]  # those that all its problems have
    path: Path

    def open(self) -> Reader:
        """A function from rows to a copy of their records."""
        records: Records = np.load(self.path, mmap_mode="r")
        # As plain bytes, a record is copied at once and not field by field.
        raw = np.asarray(records).view(np.uint8).reshape(len(records), -1)
        return lambda rows: raw[list(rows)].view(records.dtype)[:, 0]


@dataclass(frozen=True, kw_only=True)
class DrawnPart:
    """Generated problems too many to store. They are the same as if they were."""

    layout: str
    split: Split
    count: int
    labels: tuple[Label, ...] = ("objects", "rules")
    source: GeneratedSource
    size: int

    def open(self) -> Reader:
        return partial(drawn_records, self.source, self.size)


Part = StoredPart | DrawnPart


def drawn_records(source: GeneratedSource, size: int, rows: Sequence[int]) -> Records:
    layout = LAYOUTS[source.layout]
    records = np.zeros(len(rows), record_type(layout, size))
    for record, row in zip(records, rows, strict=True):
        fill(record, source.number(row), source.read(row, size), layout)
    return records


@dataclass(frozen=True)
class Dataset:
    """A small handle on prepared data, fit to send to another process."""

    name: str  # variant@fingerprint; the same wherever the files lie and whatever `size` is
    size: int
    parts: tuple[Part, ...]

    @property
    def fingerprint(self) -> str:
        return self.name.rpartition("@")[2]

    @property
    def layouts(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(part.layout for part in self.parts))

    @property
    def stored_parts(self) -> tuple[StoredPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, StoredPart))

    def split(self, split: Split) -> tuple[Part, ...]:
        parts = tuple(part for part in self.parts if part.split == split)
        if not parts:
            raise DataError(f"{self.name} offers no {split} problems")
        return parts

    def without_test(self) -> "Dataset":
        return Dataset(self.name, self.size, self.split("train") + self.split("val"))

    def __str__(self) -> str:
        counts = (
            f"{sum(part.count for part in self.parts if part.split == split):,} {split}"
            for split in SPLITS
        )
        layouts = ", ".join(LAYOUTS[name].column for name in self.layouts)
        return f"{self.name}, {layouts}: {', '.join(counts)}, at {self.size} px"
