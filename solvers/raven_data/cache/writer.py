"""Write one source's prepared file.

Any process may write any chunk, and leaves a receipt for it.
"""

import hashlib
import json
import os
import shutil
import zlib
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.format import write_array_header_1_0

from raven_data.cache.checksums import checksum_of
from raven_data.cache.holds import Hold
from raven_data.cache.workers import chunks
from raven_data.code.edits import edit_mark
from raven_data.families.files import FolderSource
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import GeneratedSource, Source
from raven_data.problem import FULL_SIZE, DataError, shrunk
from raven_data.records import Label, Records, fill, record_type
from raven_data.scene_records import make_scenes, scene_type

MANIFEST = "manifest.json"


def _digest(*texts: str) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()


class Chunk(NamedTuple):
    """Holds the arguments of one call of `write_chunk`."""

    source: Source
    size: int
    file: Path
    offset: int  # in bytes
    receipt: Path


class Draft:
    """Manages the folder in which one source's file is being written.

    The folder takes its final name only when it is complete, so no reader ever sees half of it.

    Until then it is named after where the problems lie, and each receipt after its chunk's files.
    So after a damaged file is replaced, only that chunk is read again.
    """

    def __init__(self, source: Source, size: int, root: Path) -> None:
        self.source, self._size = source, size
        layout = LAYOUTS[source.layout]
        if isinstance(source, GeneratedSource):
            self.record_type, kind = scene_type(layout), f"{layout.name}-scenes"
        else:
            self.record_type, kind = record_type(layout, size), f"{layout.name}-{size}px"
        edits = edit_mark(__name__)  # edited code may read or resize differently
        stamps = {rows: source.cut(rows).stamp() + edits for rows in chunks(len(source))}
        self.destination = root / f"{kind}-{_digest(*stamps.values())[:16]}"
        self.folder = root / f"{kind}-{_digest(source.origin)[:16]}.draft"
        self.hold: Hold | None = None  # on the finished file
        # Copies that agree in this are of the same files, and only the latest is ever found again.
        names = source.names if isinstance(source, FolderSource) else [source.stamp()]
        self.selection = _digest(kind, source.origin, edits, *names)
        self._receipts = {
            rows: self.folder / "receipts" / f"{rows.start}-{_digest(stamp)}"
            for rows, stamp in stamps.items()
        }

    def read_from(self, source: Source) -> None:
        """Take the source in its readable form, whose files have told their family."""
        self.source = source
        if isinstance(source, FolderSource):
            self.record_type = record_type(source.geometry, self._size)

    def missing(self) -> list[range]:
        """Return the rows of each chunk that has no receipt."""
        return [rows for rows, receipt in self._receipts.items() if not receipt.exists()]

    def begin(self) -> list[Chunk]:
        """Create or reopen the file, and return the chunks that earlier attempts left undone."""
        (self.folder / "receipts").mkdir(parents=True, exist_ok=True)
        for stale in set(self.folder.glob("receipts/*")) - set(self._receipts.values()):
            stale.unlink()
        file, width = self.folder / f"{self.source.split}.npy", self.record_type.itemsize
        file.touch()
        with file.open("r+b") as stream:
            # NumPy pads the header, so that the records stay in place whatever their count.
            header = {"descr": self.record_type.descr, "fortran_order": False}
            write_array_header_1_0(stream, header | {"shape": (len(self.source),)})
            start = stream.tell()
            stream.truncate(start + len(self.source) * width)
            for rows, receipt in self._receipts.items():
                if receipt.exists():
                    stream.seek(start + rows.start * width)
                    if not _matches_receipt(receipt, stream.read(len(rows) * width)):
                        receipt.unlink()
        return [
            Chunk(
                self.source.cut(rows),
                self._size,
                file,
                start + rows.start * width,
                self._receipts[rows],
            )
            for rows in self.missing()
        ]

    def finish(self) -> None:
        """Write the manifest, and give the folder its final name."""
        receipts = [json.loads(each.read_bytes()) for each in self._receipts.values()]
        content = _digest(*(receipt["digest"] for receipt in receipts))
        manifest: dict[str, Any] = {
            "variant": self.source.variant(),
            "fingerprint": self.source.stamp()
            if isinstance(self.source, GeneratedSource)
            else content,
            "checksum": checksum_of(self.folder / f"{self.source.split}.npy"),
            "selection": self.selection,
            "labels": sorted(set.intersection(*(set(each["labels"]) for each in receipts))),
        }
        if isinstance(self.source, FolderSource):
            manifest["family"] = self.source.family
            manifest["size_in_files"] = min(each.get("size", FULL_SIZE) for each in receipts)
        (self.folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        self.hold = Hold(self.folder / f"{self.source.split}.npy")
        self.folder.rename(self.destination)
        shutil.rmtree(self.destination / "receipts")


def _matches_receipt(receipt: Path, content: bytes) -> bool:
    with suppress(ValueError, KeyError):
        return bool(json.loads(receipt.read_bytes())["checksum"] == zlib.crc32(content))
    return False


def write_chunk(source: Source, size: int, file: Path, offset: int, receipt: Path) -> list[str]:
    """Write one chunk and its receipt, or else return what is wrong with each damaged file."""
    content: dict[str, Any]
    faults: list[str]
    if isinstance(source, GeneratedSource):
        records, faults = make_scenes(source, range(len(source))), []
        content = {"digest": "", "labels": source.labels}
    else:
        records, content, faults = _read(source, size)
    if not faults:
        with file.open("r+b") as stream:
            stream.seek(offset)
            stream.write(records.view(np.uint8).data)
            stream.flush()
            os.fsync(stream.fileno())
        content["checksum"] = zlib.crc32(records.view(np.uint8).data)
        draft = receipt.with_suffix(".draft")
        draft.write_text(json.dumps(content), encoding="utf-8")
        draft.replace(receipt)
    return faults


def _read(source: FolderSource, size: int) -> tuple[Records, dict[str, Any], list[str]]:
    layout, least_size = source.geometry, FULL_SIZE
    records = np.zeros(len(source), record_type(layout, size))
    digest, faults = hashlib.sha256(), []
    labels: set[Label] = {"rules", "objects"}
    for position, record in enumerate(records):
        try:
            problem = source.read(position)
        except DataError as error:
            faults.append(str(error))
            continue
        panels = shrunk(problem.panels, size, source.file(position))
        least_size = min(least_size, problem.panels.shape[-1])
        fill(record, source.number(position), replace(problem, panels=panels), layout)
        labels &= problem.labels
        # Hash the files' own panels, so that a dataset has one name at every size.
        digest.update(repr((source.number(position), problem.target)).encode())
        digest.update(problem.panels.tobytes())
        digest.update(record["rule_matrix"].tobytes())
        if problem.scene:
            digest.update(record["objects"].tobytes())
    content = {"digest": digest.hexdigest(), "labels": sorted(labels), "size": least_size}
    return records, content, faults
