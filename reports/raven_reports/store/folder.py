"""Access a folder on a disk or in an object store, whose files appear whole or not at all."""

import fcntl
import io
import os
import re
import shutil
import uuid
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from stat import S_ISREG
from typing import BinaryIO

import pyarrow as pa
from pyarrow import fs

_CHUNK_BYTES = 16 * 2**20
# A draft's writer locks it before the first byte, so one that has bytes and no lock is abandoned.
DRAFT = re.compile(r"\.[0-9a-f]{32}\.draft")


class StorageError(ValueError):
    """A workspace cannot be used. The message names it and the cause."""


def is_uri(location: str) -> bool:
    return bool(re.match(r"[a-z][a-z0-9]+://", location))


@dataclass(frozen=True)
class Folder:
    filesystem: fs.FileSystem  # or our `S3`, which takes the same calls
    path: str

    @classmethod
    def at(cls, location: str) -> "Folder":
        """Open a local path, or a URI such as s3://bucket/prefix."""
        if not is_uri(location):
            return cls(fs.LocalFileSystem(), str(Path(os.path.expanduser(location)).absolute()))
        kind = fs.FileSystem
        if location.startswith("s3://"):
            from raven_reports.store.s3 import S3  # boto3 is slow to import

            kind = S3
        try:
            filesystem, path = kind.from_uri(location)
        except (pa.ArrowException, OSError, ValueError) as error:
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
        return sorted(self.sizes())

    def sizes(self) -> dict[str, int]:
        """Return the bytes of every file inside by its path. Links inside are not followed."""
        if not self.is_local:
            selector = fs.FileSelector(self.path, allow_not_found=True, recursive=True)
            found = (each for each in self.filesystem.get_file_info(selector) if each.is_file)
            return {each.path.removeprefix(f"{self.path}/"): each.size for each in found}
        sizes = {}
        for parent, _, names in os.walk(self.path):
            for path in (Path(parent, name) for name in names):
                with suppress(FileNotFoundError):  # a running study's files come and go
                    if S_ISREG((status := path.lstat()).st_mode):
                        sizes[str(path.relative_to(self.path))] = status.st_size
        return sizes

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
        if self.filesystem.type_name == "s3":
            self.filesystem.upload(path, source)
            return
        if not self.is_local:  # an object appears only once its upload is closed
            with self.filesystem.open_output_stream(path, compression=None) as stream:
                shutil.copyfileobj(source, stream, _CHUNK_BYTES)
            return
        target = Path(path)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")  # Parquet readers skip dot files
        try:
            with draft.open("wb") as stream:
                with suppress(OSError):  # where there are no locks, no draft counts as abandoned
                    fcntl.flock(stream, fcntl.LOCK_EX)
                shutil.copyfileobj(source, stream, _CHUNK_BYTES)
                stream.flush()
                os.fsync(stream.fileno())
                draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def copy(self, name: str, target: "Folder") -> None:
        """Copy a file, if it is there, to the same name in another folder."""
        try:
            source = self.open(name)
        except FileNotFoundError:
            return
        with source:
            target.write_from(name, source)

    def move(self, name: str, target: "Folder") -> None:
        """Move a file to the same name in another folder of the same disk or store."""
        old, new = f"{self.path}/{name}", f"{target.path}/{name}"
        if self.is_local:
            Path(new).parent.mkdir(parents=True, exist_ok=True)
            shutil.move(old, new)
        else:
            self.filesystem.move(old, new)

    def prune(self) -> None:
        """Delete this folder and those inside it, as far as they are empty."""
        if self.is_local:
            for parent, _, _ in os.walk(self.path, topdown=False):
                with suppress(OSError):
                    Path(parent).rmdir()

    def delete(self, name: str) -> None:
        path = f"{self.path}/{name}"
        if self.filesystem.get_file_info(path).is_file:
            self.filesystem.delete_file(path)
