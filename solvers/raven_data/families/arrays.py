"""Load arrays from an .npz file, within a limit of size and without unpickling anything."""

import math
import zipfile
from collections.abc import Sequence
from typing import BinaryIO

import numpy as np
from numpy.lib import format as npy

MAX_ARRAY_BYTES = 16 * 2**20  # a genuine image takes 0.4 MB, or 3.3 MB in PGM


def arrays_in(stream: BinaryIO, keys: Sequence[str]) -> dict[str, np.ndarray]:
    """Return the arrays among `keys` that the file has."""
    with zipfile.ZipFile(stream) as archive:
        held = (key for key in keys if f"{key}.npy" in archive.namelist())
        return {key: _read_array(archive, key) for key in held}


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
