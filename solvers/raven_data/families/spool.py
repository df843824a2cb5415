"""Read problems in any order from a file that can only be read from its start.

A tar archive or a Parquet file holds its problems in any order, and a fingerprint takes them by
number. So one pass sets aside those in use, each compressed on its own, in one temporary file: the
spool. No name from the source becomes a path.
"""

import io
import shutil
import struct
import uuid
import zlib
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from raven_data.cache.freeing import free
from raven_data.cache.holds import Hold
from raven_data.cache.location import prepared_folder
from raven_data.cache.workers import Track, chunks
from raven_data.families.directories import Holder, Listed
from raven_data.problem import DataError

_LENGTH = struct.Struct("<I")  # stands before each file's compressed bytes
_LEAST_FREE_BYTES = 64 * 2**20

# A file's directory, its name, and its content, which is None if it turns out to be absent.
Content = tuple[Listed, str, bytes | None]


@dataclass(frozen=True, eq=False)
class _Spool(Holder):
    """Keeps another holder's files. An entry is an offset, and that holder's own entry."""

    file: Path
    origin: Holder

    def address(self, path: Path, entry: tuple[int, Any] | None) -> str:
        return self.origin.address(path, entry and entry[1])

    def stamp(self, entry: tuple[int, Any]) -> str:
        return self.origin.stamp(entry[1])

    def open(self, path: Path, entry: tuple[int, Any]) -> BinaryIO:
        with self.file.open("rb") as stream:
            stream.seek(entry[0])
            (length,) = _LENGTH.unpack(stream.read(_LENGTH.size))
            return io.BytesIO(zlib.decompress(stream.read(length)))

    def arrays(self, stream: BinaryIO, keys: Sequence[str]) -> dict[str, np.ndarray]:
        return self.origin.arrays(stream, keys)


def spooled(
    directories: list[Listed], contents: Iterable[Content], track: Track, cleanup: ExitStack
) -> list[Listed]:
    """Spool the contents of all the directories' files, and return directories that read them."""
    root = prepared_folder()
    root.mkdir(parents=True, exist_ok=True)
    for abandoned in root.glob("spool-*"):
        free(abandoned)
    file = root / f"spool-{uuid.uuid4().hex[:16]}"
    cleanup.callback(_delete, file, Hold(file, create=True))
    spool, remaining = _Spool(file, directories[0].holder), iter(contents)
    ready = {each: replace(each, holder=spool, files={}) for each in directories}
    lots = chunks(sum(len(each.files) for each in directories))
    with file.open("wb") as stream:
        for lot in track(lots, "Gathering", len(lots)):
            if shutil.disk_usage(root).free < _LEAST_FREE_BYTES:
                raise DataError(f"{root} is full; set RAVEN_PLATFORM_CACHE to a larger disk")
            for directory, name, content in islice(remaining, len(lot)):
                if content is not None:
                    ready[directory].files[name] = stream.tell(), directory.files[name]
                    packed = zlib.compress(content, 1)
                    stream.write(_LENGTH.pack(len(packed)) + packed)
    return list(ready.values())


def _delete(file: Path, hold: Hold) -> None:
    """Delete the spool. Until now, the hold has kept anything else from doing so."""
    file.unlink(missing_ok=True)
