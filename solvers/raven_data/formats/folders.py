"""Find a dataset's files in a folder as people have it."""

import os
import re
from collections import defaultdict
from pathlib import Path
from typing import NamedTuple, cast

from raven_data.formats.npz import read_layout
from raven_data.layouts import LAYOUTS, PGM_REGIMES, RAVEN_LAYOUTS
from raven_data.problem import DataError, Split, refuse_damaged

# The whole name must match: parent folders may hold a split's word, and ALANS leaves side files.
_RAVEN = re.compile(r"RAVEN_(?P<number>[0-9]{1,18})_(?P<split>train|val|test)\.npz")
_PGM = re.compile(r"PGM_(?P<regime>.+)_(?P<split>train|val|test)_(?P<number>[0-9]{1,18})\.npz")
_MAX_DEPTH = 3  # of the problems' folder below the one given


class Name(NamedTuple):
    number: int
    split: Split
    regime: str | None  # of PGM


class Shelf(NamedTuple):
    """The files of one layout. Names alone are kept, since PGM has 1.4 million."""

    folder: Path
    names: dict[Split, list[str]]  # in the order of their numbers


def parse_name(name: str) -> Name | None:
    if match := _RAVEN.fullmatch(name) or _PGM.fullmatch(name):
        regime = match.groupdict().get("regime")
        if regime is None or regime in PGM_REGIMES:
            return Name(int(match["number"]), cast(Split, match["split"]), regime)
    return None


def _parsed(name: str) -> Name:
    parsed = parse_name(name)
    assert parsed
    return parsed


def number_of(name: str) -> int:
    return _parsed(name).number


def find_problems(folder: Path, layouts: tuple[str, ...]) -> dict[str, Shelf]:
    """The chosen layouts (without any, all) of the one dataset at or below `folder`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder; give the folder of an unpacked dataset")
    datasets: dict[Path, dict[str, list[Shelf]]] = defaultdict(lambda: defaultdict(list))
    level, seen = [folder], set()
    for depth in range(_MAX_DEPTH + 1):
        below: list[Path] = []
        for each in level:
            is_other_regime = depth and each.name in PGM_REGIMES and each.name not in layouts
            if each.resolve() in seen or (layouts and is_other_regime):
                continue
            seen.add(each.resolve())
            shelves, children = _look_in(each, is_needed=not depth or each.name in LAYOUTS)
            below += [] if shelves and each.name in LAYOUTS else children
            is_one_layout = depth and len(shelves) == 1 and shelves.keys() <= RAVEN_LAYOUTS.keys()
            for layout, shelf in shelves.items():
                datasets[each.parent if is_one_layout else each][layout].append(shelf)
        if depth == 1 and folder in datasets:
            return _chosen(folder, datasets[folder], layouts)
        level = below
    if not datasets:
        raise DataError(
            f"{folder} holds no problems{' of ' + ', '.join(layouts) if layouts else ''}; "
            "expected files like center_single/RAVEN_0_train.npz or PGM_neutral_train_1.npz"
        )
    fitting = [root for root, found in datasets.items() if set(layouts) <= set(found)]
    if len(fitting) > 1:
        raise DataError(f"{folder} holds several datasets; choose {' or '.join(map(str, fitting))}")
    root = fitting[0] if fitting else next(iter(datasets))
    return _chosen(root, datasets[root], layouts)


def _chosen(
    root: Path, found: dict[str, list[Shelf]], layouts: tuple[str, ...]
) -> dict[str, Shelf]:
    if missing := [name for name in layouts if name not in found]:
        raise DataError(f"{root} has no {', '.join(missing)} problems; it has {', '.join(found)}")
    chosen = {name: found[name] for name in LAYOUTS if name in (layouts or found)}
    if len(chosen) > 1 and any(name in PGM_REGIMES for name in chosen):
        raise DataError(
            f"{root} has {', '.join(chosen)}; choose one with --layout, "
            "since one regime of PGM trains on what another holds out"
        )
    for name, shelves in chosen.items():
        if len(shelves) > 1:
            places = " and ".join(str(shelf.folder) for shelf in shelves)
            raise DataError(f"{name} problems lie in {places}; keep them in one folder")
    return {name: shelf for name, (shelf,) in chosen.items()}


def _look_in(folder: Path, is_needed: bool) -> tuple[dict[str, Shelf], list[Path]]:
    """The folder's own problems by layout, and the folders in it."""
    names, children = [], []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if parse_name(entry.name):
                    names.append(entry.name)
                elif not entry.name.startswith(".") and entry.is_dir():
                    children.append(Path(entry))
    except OSError as error:
        if is_needed:
            raise DataError(f"cannot list {folder}: {error.strerror}") from error
    return _shelved(folder, sorted(names, key=number_of)), sorted(children)


def _shelved(folder: Path, names: list[str]) -> dict[str, Shelf]:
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
    # Among files of one layout, a damaged one is named later, with all the others.
    known = set(layouts) - {""}
    if len(known) != 1:
        refuse_damaged(faults)
    shelves = {layout: Shelf(folder, {}) for layout in sorted(known)}
    for name, layout in zip(names, layouts, strict=True):
        shelves[layout or min(known)].names.setdefault(_parsed(name).split, []).append(name)
    return shelves
