"""Recognise a resized copy of problems that lie elsewhere at a larger size, as a cache is."""

from collections import defaultdict
from itertools import permutations
from typing import Any

import numpy as np

from raven_data.families.directories import File
from raven_data.families.glances import glances
from raven_data.families.names import parsed
from raven_data.families.npz import read_panels
from raven_data.families.shelves import Shelf
from raven_data.problem import DataError, resize

_N_COMPARED = 3  # problems of each layout and split
_THUMBNAIL = 8  # px, at which ways of resizing hardly differ
_TOLERANCE = 6  # grey levels a pixel, in the panel that differs most


def without_resized_copies(shelves: list[Shelf]) -> list[Shelf]:
    """Leave out each shelf whose problems another has too, in larger panels.

    All variants use the same file names, so some problems' answers and pictures are compared.
    """
    rivals = defaultdict(list)
    for shelf in shelves:
        rivals[shelf.layout, shelf.split].append(shelf)
    samples = {
        (copy, original): copy.names[:_N_COMPARED]
        for own in rivals.values()
        for copy, original in permutations(own, 2)
        if set(copy.names) <= set(original.names)
    }
    files = [
        File(shelf.directory, name)
        for pair, names in samples.items()
        for shelf in pair
        for name in names
    ]
    files = list(dict.fromkeys(files))
    seen = dict(zip(files, glances(files, _thumbnail), strict=True))
    copies = {
        copy
        for (copy, original), names in samples.items()
        if all(
            _is_smaller_copy(seen[File(copy.directory, x)], seen[File(original.directory, x)])
            for x in names
        )
    }
    return [shelf for shelf in shelves if shelf not in copies]


def _thumbnail(file: File) -> dict[str, Any] | None:
    try:
        panels, target = read_panels(file, parsed(file.name).family)
    except DataError:
        return None
    small = [resize(panel, _THUMBNAIL).tolist() for panel in panels]
    return {"size": panels.shape[-1], "target": target, "panels": small}


def _is_smaller_copy(copy: dict[str, Any] | None, original: dict[str, Any] | None) -> bool:
    if not (copy and original and copy["size"] < original["size"]):
        return False
    errors = np.abs(np.subtract(copy["panels"], original["panels"])).mean((1, 2))
    return bool(copy["target"] == original["target"] and errors.max() < _TOLERANCE)
