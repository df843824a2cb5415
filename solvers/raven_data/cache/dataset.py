"""Describe prepared data, whose records are mapped from a file or made on demand."""

from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from raven_data.cache.checksums import checksum_of, stamp_of
from raven_data.cache.holds import Hold
from raven_data.cache.on_demand import OnDemandScenes
from raven_data.families.family import layout_in
from raven_data.families.layouts import LAYOUTS, Layout
from raven_data.families.sources import GeneratedSource
from raven_data.problem import FULL_SIZE, SPLITS, DataError, Split
from raven_data.records import Label, Records
from raven_data.scene_records import SceneRecords

Mask = NDArray[np.bool_]

DAMAGED_IN_USE = "was damaged while in use"


@dataclass(frozen=True, kw_only=True)
class _Part:
    """Describes one split of one layout."""

    layout: str
    split: Split
    count: int
    size: int
    trained_on_bits: bytes = b""  # a bit for each problem; empty if all would be 0
    family: str | None = None  # by default, the one that the layout's name suggests
    size_in_files: int = FULL_SIZE  # is less if the files were resized before we read them

    @property
    def geometry(self) -> Layout:
        """Return the layout as this part's family has it, which may be with a mesh."""
        return layout_in(self.family, self.layout)

    @property
    def trained_on(self) -> Mask:
        """Return a mask of the problems that scores leave out, since training saw their context."""
        bits = self.trained_on_bits.ljust(self.count // 8 + 1, b"\0")
        return np.unpackbits(np.frombuffer(bits, np.uint8), count=self.count).astype(np.bool_)

    @property
    def n_trained_on(self) -> int:
        return int.from_bytes(self.trained_on_bits).bit_count()


@dataclass(frozen=True, kw_only=True)
class StoredPart(_Part):
    """Describes pixels or scenes in a file, which holds nothing of any other split."""

    labels: tuple[Label, ...]  # the labels that all its problems have
    path: Path
    checksum: str
    stamp: str = field(compare=False, repr=False)  # of the file when it last matched its checksum
    hold: Hold | None = field(default=None, compare=False, repr=False)

    def open(self) -> Records | SceneRecords:
        """Check the file, and map its records into memory."""
        self.check()
        held = np.asarray(np.load(self.path, mmap_mode="r"))
        has_pixels = "panels" in (held.dtype.names or ())
        return held if has_pixels else SceneRecords(held, LAYOUTS[self.layout], self.size)

    def check(self) -> None:
        """Raise DataError if the file is damaged.

        It is read through only if something has written to it since it was last checked.
        """
        with suppress(FileNotFoundError):
            if stamp_of(self.path) == self.stamp or checksum_of(self.path) == self.checksum:
                return
        raise DataError(f"{self.path} {DAMAGED_IN_USE}; repeating the command prepares it again")


@dataclass(frozen=True, kw_only=True)
class OnDemandPart(_Part):
    """Describes generated problems that are too many to make in advance.

    They are the same as if they were stored.
    """

    source: GeneratedSource

    @property
    def labels(self) -> tuple[Label, ...]:
        return self.source.labels

    def open(self) -> SceneRecords:
        return SceneRecords(OnDemandScenes(self.source), LAYOUTS[self.layout], self.size)


Part = StoredPart | OnDemandPart


@dataclass(frozen=True)
class Dataset:
    """Refers to prepared data, and is small enough to send to another process."""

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
    def size_in_files(self) -> int:
        return min(part.size_in_files for part in self.parts)

    @property
    def n_training_problems(self) -> int:
        return sum(part.count for part in self.parts if part.split == "train")

    @property
    def stored_parts(self) -> tuple[StoredPart, ...]:
        return tuple(part for part in self.parts if isinstance(part, StoredPart))

    def split(self, split: Split) -> tuple[Part, ...]:
        """Return the parts of one split. Raise DataError if there are none."""
        parts = tuple(part for part in self.parts if part.split == split)
        if not parts:
            raise DataError(f"{self.name} offers no {split} problems")
        return parts

    def n_left_out(self, split: Split) -> int:
        """Count the split's problems that repeat a training context."""
        return sum(part.n_trained_on for part in self.parts if part.split == split)

    def unmarked(self) -> "Dataset":
        """Return the dataset with no problem marked as trained on."""
        return replace(self, parts=tuple(replace(x, trained_on_bits=b"") for x in self.parts))

    def without_test(self) -> "Dataset":
        return replace(self, parts=self.split("train") + self.split("val"))

    def __str__(self) -> str:
        counts = (
            f"{sum(part.count for part in self.parts if part.split == split):,} {split}"
            for split in SPLITS
        )
        layouts = ", ".join(LAYOUTS[name].column for name in self.layouts)
        text = f"{self.name}, {layouts}: {', '.join(counts)}, at {self.size} px"
        if self.size_in_files < FULL_SIZE:
            text += f" from files of {self.size_in_files} px"
        if repeats := [f"{n:,} {split}" for split in SPLITS if (n := self.n_left_out(split))]:
            text += f"; {' and '.join(repeats)} repeat a training context, and are left out"
        return text
