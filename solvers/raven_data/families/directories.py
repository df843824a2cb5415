"""Give one interface to the places where problems' files lie: a disk, an archive or a URI."""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple
from urllib.parse import quote

import numpy as np

from raven_data.cache.workers import ONE_WORKER, Track
from raven_data.families.arrays import arrays_in
from raven_data.problem import DataError


class Entries(NamedTuple):
    """Lists what lies directly in a directory."""

    files: list[str]
    folders: list["Directory"]
    broken_links: list[str]


@dataclass(frozen=True, eq=False)
class Directory:
    """Refers to a folder on this machine. `Listed` stands in for one anywhere else."""

    path: Path

    def __str__(self) -> str:
        return self.address()

    def address(self, name: str = "") -> str:
        """Return what a user would type for this folder, or for something inside it."""
        return str(self.path / name)

    def entries(self) -> Entries:
        found = Entries([], [], [])
        with os.scandir(self.path) as entries:
            for entry in entries:
                if entry.is_symlink() and not Path(entry).exists():
                    found.broken_links.append(entry.name)
                elif entry.is_dir():
                    found.folders.append(Directory(Path(entry)))
                else:
                    found.files.append(entry.name)
        return found

    def real(self, name: str = "") -> Path:
        """Return a path that is the same for all links to this folder, or to a file in it."""
        return Path(os.path.realpath(self.path / name))

    def has(self, name: str) -> bool:
        return (self.path / name).exists()

    def stamp(self, name: str) -> str:
        """Return text that changes whenever the file may have, and is empty if it is absent."""
        with suppress(OSError):  # reading the file reports the error, if it matters
            stat = (self.path / name).stat()
            # Genuine files all have one size, and a copy may keep its source's mtime.
            return repr((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns))
        return ""

    def open(self, name: str) -> BinaryIO:
        return (self.path / name).open("rb")

    def arrays(self, name: str, keys: Sequence[str]) -> dict[str, np.ndarray]:
        with self.open(name) as stream:
            return arrays_in(stream, keys)

    def only(self, names: Iterable[str]) -> "Directory":
        """Return a directory that need know of no other files, and so is cheap to send or fetch."""
        return self


class Holder(ABC):
    """Keeps the files of `Listed` directories. An entry is what it needs to find one again."""

    @abstractmethod
    def address(self, path: Path, entry: Any) -> str:
        """Return what a user would call the path. The entry is None unless it is a file's."""

    @abstractmethod
    def stamp(self, entry: Any) -> str:
        """Return text that changes whenever the file may have."""

    def open(self, path: Path, entry: Any) -> BinaryIO:
        raise RuntimeError(f"{path} was read before it was fetched")

    def arrays(self, stream: BinaryIO, keys: Sequence[str]) -> dict[str, np.ndarray]:
        return arrays_in(stream, keys)

    def fetch(
        self, directories: list["Listed"], track: Track, cleanup: ExitStack
    ) -> list["Listed"]:
        """Return the same directories in a form whose files any process can open, in any order."""
        return directories


@dataclass(frozen=True, eq=False)
class Listed(Directory):
    """Refers to a folder in an archive or at a URI, of which only the listing is at hand."""

    holder: Holder
    files: dict[str, Any] = field(default_factory=dict)  # the holder's entries, by name
    folders: dict[str, "Listed"] = field(default_factory=dict)

    def made(self, names: Iterable[str]) -> "Listed":
        """Return the directory that lies so far below this one, and add any that are missing."""
        current = self
        for name in names:
            if name not in current.folders:
                current.folders[name] = Listed(current.path / name, self.holder)
            current = current.folders[name]
        return current

    def address(self, name: str = "") -> str:
        return self.holder.address(self.path / name, self.files.get(name))

    def entries(self) -> Entries:
        return Entries(list(self.files), list(self.folders.values()), [])

    def real(self, name: str = "") -> Path:
        return self.path / name

    def has(self, name: str) -> bool:
        return name in self.files

    def stamp(self, name: str) -> str:
        return self.holder.stamp(self.files[name]) if name in self.files else ""

    def open(self, name: str) -> BinaryIO:
        return self.holder.open(self.path / name, self.files[name])

    def arrays(self, name: str, keys: Sequence[str]) -> dict[str, np.ndarray]:
        with self.open(name) as stream:
            return self.holder.arrays(stream, keys)

    def only(self, names: Iterable[str]) -> "Listed":
        files = {name: self.files[name] for name in names if name in self.files}
        return replace(self, files=files, folders={})


@dataclass(frozen=True, eq=False)
class Downloads(Holder):
    """Keeps copies of the files at a URI. An entry is a file's size and time there."""

    uri: str
    root: Path  # the copy of what the URI names

    def address(self, path: Path, entry: Any) -> str:
        start, mark, query = re.sub("://[^/]*@", "://", self.uri).partition("?")  # never its keys
        steps = os.path.relpath(path, self.root)
        inner = "" if steps == "." else f"/{quote(steps, safe='/ ()=,+')}"
        return f"{start.rstrip('/')}{inner}{mark}{query}"

    def stamp(self, entry: tuple[int, int]) -> str:
        return repr(entry)

    def open(self, path: Path, entry: Any) -> BinaryIO:
        return path.open("rb")


class File(NamedTuple):
    """Refers to one file of a directory."""

    directory: Directory
    name: str

    @classmethod
    def at(cls, path: Path) -> "File":
        return cls(Directory(path.parent), path.name)

    def __str__(self) -> str:
        return self.directory.address(self.name)

    def arrays(self, *keys: str) -> dict[str, np.ndarray]:
        """Return the arrays among `keys` that the problem has. No other is ever loaded."""
        try:
            return self.directory.arrays(self.name, keys)
        except Exception as error:  # damage surfaces as a dozen types from zipfile, zlib and NumPy
            raise DataError(f"{self}: {getattr(error, 'strerror', None) or error}") from error


@contextmanager
def fetched(
    directories: Sequence[Directory], track: Track = ONE_WORKER.track
) -> Iterator[list[Directory]]:
    """Yield the directories with all their files ready to open. Each holder is asked once."""
    ready = dict(zip(directories, directories, strict=True))
    listed = [each for each in ready if isinstance(each, Listed)]
    with ExitStack() as cleanup:
        for holder in dict.fromkeys(each.holder for each in listed):
            own = [each for each in listed if each.holder is holder]
            ready.update(zip(own, holder.fetch(own, track, cleanup), strict=True))
        yield [ready[each] for each in directories]
