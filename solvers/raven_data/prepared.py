"""Prepared data: the records of each layout and split, mapped from a file or drawn on demand."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from raven_data.layouts import LAYOUTS
from raven_data.problem import SPLITS, DataError, Split
from raven_data.records import Label, Records, fill, record_type
from raven_data.sources import GeneratedSource


@dataclass(frozen=True, kw_only=True)
class StoredPart:
    """One split of one layout. The file holds nothing of any other split."""

    layout: str
    split: Split
    count: int
    labels: tuple[Label, ...]  # those that all its problems have
    path: Path

    def open(self) -> Records:
        return np.asarray(np.load(self.path, mmap_mode="r"))


@dataclass(frozen=True)
class DrawnRecords:
    """Indexed like an array of records, by a row or a slice."""

    source: GeneratedSource
    size: int

    def __getitem__(self, rows: int | slice) -> Any:
        if not isinstance(rows, slice):
            return self[rows : rows + 1][0]
        source, layout = self.source.cut(range(len(self.source))[rows]), LAYOUTS[self.source.layout]
        records = np.zeros(len(source), record_type(layout, self.size))
        for row, record in enumerate(records):
            fill(record, source.number(row), source.read(row, self.size), layout)
        return records


@dataclass(frozen=True, kw_only=True)
class DrawnPart:
    """Generated problems too many to store. They are the same as if they were."""

    layout: str
    split: Split
    count: int
    labels: tuple[Label, ...] = ("objects", "rules")
    source: GeneratedSource
    size: int

    def open(self) -> DrawnRecords:
        return DrawnRecords(self.source, self.size)


Part = StoredPart | DrawnPart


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
