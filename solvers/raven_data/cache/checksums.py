"""Check prepared files against damage that keeps their size."""

import hashlib
from pathlib import Path


def checksum_of(path: Path) -> str:
    """Return the first 16 hex digits of the file's SHA-256."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()[:16]


def stamp_of(path: Path) -> str:
    """Return text that changes with any write to the file, without reading the file."""
    stat = path.stat()
    return f"{stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
