"""Read sources once into the per-user cache, and find them there afterwards."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from raven_data.draft import MANIFEST, Draft, write_chunk
from raven_data.prepared import Dataset, DrawnPart, Part, StoredPart
from raven_data.problem import DataError, refuse_damaged
from raven_data.sources import GeneratedSource, Source, variant_of
from raven_data.workers import ONE_WORKER, Workers

FORMAT_VERSION = 1
MAX_STORED = 60_000  # generated problems of one layout and split; more are drawn on demand


def cache_folder() -> Path:
    if chosen := os.environ.get("RAVEN_PLATFORM_CACHE"):
        return Path(os.path.expanduser(chosen)).absolute()
    return user_cache_path("raven-platform")


def require_room(needed: int, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if needed > (free := shutil.disk_usage(folder).free):
        raise DataError(
            f"the data needs {needed / 1e9:.1f} GB in {folder}, which has {free / 1e9:.1f} GB "
            "free; set RAVEN_PLATFORM_CACHE to a folder on a larger disk, or take a subset with "
            "--set data.max_train=N --set data.max_held_out=N"
        )


def prepare(sources: Sequence[Source], size: int, workers: Workers = ONE_WORKER) -> Dataset:
    root = _root()
    drafts = [Draft(source, size, root) for source in sources if not _is_drawn(source)]
    if unmade := [draft for draft in drafts if not draft.destination.exists()]:
        with ExitStack() as locks:
            for folder in sorted(draft.folder for draft in unmade):  # in one order: no deadlock
                locks.enter_context(FileLock(f"{folder}.lock"))
            if unmade := [draft for draft in unmade if not draft.destination.exists()]:
                _write(unmade, root, workers)

    parts: list[Part] = []
    folders = {draft.source.origin: draft.destination for draft in drafts}
    manifests = [_manifest(source, folders.get(source.origin)) for source in sources]
    for source, manifest in zip(sources, manifests, strict=True):
        layout, split, count = source.layout, source.split, len(source)
        if isinstance(source, GeneratedSource) and _is_drawn(source):
            parts.append(
                DrawnPart(layout=layout, split=split, count=count, source=source, size=size)
            )
        else:
            labels, path = tuple(manifest["labels"]), folders[source.origin] / f"{split}.npy"
            parts.append(
                StoredPart(layout=layout, split=split, count=count, labels=labels, path=path)
            )
    return Dataset(_name(sources, manifests), size, tuple(parts))


def known_name(sources: Sequence[Source], size: int) -> str | None:
    """What `prepare` would call the dataset; None if that takes reading its files."""
    folders = [
        None if isinstance(source, GeneratedSource) else Draft(source, size, _root()).destination
        for source in sources
    ]
    if not all(folder.exists() for folder in folders if folder):
        return None
    return _name(sources, list(map(_manifest, sources, folders)))


def _root() -> Path:
    return cache_folder() / f"prepared-v{FORMAT_VERSION}"


def _manifest(source: Source, folder: Path | None) -> dict[str, Any]:
    if folder is None:
        return {"variant": source.variant(), "fingerprint": source.stamp()}
    manifest: dict[str, Any] = json.loads((folder / MANIFEST).read_bytes())
    return manifest


def _name(sources: Sequence[Source], manifests: list[dict[str, Any]]) -> str:
    fingerprints = [
        [source.layout, source.split, manifest["fingerprint"]]
        for source, manifest in zip(sources, manifests, strict=True)
    ]
    fingerprint = hashlib.sha256(json.dumps(fingerprints).encode()).hexdigest()
    return f"{variant_of({each['variant'] for each in manifests})}@{fingerprint[:12]}"


def _is_drawn(source: Source) -> bool:
    return isinstance(source, GeneratedSource) and len(source) > MAX_STORED


def _write(drafts: list[Draft], root: Path, workers: Workers) -> None:
    """An interrupted or refused call leaves its drafts, and the next goes on from them."""
    sizes = (len(rows) * each.record_type.itemsize for each in drafts for rows in each.missing())
    require_room(sum(sizes), root)
    tasks = [task for draft in drafts for task in draft.begin()]
    faults = [fault for each in workers.map(write_chunk, tasks, "Preparing") for fault in each]
    for draft in drafts:
        if not draft.missing():
            draft.finish()
    refuse_damaged(faults)
