"""List a dataset at a URI, and download only the files that are read."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import BinaryIO

from filelock import FileLock
from pyarrow import fs

from raven_data.cache.location import cache_folder, require_room
from raven_data.cache.workers import Track, chunks
from raven_data.families.directories import Directory, Downloads, File, Listed
from raven_data.families.folders import inside_archive
from raven_data.families.names import is_archive, is_parquet
from raven_data.families.strays import may_belong_to_problem
from raven_data.problem import DataError
from raven_reports.store import Folder
from raven_solvers.training.spec import content_name

_N_DOWNLOADS = 16  # at once

Entry = tuple[int, int]  # a file's size and time


@dataclass(frozen=True, eq=False)
class _Store(Downloads):
    """Keeps the files at a URI, and copies them below `root` when they are fetched."""

    remote: Folder

    def open(self, path: Path, entry: Entry) -> BinaryIO:
        """Open the file where it is, so that a reader of Parquet takes only the parts it needs."""
        stream: BinaryIO = self.remote.filesystem.open_input_file(self._key(path))
        return stream

    def fetch(self, directories: list[Listed], track: Track, cleanup: ExitStack) -> list[Listed]:
        files = ((x.path / name, entry) for x in directories for name, entry in x.files.items())
        with FileLock(_lock_of(self.root)), ThreadPoolExecutor(_N_DOWNLOADS) as pool:
            missing = [(path, entry) for path, entry in files if not _is_copy(path, entry)]
            require_room(sum(size for _, (size, _) in missing), self.root)
            lots = chunks(len(missing))
            for lot in track(lots, "Downloading", len(lots)):
                list(pool.map(self._download, missing[lot.start : lot.stop]))
        copies = Downloads(self.uri, self.root)
        return [replace(each, holder=copies) for each in directories]

    def _key(self, path: Path) -> str:
        return f"{self.remote.path}/{path.relative_to(self.root)}"

    def _download(self, file: tuple[Path, Entry]) -> None:
        path, (_, time) = file
        try:
            source = self.remote.filesystem.open_input_stream(self._key(path), compression=None)
        except OSError as error:
            raise DataError(f"cannot download {self.address(path, None)}: {error}") from error
        with source:
            Folder.at(str(path.parent)).write_from(path.name, source)
        os.utime(path, ns=(time, time))


def _lock_of(root: Path) -> Path:
    return root.parent.with_suffix(".lock")


def _is_copy(path: Path, entry: Entry) -> bool:
    return path.is_file() and (path.stat().st_size, path.stat().st_mtime_ns) == entry


def directory_at_uri(uri: str, track: Track) -> Directory:
    """Return the folder, archive, folder in an archive or Parquet file at a URI."""
    remote = Folder.at(uri)
    path = PurePosixPath(remote.path)
    try:
        for depth, place in enumerate((path, *path.parents)):
            is_packed = is_archive(place.name) or (is_parquet(place.name) and not depth)
            if is_packed and (file := remote.filesystem.get_file_info(str(place))).is_file:
                break
        else:
            selector = fs.FileSelector(remote.path, recursive=True)
            return _listed(uri, remote, remote.filesystem.get_file_info(selector), uri)
    except OSError as error:
        raise DataError(f"cannot list {remote}: {error}") from error
    start, mark, query = uri.partition("?")
    above = start.rstrip("/").rsplit("/", depth + 1)[0] + mark + query
    folder = _listed(above, replace(remote, path=str(place.parent)), [file], file.path)
    if is_parquet(place.name):
        return folder
    return inside_archive(File(folder, place.name), path.relative_to(place).parts, track)


def _listed(uri: str, remote: Folder, files: list[fs.FileInfo], key: str) -> Listed:
    """Arrange the files that may hold problems, and delete the copies of any that are gone."""
    top = PurePosixPath(remote.path)
    root = cache_folder() / "downloads" / content_name([key, ()]) / (top.name.strip(".") or "top")
    listed, copies = Listed(root, _Store(uri, root, remote)), set()
    for file in files:
        name = file.base_name
        if file.is_file and (may_belong_to_problem(name) or is_archive(name) or is_parquet(name)):
            steps = PurePosixPath(file.path).relative_to(top).parts
            if ".." in steps:
                raise DataError(
                    f"{file.path} cannot be downloaded, since its name has `..`; rename it"
                )
            listed.made(steps[:-1]).files[name] = file.size, file.mtime_ns
            copies.add("/".join(steps))
    if root.exists():
        with FileLock(_lock_of(root)):
            for gone in set(Folder.at(str(root)).files()) - copies:
                (root / gone).unlink()
    return listed
