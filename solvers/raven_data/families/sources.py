"""Read problems from a folder or from the generator. A source is one split of one layout."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from raven_data.cache.workers import ONE_WORKER, Track
from raven_data.families.directories import Directory, fetched
from raven_data.families.family import PGM, family_of
from raven_data.families.files import UNTOLD, FolderSource, with_only
from raven_data.families.folders import directory_at, find_problems
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS
from raven_data.generator.puzzle import DIGITS, Puzzle, Recipe, make_puzzle
from raven_data.generator.regimes import ALANS_LAYOUT, ALANS_SPLITS
from raven_data.pgm_style.puzzle import PgmStylePuzzle, PgmStyleRecipe, make_pgm_style_puzzle
from raven_data.problem import FULL_SIZE, DataError, Split
from raven_data.records import Label, Problem

AnyRecipe = Recipe | PgmStyleRecipe


@dataclass(frozen=True)
class GeneratedSource:
    """Generates the problems of one layout and split from a recipe."""

    layout: str
    split: Split
    recipe: AnyRecipe
    positions: range  # among all the problems that this split could ever have

    def __len__(self) -> int:
        return len(self.positions)

    def cut(self, positions: range) -> "GeneratedSource":
        """Return a source of only the problems at these positions."""
        return replace(self, positions=self.positions[positions.start : positions.stop])

    def number(self, position: int) -> int:
        """Return the problem's number, whose last digit gives its split."""
        tens, index = divmod(self.positions[position], len(DIGITS[self.split]))
        return 10 * tens + DIGITS[self.split][index]

    def position(self, number: int) -> int | None:
        """Return where the problem of that number is among these, or None if it is not."""
        tens, digit = divmod(number, 10)
        digits = DIGITS[self.split]
        place = tens * len(digits) + digit - digits.start
        return self.positions.index(place) if digit in digits and place in self.positions else None

    def puzzle(self, position: int) -> Puzzle | PgmStylePuzzle:
        if isinstance(self.recipe, PgmStyleRecipe):
            return make_pgm_style_puzzle(self.recipe, self.layout, self.number(position))
        return make_puzzle(self.recipe, LAYOUTS[self.layout], self.number(position))

    def read(self, position: int, size: int = FULL_SIZE) -> Problem:
        return self.puzzle(position).drawn(size)

    @property
    def labels(self) -> tuple[Label, ...]:
        """Return the labels that all these problems have."""
        return ("objects", "rules") if family_of(LAYOUTS[self.layout]).has_objects else ("rules",)

    @property
    def origin(self) -> str:
        """Return text that identifies the recipe, layout and split, whatever the count."""
        return f"{self.recipe.signature} {self.layout} {self.split}"

    def stamp(self) -> str:
        """Return a hash that identifies these problems."""
        return hashlib.sha256(f"{self.origin} {self.positions}".encode()).hexdigest()

    def variant(self) -> str:
        return self.recipe.variant


Source = FolderSource | GeneratedSource


def variant_of(variants: set[str]) -> str:
    """Join the variants into one name. Files without XML are taken to be like those with it."""
    return "+".join(sorted(variants - {UNTOLD})) or UNTOLD


def folder_sources(
    folder: Path | Directory,
    layouts: tuple[str, ...],
    *,
    lenient: bool = False,
    track: Track = ONE_WORKER.track,
) -> list[Source]:
    """Return sources for the chosen layouts of a dataset's files, or for all if none is chosen.

    If `lenient`, a chosen layout may be absent, as long as one is there.
    """
    top = directory_at(folder, track) if isinstance(folder, Path) else folder
    return [
        FolderSource(shelf.layout, shelf.split, shelf.directory, shelf.names)
        for shelf in find_problems(top, layouts, track, lenient=lenient)
    ]


@contextmanager
def readable(sources: Sequence[Source], track: Track = ONE_WORKER.track) -> Iterator[list[Source]]:
    """Yield the sources ready to read, having downloaded or gathered just their files."""
    files = [each for each in sources if isinstance(each, FolderSource)]
    with fetched([with_only(each.directory, each.names) for each in files], track) as directories:
        opened = map(FolderSource.opened, files, directories)
        yield [next(opened) if isinstance(each, FolderSource) else each for each in sources]


def generated_layouts(
    recipe: AnyRecipe, chosen: tuple[str, ...], default: tuple[str, ...]
) -> tuple[str, ...]:
    """Return the layouts to generate. Raise DataError if the recipe cannot make those chosen."""
    if isinstance(recipe, PgmStyleRecipe):
        if len(chosen) != 1 or chosen[0] not in PGM.layouts:
            raise DataError(
                f"a run takes one PGM-style regime and no other layout, got {', '.join(chosen)}"
            )
        return chosen
    if recipe.generalization in ALANS_SPLITS:
        if set(chosen) - {ALANS_LAYOUT}:
            raise DataError(f"the {recipe.generalization} split is made of {ALANS_LAYOUT} only")
        return (ALANS_LAYOUT,)
    if others := [name for name in chosen if name not in RAVEN_LAYOUTS]:
        raise DataError(f"{others[0]} cannot be generated; give --data")
    if recipe.generalization == "position" and not any(LAYOUTS[x].has_grid for x in default):
        default = ("distribute_four",)  # without a grid, nothing would be held out
    return chosen or default


def generated_sources(recipe: AnyRecipe, layouts: tuple[str, ...], count: int) -> list[Source]:
    """Return sources for the first `count` problems of each layout."""
    sources: list[Source] = []
    for layout in layouts:
        for split, digits in DIGITS.items():
            if length := sum(len(range(digit, count, 10)) for digit in digits):
                sources.append(GeneratedSource(layout, split, recipe, range(length)))
    return sources
