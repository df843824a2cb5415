"""Prepared data: one memory-mapped array of records per layout and split."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from raven_data.problem import N_PANELS, RULE_MATRIX_SHAPE, SPLITS, DataError, Split


def record_type(size: int) -> np.dtype:
    return np.dtype(
        [
            ("number", "<i8"),
            ("target", "<i8"),
            ("rule_matrix", "u1", RULE_MATRIX_SHAPE),
            ("panels", "u1", (N_PANELS, size, size)),
        ]
    )


@dataclass(frozen=True)
class Part:
    """One split of one layout. The file holds nothing of any other split."""

    layout: str
    split: Split
    count: int
    path: Path

    def open(self) -> NDArray[np.void]:
        records: NDArray[np.void] = np.load(self.path, mmap_mode="r")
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

    def split(self, split: Split) -> tuple[Part, ...]:
        parts = tuple(part for part in self.parts if part.split == split)
        if not parts:
            raise DataError(f"{self.name} offers no {split} problems (RAVEN_<k>_{split}.npz)")
        return parts

    def without_test(self) -> "Dataset":
        return Dataset(self.name, self.size, self.split("train") + self.split("val"))

    def __str__(self) -> str:
        counts = (
            f"{sum(part.count for part in self.parts if part.split == split):,} {split}"
            for split in SPLITS
        )
        return f"{self.name}, {', '.join(self.layouts)}: {', '.join(counts)}, at {self.size} px"
