"""Where problems come from. A source holds one layout, and can say cheaply whether it changed."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from raven_data.files import ProblemFile, find_problems, read_problem, read_variant
from raven_data.generator import puzzle
from raven_data.layouts import LAYOUTS
from raven_data.problem import DataError, Problem, Split, resize

GENERATED = "generated"


class Source(Protocol):
    @property
    def layout(self) -> str: ...

    def stamp(self) -> object:
        """JSON-able, quick to compute, and different whenever the problems may be."""

    def variant(self) -> str: ...

    def index(self) -> list[tuple[int, Split]]:
        """Each problem's number and split."""

    def read(self, position: int, size: int) -> tuple[Problem, bytes]:
        """The resized problem at `position` of the index, and bytes that identify the original."""


@dataclass(frozen=True)
class FolderSource:
    layout: str
    files: list[ProblemFile]

    def stamp(self) -> object:
        stats = [(file.path, file.path.stat()) for file in self.files]
        listing = [(str(path), stat.st_size, stat.st_mtime_ns) for path, stat in stats]
        return listing, self.files[0].path.with_suffix(".xml").is_file()

    def variant(self) -> str:
        return read_variant(self.files[0].path)

    def index(self) -> list[tuple[int, Split]]:
        return [(file.number, file.split) for file in self.files]

    def read(self, position: int, size: int) -> tuple[Problem, bytes]:
        full = read_problem(self.files[position].path)
        panels = np.stack([resize(panel, size) for panel in full.panels])
        return Problem(panels, full.target, full.rule_matrix), full.panels.tobytes()


@dataclass(frozen=True)
class GeneratedSource:
    layout: str
    count: int
    seed: int

    def stamp(self) -> object:
        return puzzle.VERSION, self.layout, self.count, self.seed

    def variant(self) -> str:
        return GENERATED

    def index(self) -> list[tuple[int, Split]]:
        return [(number, puzzle.split_of(number)) for number in range(self.count)]

    def read(self, position: int, size: int) -> tuple[Problem, bytes]:
        made = puzzle.make_puzzle(LAYOUTS[self.layout], self.seed, position)
        return made.drawn(size), f"{puzzle.VERSION}/{self.seed}".encode()


def folder_sources(folder: Path, layouts: tuple[str, ...]) -> list[Source]:
    """The chosen layouts of a dataset on disk, or all that it has if none is chosen."""
    found = find_problems(folder)
    if missing := [name for name in layouts if name not in found]:
        raise DataError(f"{folder} has no {', '.join(missing)} problems; it has {', '.join(found)}")
    return [FolderSource(name, found[name]) for name in layouts or found]


def generated_sources(layouts: tuple[str, ...], count: int, seed: int) -> list[Source]:
    """The chosen layouts from our generator, or all that it makes if none is chosen."""
    if missing := [name for name in layouts if name not in puzzle.SUPPORTED_LAYOUTS]:
        raise DataError(
            f"the generator makes only {', '.join(puzzle.SUPPORTED_LAYOUTS)}; "
            f"for {', '.join(missing)}, give a dataset's folder"
        )
    return [GeneratedSource(name, count, seed) for name in layouts or puzzle.SUPPORTED_LAYOUTS]
