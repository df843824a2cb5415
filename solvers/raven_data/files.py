"""Find and read problems as the RAVEN, I-RAVEN and RAVEN-FAIR generators write them."""

import re
import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from raven_data.layouts import LAYOUTS
from raven_data.problem import (
    FULL_SIZE,
    N_OPTIONS,
    N_PANELS,
    RULE_MATRIX_SHAPE,
    DataError,
    Problem,
    Split,
)

# The whole name must match: parent folders may hold a split's word, and ALANS leaves side files.
_PROBLEM_NAME = re.compile(r"RAVEN_([0-9]{1,18})_(train|val|test)\.npz")
MAX_UNPACKED_BYTES = 16 * 2**20  # a genuine file unpacks to 411 kB


@dataclass(frozen=True, order=True)
class ProblemFile:
    number: int
    split: Split
    path: Path


def find_problems(folder: Path) -> dict[str, list[ProblemFile]]:
    """The files of each layout, given a dataset's root, its parent or one layout's folder."""
    if not folder.is_dir():
        raise DataError(f"{folder} is not a folder; give the folder of an unpacked dataset")
    if folder.name in LAYOUTS:
        found = {folder.name: _files_in(folder)}
    else:
        root = _dataset_root(folder)
        found = {name: _files_in(root / name) for name in LAYOUTS if (root / name).is_dir()}
    if not any(found.values()):
        raise DataError(
            f"{folder} holds no problems; expected files like center_single/RAVEN_0_train.npz"
        )
    return {name: files for name, files in found.items() if files}


def _dataset_root(folder: Path) -> Path:
    if any((folder / name).is_dir() for name in LAYOUTS):
        return folder
    roots = sorted({path.parent for name in LAYOUTS for path in folder.glob(f"*/{name}")})
    if len(roots) > 1:
        raise DataError(f"{folder} holds several datasets; choose {' or '.join(map(str, roots))}")
    return roots[0] if roots else folder


def _files_in(folder: Path) -> list[ProblemFile]:
    return sorted(
        ProblemFile(int(match[1]), cast(Split, match[2]), path)
        for path in folder.iterdir()
        if (match := _PROBLEM_NAME.fullmatch(path.name))
    )


def _read_arrays(path: Path, *keys: str) -> dict[str, np.ndarray]:
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise ValueError(f"it unpacks to more than {MAX_UNPACKED_BYTES // 2**20} MiB")
        with np.load(path, allow_pickle=False) as arrays:
            return {key: np.asarray(arrays[key]) for key in keys if key in arrays}
    except Exception as error:  # damage surfaces as a dozen types from zipfile, zlib and NumPy
        raise DataError(f"{path}: {error}") from error


def read_problem(path: Path) -> Problem:
    arrays = _read_arrays(path, "image", "target", "meta_matrix")
    arrays.setdefault("meta_matrix", np.zeros(RULE_MATRIX_SHAPE, np.uint8))
    for key, shape, highest in (
        ("image", (N_PANELS, FULL_SIZE, FULL_SIZE), 255),
        ("target", (), N_OPTIONS - 1),
        ("meta_matrix", RULE_MATRIX_SHAPE, 1),
    ):
        if key not in arrays:
            raise DataError(f"{path}: it has no {key!r} array")
        array = arrays[key]
        if array.shape != shape or array.dtype.kind not in "iu":
            raise DataError(
                f"{path}: {key!r} must be integers of shape {shape}, "
                f"got {array.dtype} of shape {array.shape}"
            )
        if array.min() < 0 or array.max() > highest:
            raise DataError(f"{path}: {key!r} must lie between 0 and {highest}")
    return Problem(
        arrays["image"].astype(np.uint8),
        int(arrays["target"]),
        arrays["meta_matrix"].astype(np.uint8),
    )


def read_variant(path: Path) -> str:
    """Which generator wrote this problem. Only the XML tells RAVEN from I-RAVEN."""
    predict = _read_arrays(path, "predict").get("predict")
    if predict is not None and predict.ndim == 1:
        return "RAVEN-FAIR"
    xml = path.with_suffix(".xml")
    if not xml.is_file():
        return "RAVEN-format"
    with xml.open("rb") as stream:
        return "I-RAVEN" if b"Modified_attributes" in stream.read(MAX_UNPACKED_BYTES) else "RAVEN"
