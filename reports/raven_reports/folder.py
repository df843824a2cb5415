"""A folder on a disk or in an object store, whose files appear whole or not at all."""

import os
import re
import uuid
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow as pa
from pyarrow import fs


class StorageError(ValueError):
    """A workspace cannot be used. The message names it and the cause."""


@dataclass(frozen=True)
class Folder:
    filesystem: fs.FileSystem
    path: str

    @classmethod
    def at(cls, location: str) -> "Folder":
        """From a local path, or a URI such as s3://bucket/prefix."""
        if not re.match(r"[a-z][a-z0-9]+://", location):
            return cls(fs.LocalFileSystem(), str(Path(location).expanduser().absolute()))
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
        """The entries directly inside, without drafts and other hidden ones."""
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path, allow_not_found=True))
        return sorted(
            each.base_name for each in entries if not each.base_name.startswith((".", "_"))
        )

    def read(self, name: str) -> bytes | None:
        try:
            with self.filesystem.open_input_stream(
                f"{self.path}/{name}", compression=None
            ) as stream:
                content: bytes = stream.read()
        except FileNotFoundError:
            return None
        return content

    def write(self, name: str, content: bytes) -> None:
        if not self.is_local:  # an object appears only once its upload is complete
            with self.filesystem.open_output_stream(
                f"{self.path}/{name}", compression=None
            ) as stream:
                stream.write(content)
            return
        target = Path(self.path, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{uuid.uuid4().hex}.draft")  # Parquet readers skip dot files
        try:
            with draft.open("wb") as stream:
                stream.write(content)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)

    def delete(self, name: str) -> None:
        path = f"{self.path}/{name}"
        if self.filesystem.get_file_info(path).is_file:
            self.filesystem.delete_file(path)
