"""Recognise problems that were trained on, by their context as a model sees it.

Two problems with one context have one answer, whatever their options, names or splits. RAVEN and
RAVEN-FAIR share contexts, and so do generated problems and the files exported from them.
"""

import hashlib
import uuid
from collections.abc import Container, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from raven_data.atlas import atlas_of
from raven_data.cache.dataset import Dataset, Mask, OnDemandPart, Part, StoredPart
from raven_data.cache.workers import chunks, n_workers
from raven_data.families.files import UNTOLD
from raven_data.generator.puzzle import GENERATED
from raven_data.problem import N_CONTEXT, DataError, Split
from raven_data.scene_records import SceneRecords

Hashes = NDArray[np.uint64]

_DIGEST_BYTES = hashlib.sha256().digest_size


@dataclass(frozen=True)
class TrainingContexts:
    """Holds the contexts of one dataset's training problems."""

    stored: Hashes
    on_demand: tuple[OnDemandPart, ...] = ()  # too many to make in advance

    @classmethod
    def of(cls, dataset: Dataset) -> "TrainingContexts":
        parts = [part for part in dataset.parts if part.split == "train"]
        with ThreadPoolExecutor(n_workers()) as pool:
            stored = pool.map(_hashes, [part for part in parts if isinstance(part, StoredPart)])
        on_demand = tuple(part for part in parts if isinstance(part, OnDemandPart))
        return cls(np.concatenate([np.empty(0, np.uint64), *stored]), on_demand)

    def marked(self, dataset: Dataset, splits: Container[Split]) -> Dataset:
        """Return the dataset with each problem of the splits marked if its context is here."""
        parts = (self.mark(x, dataset) if x.split in splits else x for x in dataset.parts)
        return replace(dataset, parts=tuple(parts))

    def mark(self, part: Part, dataset: Dataset) -> Part:
        """Return the part with each problem marked if its context is here."""
        hashes = _hashes(part)
        found = np.isin(hashes, self.stored)
        if GENERATED in dataset.name or UNTOLD in dataset.name:  # other generators' pixels differ
            for trained in self.on_demand:
                if trained.layout == part.layout:
                    found |= _by_number(trained, part, hashes)
        return replace(part, trained_on_bits=np.packbits(found).tobytes() if found.any() else b"")


def with_own_training_marked(dataset: Dataset) -> Dataset:
    """Mark the validation and test problems that repeat a context of the training split."""
    contexts = TrainingContexts.of(dataset)
    # The generator keeps each context to one split, so its problems need not be drawn for this.
    parts = (
        part
        if part.split == "train" or isinstance(part, OnDemandPart)
        else contexts.mark(part, dataset)
        for part in dataset.parts
    )
    return replace(dataset, parts=tuple(parts))


def packed(hashes: Hashes) -> bytes:
    """Serialise the hashes behind a checksum, for `unpacked` to read."""
    content = hashes.astype("<u8").tobytes()
    return hashlib.sha256(content).digest() + content


def unpacked(content: bytes) -> Hashes | None:
    """Return the hashes that `packed` wrote, or None if the content is damaged."""
    digest, body = content[:_DIGEST_BYTES], content[_DIGEST_BYTES:]
    return np.frombuffer(body, "<u8") if hashlib.sha256(body).digest() == digest else None


def _hash(panels: NDArray[np.uint8]) -> int:
    return int.from_bytes(hashlib.sha256(panels[:N_CONTEXT].tobytes()).digest()[:8])


def _hashes(part: Part) -> Hashes:
    """Return a hash of each context. Those of a stored part are kept beside its file."""
    if isinstance(part, OnDemandPart):
        return _computed(part)
    kept = part.path.with_name(f"contexts-{part.size}px-{part.checksum}.bin")
    if kept.exists() and (hashes := unpacked(kept.read_bytes())) is not None:
        return hashes
    hashes = _computed(part)
    draft = kept.with_name(f".{uuid.uuid4().hex}.draft")
    with suppress(PermissionError):  # another user's read-only cache is still usable
        draft.write_bytes(packed(hashes))
        draft.replace(kept)
    return hashes


def _computed(part: Part) -> Hashes:
    records = part.open()
    if isinstance(records, SceneRecords):
        codes = (records.scenes[np.array(rows)]["codes"] for rows in chunks(part.count))
        atlas = atlas_of(records.layout, part.size)
        panels = (atlas.draw(each[:, :N_CONTEXT]) for each in codes)
    else:
        assert isinstance(part, StoredPart)
        # Each chunk is mapped afresh, or the whole file would end up in this process's memory.
        maps = ((np.load(part.path, mmap_mode="r"), rows) for rows in chunks(part.count))
        panels = (mapped[rows.start : rows.stop]["panels"] for mapped, rows in maps)
    return np.array([_hash(each) for chunk in panels for each in chunk], np.uint64)


def _by_number(trained: OnDemandPart, part: Part, hashes: Hashes) -> Mask:
    """Compare each problem with the training problem of the same number, if there is one."""
    records = part.open()
    held = records.scenes[np.arange(part.count)] if isinstance(records, SceneRecords) else records
    numbers = held["number"].tolist()
    found = np.zeros(part.count, np.bool_)
    for row, number in enumerate(numbers):
        if (position := trained.source.position(number)) is not None:
            found[row] = _hash(trained.source.read(position, trained.size).panels) == hashes[row]
    return found


def check_held_out(parts: Sequence[Part], problems: str) -> None:
    """Raise DataError if most of the problems were trained on, or all of one layout."""
    layouts = dict.fromkeys(part.layout for part in parts)
    for layout in (None, *layouts):
        own = [part for part in parts if layout in (None, part.layout)]
        count, n_trained_on = sum(x.count for x in own), sum(x.n_trained_on for x in own)
        if n_trained_on == count if layout else 2 * n_trained_on > count:
            raise DataError(
                f"{n_trained_on:,} of the {count:,} {problems}{f' in {layout}' if layout else ''} "
                "have the context of a training problem, which leaves too few to score; hold out "
                "other problems (`platform data audit` lists the repeated ones)"
            )
