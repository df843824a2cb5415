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


def number_of(name: str) -> int:
    parsed = parse_name(name)
    assert parsed
    return parsed.number


def find_problems(folder: Path, layouts: tuple[str, ...]) -> dict[str, Shelf]:
    """The chosen layouts (without any, all) of the one dataset at or below `folder`."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder; give the folder of an unpacked dataset")
    datasets: dict[Path, dict[str, Shelf]] = defaultdict(dict)
    others: set[str] = set()
    level = [folder]
    for _ in range(_MAX_DEPTH + 1):
        below = []
        for each in level:
            if each.name in PGM_REGIMES and layouts and each.name not in layouts:
                others.add(each.name)  # not worth listing
                continue
            shelves, children = _look_in(each)
            below += children
            for layout, shelf in shelves.items():
                is_one_of_several = each.name in RAVEN_LAYOUTS and each != folder
                datasets[each.parent if is_one_of_several else each][layout] = shelf
        if folder in datasets:
            return _chosen(folder, datasets[folder], layouts)
        level = below
    fitting = [root for root, found in datasets.items() if set(layouts) <= set(found)]
    if len(fitting) > 1:
        raise DataError(f"{folder} holds several datasets; choose {' or '.join(map(str, fitting))}")
    if not datasets:
        raise DataError(
            f"{folder} holds no problems{' but ' + ', '.join(sorted(others)) if others else ''}; "
            "expected files like center_single/RAVEN_0_train.npz or PGM_neutral_train_1.npz"
        )
    root = fitting[0] if fitting else next(iter(datasets))
    return _chosen(root, datasets[root], layouts)


def _chosen(root: Path, found: dict[str, Shelf], layouts: tuple[str, ...]) -> dict[str, Shelf]:
    if missing := [name for name in layouts if name not in found]:
        raise DataError(f"{root} has no {', '.join(missing)} problems; it has {', '.join(found)}")
    chosen = {name: found[name] for name in LAYOUTS if name in (layouts or found)}
    if len(chosen) > 1 and any(name in PGM_REGIMES for name in chosen):
        raise DataError(
            f"{root} has {', '.join(chosen)}; choose one with --layout, "
            "since one regime of PGM trains on what another holds out"
        )
    return chosen


def _look_in(folder: Path) -> tuple[dict[str, Shelf], list[Path]]:
    """The folder's own problems by layout, and the folders in it."""
    shelves: dict[str, Shelf] = {}
    children, faults = [], []
    own_layout = next(
        (each for each in (folder.name, folder.resolve().name) if each in RAVEN_LAYOUTS), None
    )
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if name := parse_name(entry.name):
                    try:
                        layout = name.regime or own_layout or read_layout(Path(entry)).name
                    except DataError as error:
                        faults.append(str(error))
                        continue
                    shelf = shelves.setdefault(layout, Shelf(folder, {}))
                    shelf.names.setdefault(name.split, []).append(entry.name)
                elif not entry.name.startswith((".", "lost+found")) and entry.is_dir():
                    children.append(Path(entry))
    except OSError as error:
        raise DataError(f"cannot list {folder}: {error.strerror}") from error
    refuse_damaged(sorted(faults))
    for shelf in shelves.values():
        for names in shelf.names.values():
            names.sort(key=number_of)
    return shelves, sorted(children)
