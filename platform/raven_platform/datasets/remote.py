"""Pass prepared data to a cluster's nodes by the workspace."""

import shutil
import socket
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path

from filelock import FileLock

from raven_data.cache.checksums import checksum_of, stamp_of
from raven_data.cache.dataset import Dataset, StoredPart
from raven_data.cache.holds import Hold
from raven_data.cache.location import fetched_folder
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder, StorageError

UNSHARED = "does not see the workspace"
DAMAGED_UPLOAD = "does not match its checksum"
NO_ROOM = "has no room for the data"


def shared_name(part: StoredPart) -> str:
    return f"{part.layout}-{part.split}-{part.checksum}.npy"


def _damage_note(name: str) -> str:
    """Name the file by which a node asks for an upload again. Checking it here would be slow."""
    return f"{name}.damaged"


def publish(dataset: Dataset, workspace: Workspace) -> None:
    for part in dataset.stored_parts:
        name = shared_name(part)
        is_damaged = workspace.data.size(_damage_note(name)) is not None
        if is_damaged or workspace.data.size(name) != part.path.stat().st_size:
            part.check()
            with part.path.open("rb") as source:
                workspace.data.write_from(name, source)
            workspace.data.delete(_damage_note(name))


def fetched(dataset: Dataset, workspace: Workspace) -> Dataset:
    """Return the same data on this node's disk, where it is fetched once."""

    def absent() -> set[str]:
        names = map(shared_name, dataset.stored_parts)
        return {name for name in names if not (fetched_folder() / name).exists()}

    # One trial fetches at a time, or another's half-written file would be counted twice.
    with FileLock(fetched_folder() / "room.lock") if absent() else nullcontext():
        _check_room(sum(workspace.data.size(name) or 0 for name in absent()))
        parts = (
            _fetched(part, workspace) if isinstance(part, StoredPart) else part
            for part in dataset.parts
        )
        return replace(dataset, parts=tuple(parts))


def _check_room(needed: int) -> None:
    if needed and needed > (free := shutil.disk_usage(fetched_folder()).free):
        raise StorageError(
            f"{socket.gethostname()} {NO_ROOM}: it needs {needed / 1e9:.1f} GB in "
            f"{fetched_folder()}, which has {free / 1e9:.1f} GB free; raise VolumeSize in "
            "cluster.yaml, set RAVEN_PLATFORM_CACHE on the nodes, or --set data.max_train=N"
        )


def _fetched(part: StoredPart, workspace: Workspace) -> StoredPart:
    name = shared_name(part)
    # Asked even when the file is here: results written to an unshared folder would be lost.
    if workspace.data.size(name) is None:
        node = socket.gethostname()
        raise StorageError(f"{node} {UNSHARED} {workspace.folder}; every node must share it")
    copy = fetched_folder() / name
    with FileLock(f"{copy}.lock"):
        if not _is_sound(copy, part.checksum):
            with workspace.data.open(name) as source:
                Folder.at(str(copy.parent)).write_from(name, source)
            if not _is_sound(copy, part.checksum):
                workspace.data.write(_damage_note(name), b"")
                raise StorageError(
                    f"{workspace.data}/{name} {DAMAGED_UPLOAD}; "
                    "repeating the command uploads it again"
                )
        return replace(part, path=copy, stamp=stamp_of(copy), hold=Hold(copy))


def _is_sound(copy: Path, checksum: str) -> bool:
    """Read the copy through only if it has been written to since a trial last did so."""
    if not copy.exists():
        return False
    checked, stamp = copy.with_suffix(".checked"), stamp_of(copy).encode()
    if checked.exists() and checked.read_bytes() == stamp:
        return True
    if checksum_of(copy) != checksum:
        return False
    checked.write_bytes(stamp)
    return True
