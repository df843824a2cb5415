"""Find a dataset's files in a folder, however the user has unpacked it.

Every problem below the folder is either read or named in a refusal, unless its layout is left out.
"""

import os
import re
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, cast

from raven_data.families.family import FAMILIES, family_of
from raven_data.families.layouts import LAYOUTS, PGM_REGIMES, RAVEN_LAYOUTS
from raven_data.families.npz import read_layout
from raven_data.families.strays import is_stray
from raven_data.problem import DataError, Split, refuse_damaged

# File systems and tools keep their own copies and records of the user's files in these.
_HOUSEKEEPING = re.compile(
    r"\.(git|dvc|cache|ipynb_checkpoints|snapshots?|zfs|AppleDouble|Trash.*)|lost\+found|@eaDir"
)
_MOST_NAMED = 10  # folders in one message


class Name(NamedTuple):
    """Holds what a problem's file name says."""

    number: int
    split: Split
    regime: str | None  # None unless the problem is PGM's


class Shelf(NamedTuple):
    """Lists the files of one layout. It keeps only their names, since PGM has 1.4 million."""

    folder: Path
    names: dict[Split, list[str]]  # in the order of their numbers

    def paths(self) -> Iterator[Path]:
        return (self.folder / name for names in self.names.values() for name in names)


class _Listing(NamedTuple):
    """Lists what one folder holds."""

    folder: Path
    shelves: dict[str, Shelf]  # by layout
    strays: list[Path]
    children: list[Path]


def parse_name(name: str) -> Name | None:
    """Parse the file name of a RAVEN or PGM problem, or return None for any other name."""
    for family in FAMILIES.values():
        if match := family.file_name.fullmatch(name):
            regime = match.groupdict().get("layout")
            return Name(int(match["number"]), cast(Split, match["split"]), regime)
    return None


def _parsed(name: str) -> Name:
    parsed = parse_name(name)
    assert parsed
    return parsed


def number_of(name: str) -> int:
    """Return the problem's number from a file name that is known to be valid."""
    return _parsed(name).number


def find_problems(folder: Path, layouts: tuple[str, ...]) -> dict[str, Shelf]:
    """Return the chosen layouts (without any, all) of the one dataset at or below `folder`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder; give the folder of an unpacked dataset")
    listings = list(_walk(folder, layouts))
    datasets: dict[Path, dict[str, list[Shelf]]] = defaultdict(lambda: defaultdict(list))
    for listing in listings:
        for layout, shelf in listing.shelves.items():
            datasets[_root_of(listing, folder)][layout].append(shelf)
    wanted = [
        shelf
        for listing in listings
        for layout, shelf in listing.shelves.items()
        if not _is_left_out(layout, layouts)
    ]
    if strays := _other_files((path for each in listings for path in each.strays), wanted):
        raise DataError(
            f"{len(strays):,} file(s) hold problems or their labels under names that cannot be "
            "read; name them like RAVEN_0_train.npz, RAVEN_0_train.xml or "
            f"PGM_neutral_train_1.npz, or move them out of {folder}:{_named(strays)}"
        )
    root = _one_dataset(folder, datasets, layouts)
    chosen = _chosen(root, datasets[root], layouts)
    others = (path for shelf in wanted if shelf not in chosen.values() for path in shelf.paths())
    if unread := _other_files(others, chosen.values()):
        raise DataError(
            f"{len(unread):,} problem(s) lie apart from the dataset in {root}; move them into "
            f"their layout's folder there, or out of {folder}:{_named(unread)}"
        )
    return chosen


def _is_left_out(name: str, layouts: tuple[str, ...]) -> bool:
    return bool(layouts) and name in LAYOUTS and name not in layouts


def _walk(folder: Path, layouts: tuple[str, ...]) -> Iterator[_Listing]:
    """List every folder once, the shallowest first, however many links lead to it."""
    # A link to a folder above would lead to the dataset's neighbours.
    queue, seen = deque([folder]), set(folder.resolve().parents)
    while queue:
        each = queue.popleft()
        if each.resolve() not in seen:
            seen.add(each.resolve())
            listing = _list_folder(each, layouts)
            queue += listing.children
            yield listing


def _root_of(listing: _Listing, top: Path) -> Path:
    """Return the folder of the dataset to which a folder's problems belong."""
    folder, layouts = listing.folder, listing.shelves.keys()
    if folder == top or len(layouts) > 1 or not layouts <= RAVEN_LAYOUTS.keys():
        return folder
    root = folder.parent
    # Unpacking one layout's archive often puts its folder inside another of the same name.
    while root != top and root.name in (folder.name, *layouts):
        root = root.parent
    return root


def _one_dataset(
    folder: Path, datasets: dict[Path, dict[str, list[Shelf]]], layouts: tuple[str, ...]
) -> Path:
    if not datasets:
        raise DataError(
            f"{folder} holds no problems{' of ' + ', '.join(layouts) if layouts else ''}; "
            "expected files like center_single/RAVEN_0_train.npz or PGM_neutral_train_1.npz"
        )
    fitting = [root for root, found in datasets.items() if set(layouts) <= set(found)]
    if folder in fitting:
        return folder
    if len(fitting) > 1:
        raise DataError(f"{folder} holds several datasets; choose {' or '.join(map(str, fitting))}")
    if not fitting and set(layouts) <= {name for found in datasets.values() for name in found}:
        raise DataError(
            f"the layouts asked for lie apart, in {' and '.join(map(str, datasets))}; "
            "put their folders side by side"
        )
    return fitting[0] if fitting else next(iter(datasets))


def _chosen(
    root: Path, found: dict[str, list[Shelf]], layouts: tuple[str, ...]
) -> dict[str, Shelf]:
    if missing := [name for name in layouts if name not in found]:
        raise DataError(f"{root} has no {', '.join(missing)} problems; it has {', '.join(found)}")
    chosen = {name: found[name] for name in LAYOUTS if name in (layouts or found)}
    if len(chosen) > 1 and not all(family_of(LAYOUTS[name]).mixes_layouts for name in chosen):
        raise DataError(
            f"{root} has {', '.join(chosen)}; choose one with --layout, "
            "since one regime of PGM trains on what another holds out"
        )
    for name, shelves in chosen.items():
        if _other_files((path for each in shelves[1:] for path in each.paths()), shelves[:1]):
            places = " and ".join(str(shelf.folder) for shelf in shelves)
            raise DataError(f"{name} problems lie in {places}; keep them in one folder")
    return {name: shelves[0] for name, shelves in chosen.items()}


def _other_files(paths: Iterable[Path], shelves: Iterable[Shelf]) -> list[Path]:
    """Return the paths that are not links to the shelves' files, nor the targets of their links."""
    candidates = list(paths)
    if not candidates:  # the usual case, which must not cost a system call per problem
        return []
    shelved = {os.path.realpath(path) for shelf in shelves for path in shelf.paths()}
    return [path for path in candidates if os.path.realpath(path) not in shelved]


def _named(paths: list[Path]) -> str:
    """Name the first file in each folder, and count the rest."""
    by_folder = defaultdict(list)
    for path in paths:
        by_folder[path.parent].append(path)
    lines = [
        f"{first}{f' and {len(rest):,} more beside it' if rest else ''}"
        for first, *rest in by_folder.values()
    ]
    if len(lines) > _MOST_NAMED:
        lines[_MOST_NAMED:] = [f"and those in {len(lines) - _MOST_NAMED:,} more folder(s)"]
    return "".join(f"\n  {line}" for line in lines)


def _list_folder(folder: Path, layouts: tuple[str, ...]) -> _Listing:
    names, strays, children = [], [], []
    is_wanted = not _is_left_out(folder.name, layouts)
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if parse_name(entry.name):
                    names.append(entry.name)
                elif entry.is_symlink() and not Path(entry).exists():
                    if is_wanted and _may_have_held_problems(Path(entry), layouts):
                        raise DataError(
                            f"{entry.path} is a link to {Path(entry).readlink()}, which is not "
                            "there and may hold problems; mend the link or remove it"
                        )
                elif entry.is_dir():
                    # Listing a regime of PGM that was left out would cost seconds.
                    is_spared = entry.name in PGM_REGIMES and _is_left_out(entry.name, layouts)
                    if not (is_spared or _HOUSEKEEPING.fullmatch(entry.name)):
                        children.append(Path(entry))
                elif is_wanted and is_stray(folder, entry.name):
                    strays.append(Path(entry))
    except OSError as error:
        if is_wanted:
            raise DataError(
                f"cannot list {folder}, which may hold problems: {error.strerror}"
            ) from error
    shelves = _group_by_layout(folder, sorted(names, key=number_of))
    return _Listing(folder, shelves, sorted(strays), sorted(children))


def _may_have_held_problems(link: Path, layouts: tuple[str, ...]) -> bool:
    """Guess from its name whether a broken link led to problems.

    A name without a suffix suggests a folder.
    """
    if link.name in LAYOUTS:
        return not _is_left_out(link.name, layouts)
    return not (link.suffix or link.name.startswith(".")) or is_stray(link.parent, link.name)


def _group_by_layout(folder: Path, names: list[str]) -> dict[str, Shelf]:
    told = [each for each in (folder.name, folder.resolve().name) if each in RAVEN_LAYOUTS]
    layouts, faults = [], []
    for name in names:
        try:
            layouts.append(
                _parsed(name).regime or (told[0] if told else read_layout(folder / name).name)
            )
        except DataError as error:
            layouts.append("")
            faults.append(str(error))
    # If the readable files have one layout, a damaged file is reported later, with all the others.
    known = set(layouts) - {""}
    if len(known) != 1:
        refuse_damaged(faults)
    shelves = {layout: Shelf(folder, {}) for layout in sorted(known)}
    for name, layout in zip(names, layouts, strict=True):
        shelves[layout or min(known)].names.setdefault(_parsed(name).split, []).append(name)
    return shelves
