"""Access a folder on a disk or in an object store, whose files appear whole or not at all."""

import io
import os
import re
import shutil
import uuid
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

_CHUNK_BYTES = 16 * 2**20


class StorageError(ValueError):
    """A workspace cannot be used. The message names it and the cause."""


def is_uri(location: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", location))


@dataclass(frozen=True)
class Folder:
    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str) -> "Folder":
        """Open a local path, or a URI such as s3://bucket/prefix."""
        if not is_uri(location):
            return cls(fs.LocalFileSystem(), str(Path(os.path.expanduser(location)).absolute()))
        try:
            filesystem, path = fs.FileSystem.from_uri(location)
        except (pa.ArrowException, OSError) as error:
            raise StorageError(f"cannot open {location}: {error}") from error
        return cls(filesystem, path.rstrip("/"))

    @property
    def is_local(self) -> bool:
        return isinstance(self.filesystem, fs.LocalFileSystem)

    def __truediv__(self, name: str) -> "Folder":
        return replace(self, path=f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.path if self.is_local else f"{self.filesystem.type_name}://{self.path}"

    def names(self) -> list[str]:
        """Return the entries directly inside, without drafts and other hidden ones."""
        if self.is_local:  # Arrow would ask for each entry's size as well
            names = os.listdir(self.path) if Path(self.path).exists() else []  # noqa: PTH208
        else:
            selector = fs.FileSelector(self.path, allow_not_found=True)
            names = [each.base_name for each in self.filesystem.get_file_info(selector)]
        return sorted(name for name in names if not name.startswith((".", "_")))

    def files(self) -> list[str]:
        """Return the path of every file inside, at any depth."""
        selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
        found = (each.path for each in self.filesystem.get_file_info(selector) if each.is_file)
        return sorted(path.removeprefix(f"{self.path}/") for path in found)

    def size(self, name: str) -> int | None:
        """Return a file's size in bytes, or None if there is no such file."""
        size: int | None = self.filesystem.get_file_info(f"{self.path}/{name}").size
        return size

    def open(self, name: str) -> BinaryIO:
        stream: BinaryIO = self.filesystem.open_input_stream(
            f"{self.path}/{name}", compression=None
        )
        return stream

    def read(self, name: str) -> bytes | None:
        try:
            with self.open(name) as stream:
                return stream.read()
        except FileNotFoundError:
            return None

    def write(self, name: str, content: bytes) -> None:
        self.write_from(name, io.BytesIO(content))

    def write_from(self, name: str, source: BinaryIO) -> None:
        path = f"{self.path}/{name}"
        if not self.is_local:  # an object appears only once its upload is closed
            with self.filesystem.open_output_stream(path, compression=None) as stream:
                shutil.copyfileobj(source, stream, _CHUNK_BYTES)
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")  # Parquet readers skip dot files
        try:
            with draft.open("wb") as stream:
                shutil.copyfileobj(source, stream, _CHUNK_BYTES)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        path = f"{self.path}/{name}"
        if self.filesystem.get_file_info(path).is_file:
            self.filesystem.delete_file(path)
