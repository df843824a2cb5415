"""Read sources once into the per-user cache, and find them there afterwards."""

import hashlib
import json
import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from raven_data.checksums import checksum_of, stamp_of
from raven_data.contexts import with_own_training_marked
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
    """Check what the cache holds against its checksums, and write what is missing or damaged."""
    root = _root()
    drafts = [Draft(source, size, root) for source in sources if not _is_drawn(source)]
    with ThreadPoolExecutor(workers.count) as pool:
        manifests = dict(zip(drafts, pool.map(_sound_manifest, drafts), strict=True))
    if unmade := [draft for draft in drafts if not manifests[draft]]:
        with ExitStack() as locks:
            for folder in sorted(draft.folder for draft in unmade):  # in one order: no deadlock
                locks.enter_context(FileLock(f"{folder}.lock"))
            if still_unmade := [draft for draft in unmade if not _sound_manifest(draft)]:
                _write(still_unmade, root, workers)
            manifests |= {draft: _manifest(draft) for draft in unmade}

    by_origin = {draft.source.origin: draft for draft in drafts}
    parts: list[Part] = []
    names = []
    for source in sources:
        layout, split, count = source.layout, source.split, len(source)
        if isinstance(source, GeneratedSource) and _is_drawn(source):
            parts.append(
                DrawnPart(layout=layout, split=split, count=count, source=source, size=size)
            )
            names.append(_generated_manifest(source))
            continue
        draft = by_origin[source.origin]
        manifest = manifests[draft]
        names.append(manifest)
        parts.append(
            StoredPart(
                layout=layout,
                split=split,
                count=count,
                labels=tuple(manifest["labels"]),
                path=_file_of(draft),
                checksum=manifest["checksum"],
                stamp=manifest["stamp"],
            )
        )
    return with_own_training_marked(Dataset(_name(sources, names), size, tuple(parts)))


def generated_name(sources: Sequence[GeneratedSource]) -> str:
    """Return what `prepare` would call the dataset, without drawing any of it."""
    return _name(sources, list(map(_generated_manifest, sources)))


def is_prepared(sources: Sequence[Source], size: int) -> bool:
    return all(_sound_manifest(Draft(source, size, _root())) for source in sources)


def _root() -> Path:
    return cache_folder() / f"prepared-v{FORMAT_VERSION}"


def _file_of(draft: Draft) -> Path:
    return draft.destination / f"{draft.source.split}.npy"


def _generated_manifest(source: GeneratedSource) -> dict[str, Any]:
    return {"variant": source.variant(), "fingerprint": source.stamp()}


def _manifest(draft: Draft) -> dict[str, Any]:
    stored = json.loads((draft.destination / MANIFEST).read_bytes())
    return {**stored, "stamp": stamp_of(_file_of(draft))}


def _sound_manifest(draft: Draft) -> dict[str, Any]:
    """Return nothing if the part is absent or damaged, or has no checksum to tell by."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        manifest = _manifest(draft)
        if manifest["checksum"] == checksum_of(_file_of(draft)):
            return manifest
    return {}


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
    for draft in drafts:
        if draft.destination.exists():  # and is not sound
            shutil.rmtree(draft.destination)
    sizes = (len(rows) * each.record_type.itemsize for each in drafts for rows in each.missing())
    require_room(sum(sizes), root)
    tasks = [task for draft in drafts for task in draft.begin()]
    faults = [fault for each in workers.map(write_chunk, tasks, "Preparing") for fault in each]
    for draft in drafts:
        if not draft.missing():
            draft.finish()
    refuse_damaged(faults)
