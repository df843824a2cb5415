"""Read a source once into the per-user cache, and find it there afterwards."""

import hashlib
import json
import os
import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from filelock import FileLock
from platformdirs import user_cache_path

from raven_data.prepared import Dataset, Part, record_type
from raven_data.problem import SPLITS, DataError
from raven_data.sources import Source

FORMAT_VERSION = 1
_MANIFEST = "manifest.json"
_MAX_NAMED_FILES = 20

# Wraps a loop over problems, given a description, to show progress.
Track = Callable[[Sequence[int], str], Iterable[int]]


def cache_folder() -> Path:
    chosen = os.environ.get("RAVEN_PLATFORM_CACHE")
    return Path(chosen).expanduser().absolute() if chosen else user_cache_path("raven-platform")


def prepare(sources: Sequence[Source], size: int, track: Track = lambda items, _: items) -> Dataset:
    parts: list[Part] = []
    manifests = []
    for source in sources:
        folder = _prepared_folder(source, size, track)
        manifest = json.loads((folder / _MANIFEST).read_text(encoding="utf-8"))
        manifests.append(manifest)
        parts += [
            Part(source.layout, split, manifest["counts"][split], folder / f"{split}.npy")
            for split in SPLITS
            if split in manifest["counts"]
        ]
    variant = "+".join(sorted({manifest["variant"] for manifest in manifests}))
    fingerprint = _digest([manifest["fingerprint"] for manifest in manifests])
    return Dataset(f"{variant}@{fingerprint[:12]}", size, tuple(parts))


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()


def _prepared_folder(source: Source, size: int, track: Track) -> Path:
    root = cache_folder() / f"prepared-v{FORMAT_VERSION}"
    folder = root / f"{source.layout}-{size}px-{_digest(source.stamp())[:16]}"
    root.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            # The folder takes its name only when whole, so an interruption leaves no half set.
            draft = folder.with_suffix(".draft")
            draft.mkdir(exist_ok=True)
            try:
                _write(source, size, draft, track)
                draft.rename(folder)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    return folder


def _write(source: Source, size: int, folder: Path, track: Track) -> None:
    index = source.index()
    counts = Counter(split for _, split in index)
    dtype = record_type(size)
    needed, free = len(index) * dtype.itemsize, shutil.disk_usage(folder).free
    if needed > free:
        raise DataError(
            f"{source.layout} needs {needed / 1e9:.1f} GB in {folder.parent}, which has "
            f"{free / 1e9:.1f} GB free; set RAVEN_PLATFORM_CACHE to a folder on a larger disk"
        )
    content = hashlib.sha256(source.layout.encode())
    damaged = []
    with ExitStack() as stack:
        streams = {
            split: stack.enter_context((folder / f"{split}.npy").open("wb")) for split in counts
        }
        for split, stream in streams.items():
            header = {"descr": dtype.descr, "fortran_order": False, "shape": (counts[split],)}
            np.lib.format.write_array_header_1_0(stream, header)
        for position in track(range(len(index)), f"Preparing {source.layout}"):
            number, split = index[position]
            try:
                problem, original = source.read(position, size)
            except DataError as error:
                damaged.append(str(error))
                continue
            record = np.array((number, problem.target, problem.rule_matrix, problem.panels), dtype)
            streams[split].write(record.tobytes())
            content.update(f"{number}/{split}/{problem.target}".encode())
            content.update(problem.rule_matrix.tobytes())
            content.update(original)
    if damaged:
        shown = damaged[:_MAX_NAMED_FILES] + ["..."] * (len(damaged) > _MAX_NAMED_FILES)
        raise DataError("\n  ".join([f"replace or remove {len(damaged)} damaged file(s):", *shown]))
    manifest = {"variant": source.variant(), "fingerprint": content.hexdigest(), "counts": counts}
    (folder / _MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
