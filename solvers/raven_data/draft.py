"""One source's prepared file in the making. Any process writes any chunk, and leaves a receipt."""

import hashlib
import json
import os
import shutil
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import open_memmap

from raven_data.layouts import LAYOUTS
from raven_data.prepared import DrawnRecords
from raven_data.problem import DataError, resize
from raven_data.records import Label, Records, fill, record_type
from raven_data.sources import FolderSource, GeneratedSource, Source
from raven_data.workers import chunks

MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Draft:
    """The folder takes its own name only when whole, so no reader ever sees half of it."""

    source: Source
    size: int
    destination: Path

    @property
    def _folder(self) -> Path:
        return self.destination.with_name(f"{self.destination.name}.draft")

    @property
    def _file(self) -> Path:
        return self._folder / f"{self.source.split}.npy"

    @property
    def record_type(self) -> np.dtype:
        return record_type(LAYOUTS[self.source.layout], self.size)

    def _receipt(self, rows: range) -> Path:
        return self._folder / "receipts" / str(rows.start)

    def missing(self) -> list[range]:
        return [rows for rows in chunks(len(self.source)) if not self._receipt(rows).exists()]

    def tasks(self) -> list[tuple[Source, int, Path, int, Path]]:
        """Arguments of `write_chunk` for what earlier attempts left undone."""
        missing, shape = self.missing(), (len(self.source),)
        (self._folder / "receipts").mkdir(parents=True, exist_ok=True)
        mode = "w+" if missing == chunks(len(self.source)) else "r"
        start = open_memmap(self._file, mode, self.record_type, shape).offset
        return [
            (
                self.source.cut(rows),
                self.size,
                self._file,
                start + rows.start * self.record_type.itemsize,
                self._receipt(rows),
            )
            for rows in missing
        ]

    def finish(self) -> None:
        receipts = [
            json.loads(self._receipt(rows).read_bytes()) for rows in chunks(len(self.source))
        ]
        digests = "".join(receipt["digest"] for receipt in receipts)
        is_generated = isinstance(self.source, GeneratedSource)
        manifest = {
            "variant": self.source.variant(),
            "fingerprint": self.source.stamp()
            if is_generated
            else hashlib.sha256(digests.encode()).hexdigest(),
            "labels": sorted(set.intersection(*(set(each["labels"]) for each in receipts))),
        }
        (self._folder / MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")
        self._folder.rename(self.destination)
        shutil.rmtree(self.destination / "receipts")

    def discard(self) -> None:
        shutil.rmtree(self._folder)


def write_chunk(source: Source, size: int, file: Path, offset: int, receipt: Path) -> list[str]:
    """Returns what is wrong with each damaged file."""
    content: dict[str, Any]
    faults: list[str]
    if isinstance(source, GeneratedSource):
        records, faults = DrawnRecords(source, size)[:], []
        content = {"digest": "", "labels": ["objects", "rules"]}
    else:
        records, content, faults = _read(source, size)
    if not faults:
        with file.open("r+b") as stream:
            stream.seek(offset)
            stream.write(records.view(np.uint8).data)
            stream.flush()
            os.fsync(stream.fileno())
        draft = receipt.with_suffix(".draft")
        draft.write_text(json.dumps(content), encoding="utf-8")
        draft.replace(receipt)
    return faults


def _read(source: FolderSource, size: int) -> tuple[Records, dict[str, Any], list[str]]:
    layout = LAYOUTS[source.layout]
    records = np.zeros(len(source), record_type(layout, size))
    digest, faults = hashlib.sha256(), []
    labels: set[Label] = {"rules", "objects"}
    for position, record in enumerate(records):
        try:
            problem = source.read(position)
        except DataError as error:
            faults.append(str(error))
            continue
        panels = np.stack([resize(panel, size) for panel in problem.panels])
        fill(record, source.number(position), replace(problem, panels=panels), layout)
        labels &= problem.labels
        # Of the original, so that a dataset has one name at every size.
        digest.update(repr((source.number(position), problem.target)).encode())
        digest.update(problem.panels.tobytes())
        digest.update(record["rule_matrix"].tobytes())
        if problem.scene:
            digest.update(record["objects"].tobytes())
    return records, {"digest": digest.hexdigest(), "labels": sorted(labels)}, faults
