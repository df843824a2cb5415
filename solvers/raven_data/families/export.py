"""Write generated problems in the datasets' own formats, for other people's code to read."""

import io
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from raven_data.cache.workers import Workers, chunks
from raven_data.families.annotation import annotation_of, is_signed
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.names import parse_name
from raven_data.families.npz import structure_of
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from raven_data.problem import FULL_SIZE, DataError
from raven_data.records import rule_matrix_of

_SIDES = ("Left", "Right", "Up", "Down", "Out", "In")
_META_STRUCTURE = (
    *("Singleton", "Left_Right", "Up_Down", "Out_In", *_SIDES),
    *("Grid", "Center_Single", "Distribute_Four", "Distribute_Nine"),
    *(f"{side}_Center_Single" for side in _SIDES),
    "In_Distribute_Four",
)


def export(root: Path, recipe: Recipe, layouts: Sequence[str], count: int, workers: Workers) -> int:
    """Write whichever of the first `count` problems are missing, and return how many were."""
    _refuse_other_problems(root, recipe)
    for layout in layouts:
        (root / layout).mkdir(parents=True, exist_ok=True)
    tasks = [(root / layout, recipe, numbers) for layout in layouts for numbers in chunks(count)]
    return sum(workers.map(_write_missing, tasks, "Generating"))


def _refuse_other_problems(root: Path, recipe: Recipe) -> None:
    for folder in (root, *(root / name for name in RAVEN_LAYOUTS)):
        for path in folder.glob("*_*"):
            xml = path.with_suffix(".xml")
            is_problem = parse_name(f"{path.stem}.npz") and path.suffix in (".npz", ".xml")
            if is_problem and not (xml.exists() and is_signed(xml, recipe)):
                raise DataError(f"{path} was not made with these settings; choose a new folder")


def _write_missing(folder: Path, recipe: Recipe, numbers: range) -> int:
    layout, n_written = RAVEN_LAYOUTS[folder.name], 0
    structure = structure_of(layout)
    for number in numbers:
        path = folder / f"RAVEN_{number}_{split_of(number)}.npz"
        if path.exists():
            continue
        puzzle = make_puzzle(recipe, layout, number)
        rules, target = rule_matrix_of(puzzle.scene), np.int64(puzzle.target)
        arrays = io.BytesIO()
        np.savez_compressed(
            arrays,
            image=puzzle.drawn(FULL_SIZE).panels,
            target=target,
            predict=np.array([target]) if recipe.style == "RAVEN-FAIR" else target,
            meta_matrix=rules,
            meta_target=rules.max(0),
            structure=np.array(structure, np.bytes_),
            meta_structure=np.isin(_META_STRUCTURE, structure).astype(np.uint8),
        )
        # The XML goes first, so that no problem is ever without its signature.
        _write_whole(path.with_suffix(".xml"), annotation_of(puzzle, recipe))
        _write_whole(path, arrays.getvalue())
        n_written += 1
    return n_written


def _write_whole(path: Path, content: bytes) -> None:
    draft = path.with_name(f".{os.getpid()}.draft")
    draft.write_bytes(content)
    draft.replace(path)
