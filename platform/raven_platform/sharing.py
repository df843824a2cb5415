"""Prepared data on a cluster: put in the workspace once, and fetched once by each node."""

import socket
from dataclasses import replace

from filelock import FileLock

from raven_data.cache import FORMAT_VERSION, cache_folder
from raven_data.prepared import Dataset, DrawnPart, Part
from raven_platform.failures import UNSHARED
from raven_platform.workspace import Workspace
from raven_reports.folder import Folder, StorageError


def shared_name(dataset: Dataset, part: Part) -> str:
    return (
        f"v{FORMAT_VERSION}-{dataset.fingerprint}-{dataset.size}px-{part.layout}-{part.split}.npy"
    )


def publish(dataset: Dataset, workspace: Workspace) -> None:
    for part in dataset.stored_parts:
        name = shared_name(dataset, part)
        if workspace.data.size(name) != part.path.stat().st_size:  # absent, or cut short
            with part.path.open("rb") as source:
                workspace.data.write_from(name, source)


def fetched(dataset: Dataset, workspace: Workspace) -> Dataset:
    """The same data, on this node's disk."""
    root = cache_folder() / "fetched"
    parts: list[Part] = []
    for part in dataset.parts:
        if isinstance(part, DrawnPart):
            parts.append(part)
            continue
        name = shared_name(dataset, part)
        # Asked even when the file is here: results written to an unshared folder would be lost.
        if workspace.data.size(name) is None:
            node = socket.gethostname()
            raise StorageError(f"{node} {UNSHARED} {workspace.folder}; every node must share it")
        with FileLock(root / f"{name}.lock"):
            if not (root / name).exists():
                with workspace.data.open(name) as source:
                    Folder.at(str(root)).write_from(name, source)
        parts.append(replace(part, path=root / name))
    return replace(dataset, parts=tuple(parts))
