"""Read a problem's arrays, as RAVEN, I-RAVEN, RAVEN-FAIR and PGM store them."""

import math
import zipfile
from pathlib import Path

import numpy as np
from numpy.lib import format as npy

from raven_data.families.family import family_of
from raven_data.families.layouts import RAVEN_LAYOUTS, Layout
from raven_data.problem import FULL_SIZE, N_OPTIONS, N_PANELS, Bytes, DataError
from raven_data.records import Problem

MAX_ARRAY_BYTES = 16 * 2**20  # a genuine image takes 0.4 MB, or 3.3 MB in PGM
_PANELS = (N_PANELS, FULL_SIZE, FULL_SIZE)


def read_arrays(path: Path, *keys: str) -> dict[str, np.ndarray]:
    """Return the arrays among `keys` that the file has."""
    try:
        with zipfile.ZipFile(path) as archive:
            held = (key for key in keys if f"{key}.npy" in archive.namelist())
            return {key: _read_array(archive, key) for key in held}
    except Exception as error:  # damage surfaces as a dozen types from zipfile, zlib and NumPy
        raise DataError(f"{path}: {getattr(error, 'strerror', None) or error}") from error


def _read_array(archive: zipfile.ZipFile, key: str) -> np.ndarray:
    entry = archive.getinfo(f"{key}.npy")
    too_large = ValueError(f"{key!r} takes more than {MAX_ARRAY_BYTES // 2**20} MiB")
    if entry.file_size > MAX_ARRAY_BYTES:
        raise too_large
    with archive.open(entry) as stream:
        # NumPy allocates what the header claims, however few bytes follow it.
        is_first_version = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first_version else npy.read_array_header_2_0
        shape, _, dtype = read_header(stream)
        if math.prod(shape) * dtype.itemsize > MAX_ARRAY_BYTES:
            raise too_large
        stream.seek(0)
        return npy.read_array(stream, allow_pickle=False)


def read_npz(path: Path, layout: Layout) -> Problem:
    """Read and validate a problem without its XML. Raise DataError if the file is unusable."""
    rule_keys = ("relation_structure_encoded", "meta_matrix")
    arrays = read_arrays(path, "image", "target", "structure", *rule_keys)
    if (told := _layout_from_structure(arrays)) not in (None, layout):
        raise DataError(f"{path}: it is a problem of {told and told.name}, not of {layout.name}")

    def checked(key: str, shape: tuple[int, ...], highest: int) -> Bytes:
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
        return array.astype(np.uint8, copy=False)

    family = family_of(layout)
    if "image" in arrays and arrays["image"].shape == family.misdeclared_shape:
        # Only the declared shape is wrong: the bytes run panel by panel. A transpose gives noise.
        arrays["image"] = arrays["image"].reshape(_PANELS)
    panels, target = checked("image", _PANELS, 255), int(checked("target", (), N_OPTIONS - 1))
    rules = (checked(key, family.rule_shape, 1) for key in rule_keys if key in arrays)
    return Problem(panels, target, next(rules, None), scene=None)


def structure_of(layout: Layout) -> list[str]:
    """Return the `structure` array: a layout's tree in pre-order, where / closes a node."""
    nodes = [name for each in layout.components for name in (each.name, each.arrangement, "/", "/")]
    return ["Scene", layout.structure, *nodes, "/", "/"]


def _layout_from_structure(arrays: dict[str, np.ndarray]) -> Layout | None:
    found = np.ravel(arrays.get("structure", [])).tolist()
    for layout in RAVEN_LAYOUTS.values():
        names = structure_of(layout)
        if found in (names, [name.encode() for name in names]):
            return layout
    return None


def read_layout(path: Path) -> Layout:
    """Read the layout from the file itself, for when its folder's name does not give it."""
    if layout := _layout_from_structure(read_arrays(path, "structure")):
        return layout
    raise DataError(
        f"{path}: neither its 'structure' array nor its folder's name tells its layout; "
        "put it in a folder such as center_single"
    )
