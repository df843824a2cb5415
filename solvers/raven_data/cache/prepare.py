"""Read sources once into the per-user cache, and find them there afterwards."""

import hashlib
import json
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from raven_data.cache.checksums import checksum_of, stamp_of
from raven_data.cache.contexts import with_own_training_marked
from raven_data.cache.dataset import Dataset, OnDemandPart, Part, StoredPart
from raven_data.cache.freeing import free
from raven_data.cache.holds import Hold
from raven_data.cache.location import prepared_folder, require_room
from raven_data.cache.workers import ONE_WORKER, Workers
from raven_data.cache.writer import MANIFEST, Draft, write_chunk
from raven_data.families.sources import GeneratedSource, Source, readable, variant_of
from raven_data.problem import FULL_SIZE, DataError, refuse_damaged

# The most generated problems that are stored for one layout and split. They take a core minutes,
# so a larger split is made on demand.
MAX_STORED = 150_000


def prepare(sources: Sequence[Source], size: int, workers: Workers = ONE_WORKER) -> Dataset:
    """Return the sources as a dataset whose panels have `size` pixels a side.

    What the cache holds is checked against its checksums, and what is missing or damaged is
    written. Nothing frees it while this process keeps the dataset or one of its parts.
    """
    root = prepared_folder()
    drafts = [Draft(source, size, root) for source in sources if not _is_on_demand(source)]
    with ThreadPoolExecutor(workers.count) as pool:
        manifests = dict(zip(drafts, pool.map(_valid_manifest, drafts), strict=True))
    if unmade := [draft for draft in drafts if not manifests[draft]]:
        with ExitStack() as locks:
            for folder in sorted(draft.folder for draft in unmade):  # a fixed order avoids deadlock
                locks.enter_context(FileLock(f"{folder}.lock"))
            if still_unmade := [draft for draft in unmade if not _valid_manifest(draft)]:
                _write(still_unmade, root, workers)
            manifests |= {draft: _manifest(draft) for draft in unmade}
    _free_superseded(drafts, root)

    by_origin = {draft.source.origin: draft for draft in drafts}
    parts: list[Part] = []
    names = []
    for source in sources:
        layout, split, count = source.layout, source.split, len(source)
        if isinstance(source, GeneratedSource) and _is_on_demand(source):
            parts.append(
                OnDemandPart(layout=layout, split=split, count=count, size=size, source=source)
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
                size=size,
                labels=tuple(manifest["labels"]),
                path=_file_of(draft),
                checksum=manifest["checksum"],
                stamp=manifest["stamp"],
                hold=draft.hold,
                family=manifest.get("family"),
                size_in_files=manifest.get("size_in_files", FULL_SIZE),
            )
        )
    _check_one_family(parts)
    return with_own_training_marked(Dataset(_name(sources, names), size, tuple(parts)))


def _check_one_family(parts: list[Part]) -> None:
    examples = {part.geometry.family: f"{part.split} problems of {part.layout}" for part in parts}
    if len(examples) > 1:
        mixed = " and ".join(f"the {example} are {name}'s" for name, example in examples.items())
        raise DataError(f"{mixed}; keep the two datasets in separate folders")


def generated_name(sources: Sequence[GeneratedSource]) -> str:
    """Return what `prepare` would call the dataset, without making any of it."""
    return _name(sources, list(map(_generated_manifest, sources)))


def is_prepared(sources: Sequence[Source], size: int) -> bool:
    """Return whether the cache holds every source, undamaged, at this size."""
    return all(_valid_manifest(Draft(source, size, prepared_folder())) for source in sources)


def _file_of(draft: Draft) -> Path:
    return draft.destination / f"{draft.source.split}.npy"


def _generated_manifest(source: GeneratedSource) -> dict[str, Any]:
    return {"variant": source.variant(), "fingerprint": source.stamp()}


def _manifest(draft: Draft) -> dict[str, Any]:
    stored = json.loads((draft.destination / MANIFEST).read_bytes())
    return {**stored, "stamp": stamp_of(_file_of(draft))}


def _valid_manifest(draft: Draft) -> dict[str, Any]:
    """Return the manifest, or {} if the part is absent, is damaged or has no checksum."""
    with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
        draft.hold = Hold(_file_of(draft))
        manifest = _manifest(draft)
        if manifest["checksum"] == checksum_of(_file_of(draft)):
            return manifest
    return {}


def _free_superseded(drafts: list[Draft], root: Path) -> None:
    """Free the copies that were made before these files' sizes or times changed.

    A `chmod` cannot be told from a quiet edit without reading the files, so it too makes a copy.
    """
    current = {draft.destination for draft in drafts}
    selections = {x.selection for x in drafts if not isinstance(x.source, GeneratedSource)}
    for path in list(root.glob(f"*px-*/{MANIFEST}")) if selections else ():
        with suppress(OSError, ValueError, KeyError, TypeError):
            is_ours = json.loads(path.read_bytes())["selection"] in selections
            if is_ours and path.parent not in current:
                free(path.parent)


def _name(sources: Sequence[Source], manifests: list[dict[str, Any]]) -> str:
    fingerprints = [
        [source.layout, source.split, manifest["fingerprint"]]
        for source, manifest in zip(sources, manifests, strict=True)
    ]
    fingerprint = hashlib.sha256(json.dumps(fingerprints).encode()).hexdigest()
    return f"{variant_of({each['variant'] for each in manifests})}@{fingerprint[:12]}"


def _is_on_demand(source: Source) -> bool:
    return isinstance(source, GeneratedSource) and len(source) > MAX_STORED


def _write(drafts: list[Draft], root: Path, workers: Workers) -> None:
    """Write the drafts. If the call is interrupted or fails, the next one resumes them."""
    for draft in drafts:
        if draft.destination.exists():  # then it is damaged
            shutil.rmtree(draft.destination)
    sizes = (len(rows) * each.record_type.itemsize for each in drafts for rows in each.missing())
    require_room(sum(sizes), root)
    with readable([draft.source for draft in drafts], workers.track) as sources:
        for draft, source in zip(drafts, sources, strict=True):
            draft.read_from(source)
        tasks = [task for draft in drafts for task in draft.begin()]
        faults = [fault for each in workers.map(write_chunk, tasks, "Preparing") for fault in each]
        for draft in drafts:
            if not draft.missing():
                draft.finish()
    refuse_damaged(faults)
