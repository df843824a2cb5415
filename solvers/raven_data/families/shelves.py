"""List the problems below a folder: loose files, or else Parquet files, or else archives."""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from raven_data.cache.workers import Track
from raven_data.families.archives import archive_in
from raven_data.families.directories import Directory, Entries, File
from raven_data.families.glances import glances
from raven_data.families.layouts import LAYOUTS, PGM_REGIMES, RAVEN_LAYOUTS
from raven_data.families.names import (
    is_archive,
    is_parquet,
    number_of,
    parse_name,
    parsed,
    unpacked_name,
)
from raven_data.families.npz import read_layout
from raven_data.families.parquet import parquet_in
from raven_data.families.strays import strays_among
from raven_data.problem import DataError, Split, refuse_damaged

# File systems and tools keep their own copies and records of the user's files in these.
_HOUSEKEEPING = re.compile(
    r"\.(git|dvc|cache|ipynb_checkpoints|snapshots?|zfs|AppleDouble|Trash.*)|lost\+found|@eaDir"
)


@dataclass(frozen=True, eq=False)
class Shelf:
    """Lists one folder's files of one layout and split. It keeps only names: PGM has millions."""

    directory: Directory
    layout: str
    split: Split
    names: list[str]  # in the order of their numbers

    def files(self) -> Iterator[File]:
        return (File(self.directory, name) for name in self.names)


@dataclass
class Listing:
    """Gathers what lies at or below a folder, apart from the layouts that are left out."""

    layouts: tuple[str, ...]  # those chosen; without any, all
    track: Track
    directories: dict[Path, Directory] = field(default_factory=dict)
    shelves: list[Shelf] = field(default_factory=list)
    strays: list[File] = field(default_factory=list)
    _shards: dict[Directory, list[str]] = field(default_factory=dict)
    _archives: list[File] = field(default_factory=list)

    @classmethod
    def of(cls, top: Directory, layouts: tuple[str, ...], track: Track) -> "Listing":
        """List the folder. Packed files count only if it has no loose problems of these layouts.

        People keep a download beside what they unpacked from it.
        """
        listing = cls(layouts, track)
        listing._walk(top)
        for add_packed in (listing._add_parquet, listing._add_archives):
            if not (listing.wanted(listing.shelves) or listing.strays):
                add_packed(top)
        return listing

    def wanted(self, shelves: list[Shelf]) -> list[Shelf]:
        return [shelf for shelf in shelves if not self._is_left_out(shelf.layout)]

    def _is_left_out(self, name: str) -> bool:
        return bool(self.layouts) and name in LAYOUTS and name not in self.layouts

    def _is_wanted(self, directory: Directory) -> bool:
        return not any(map(self._is_left_out, _layouts_named(directory)[:1]))

    def _walk(self, top: Directory) -> None:
        """List every folder once, the shallowest first, however many links lead to it."""
        # A link to a folder above would lead to the dataset's neighbours.
        queue, seen = deque([top]), set(top.real().parents)
        while queue:
            directory = queue.popleft()
            if directory.real() not in seen:
                seen.add(directory.real())
                self.directories[directory.path] = directory
                queue += sorted(self._add_folder(directory), key=lambda each: each.path)

    def _add_folder(self, directory: Directory) -> Iterator[Directory]:
        """Add the folder's own files, and yield the folders in it that may hold more."""
        try:
            entries = directory.entries()
        except OSError as error:
            if self._is_wanted(directory):
                raise DataError(
                    f"cannot list {directory}, which may hold problems: {error.strerror}"
                ) from error
            entries = Entries([], [], [])
        problems: list[str] = []
        others: list[str] = []
        for name in (*entries.files, *entries.broken_links):
            (problems if parse_name(name) else others).append(name)
        self.shelves += _shelves(directory, _by_layout(directory, problems))
        if self._is_wanted(directory):
            for name in entries.broken_links:
                self._check_broken_link(directory, name)
            self.strays += strays_among(directory, others)
            self._archives += [File(directory, name) for name in sorted(filter(is_archive, others))]
            if shards := list(filter(is_parquet, others)):
                self._shards[directory] = shards
        for folder in entries.folders:
            name = folder.path.name
            # Listing a regime of PGM that was left out would cost seconds.
            is_spared = name in PGM_REGIMES and self._is_left_out(name)
            if not (is_spared or _HOUSEKEEPING.fullmatch(name)):
                yield folder

    def _check_broken_link(self, directory: Directory, name: str) -> None:
        """Refuse a link whose name suggests problems. A name without a suffix suggests a folder."""
        link = directory.path / name
        if name in LAYOUTS:
            is_missed = not self._is_left_out(name)
        else:
            is_missed = not (link.suffix or name.startswith("."))
        if is_missed:
            raise DataError(
                f"{link} is a link to {link.readlink()}, which is not there and may hold "
                "problems; mend the link or remove it"
            )

    def _add_parquet(self, top: Directory) -> None:
        for directory, shards in self._shards.items():
            for layout, rows in parquet_in(directory, shards, _layouts_named(directory)).items():
                problems = [name for name in rows.files if name.endswith(".npz")]
                self.shelves += _shelves(rows, {layout: problems})

    def _add_archives(self, top: Directory) -> None:
        """Add the archives as folders. Listing one may take minutes, so names choose first."""
        archives = [x for x in self._archives if not self._is_left_out(unpacked_name(x.name))]
        regimes = [each for each in archives if unpacked_name(each.name) in PGM_REGIMES]
        if len(regimes) > 1:
            raise several_datasets(top, list(map(str, regimes)))
        for archive in regimes if regimes and self.layouts else archives:
            self._walk(archive_in(*archive, self.track))


def several_datasets(top: Directory, choices: list[str], advice: str = "") -> DataError:
    return DataError(f"{top} holds several datasets; {advice}choose {' or '.join(choices)}")


def _layouts_named(directory: Directory) -> list[str]:
    """Return the layouts after which the folder or its parent is named, through links too."""
    real = directory.real()
    given = Path(os.path.normpath(directory.path))
    names = (given.name, real.name, given.parent.name, real.parent.name)
    return [name for name in map(unpacked_name, names) if name in LAYOUTS]


def _layout_or_fault(file: File) -> tuple[str, str]:
    try:
        return read_layout(file).name, ""
    except DataError as error:
        return "", str(error)


def _by_layout(directory: Directory, names: list[str]) -> dict[str, list[str]]:
    """Sort problems by what their names, or else their folder's, or else their arrays say."""
    told = next((name for name in _layouts_named(directory) if name in RAVEN_LAYOUTS), "")
    found = defaultdict(list)
    for name in names:
        found[parsed(name).regime or told].append(name)
    untold = [File(directory, name) for name in sorted(found.pop("", []), key=number_of)]
    answers = glances(untold, _layout_or_fault)
    # If the readable files have one layout, a damaged file is reported later, with all the others.
    known = {*found, *(layout for layout, _ in answers if layout)}
    if len(known) != 1:
        refuse_damaged([fault for _, fault in answers if fault])
    for file, (layout, _) in zip(untold, answers, strict=True):
        found[layout or min(known)].append(file.name)
    return found


def _shelves(directory: Directory, by_layout: dict[str, list[str]]) -> Iterator[Shelf]:
    for layout, names in sorted(by_layout.items()):
        by_split = defaultdict(list)
        for name in sorted(names, key=lambda name: (number_of(name), name)):
            by_split[parsed(name).split].append(name)
        yield from (Shelf(directory, layout, split, own) for split, own in by_split.items())
