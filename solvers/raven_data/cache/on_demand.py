"""Make each scene of a very large split when it is first asked for, and then keep it.

A file has a place for every scene of a split, whatever the count. Each scene has its own checksum,
so one that is absent, half-written or damaged is simply made again, and writers need no lock.
"""

import hashlib
import zlib
from pathlib import Path

import numpy as np

from raven_data.cache.holds import Hold
from raven_data.cache.location import prepared_folder
from raven_data.code.edits import edit_mark
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import GeneratedSource
from raven_data.records import Records
from raven_data.scene_records import Rows, make_scenes, scene_type

_CHECKSUM_BYTES = 4


class OnDemandScenes:
    """Gives a source's scenes by row, and makes those that its file does not hold yet."""

    def __init__(self, source: GeneratedSource) -> None:
        self.source = source
        self._type = scene_type(LAYOUTS[source.layout])
        self.width = self._type.itemsize + _CHECKSUM_BYTES
        name = hashlib.sha256(f"{source.origin}{edit_mark(__name__)}".encode()).hexdigest()[:16]
        self.path: Path = prepared_folder() / f"{source.layout}-{source.split}-{name}.scenes"
        self._hold: Hold | None = None

    def __len__(self) -> int:
        return len(self.source)

    def __getitem__(self, rows: Rows) -> Records:
        if not (self._hold and self.path.exists()):
            self.path.parent.mkdir(parents=True, exist_ok=True)
            self._hold = Hold(self.path, create=True)
        scenes = []
        with self.path.open("r+b", buffering=0) as file:
            for row in rows.tolist():
                start = file.seek(self.source.positions[row] * self.width)
                kept = file.read(self.width)
                scene = kept[: self._type.itemsize]
                if len(kept) < self.width or kept != _with_checksum(scene):
                    scene = make_scenes(self.source, [row]).tobytes()
                    file.seek(start)
                    file.write(_with_checksum(scene))
                scenes.append(scene)
        return np.frombuffer(b"".join(scenes), self._type)


def _with_checksum(scene: bytes) -> bytes:
    return scene + zlib.crc32(scene).to_bytes(_CHECKSUM_BYTES)
