"""Read problems from their .npz and .xml files."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from raven_data.families.annotation import annotated, parse, signature_in
from raven_data.families.family import family_of
from raven_data.families.folders import number_of, parse_name
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS, Layout
from raven_data.families.npz import read_arrays, read_layout, read_npz
from raven_data.problem import Split
from raven_data.records import Problem

UNTOLD = "RAVEN-format"


@dataclass(frozen=True)
class FolderSource:
    """Reads the problems of one layout and split from their files."""

    layout: str
    split: Split
    folder: Path
    names: Sequence[str]

    def __len__(self) -> int:
        return len(self.names)

    def cut(self, positions: range) -> "FolderSource":
        """Return a source of only the problems at these positions."""
        return replace(self, names=self.names[positions.start : positions.stop])

    def number(self, position: int) -> int:
        return number_of(self.names[position])

    def read(self, position: int) -> Problem:
        return read_file(self.folder / self.names[position], LAYOUTS[self.layout])

    @property
    def origin(self) -> str:
        """Return text that identifies the folder, layout and split, whatever the files are."""
        return repr((self.folder.resolve(), self.layout, self.split))

    def stamp(self) -> str:
        """Return a hash that is quick to compute, and changes whenever the problems may have."""
        digest = hashlib.sha256(self.origin.encode())
        for name in self.names:
            digest.update(name.encode())
            for path in (self.folder / name, (self.folder / name).with_suffix(".xml")):
                with suppress(OSError):  # reading the file reports the error, if it matters
                    stat = path.stat()
                    # Genuine files all have one size, and a copy may keep its source's mtime.
                    digest.update(repr((stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns)).encode())
        return digest.hexdigest()

    def variant(self) -> str:
        """Return which generator wrote the files. Only the XML tells RAVEN from I-RAVEN."""
        if not (family := family_of(LAYOUTS[self.layout])).has_variants:
            return family.name
        xmls = ((self.folder / name).with_suffix(".xml") for name in self.names)
        xml = next((path for path in xmls if path.exists()), None)
        if xml and (signature := signature_in(xml)):
            return signature.partition(" ")[0]
        predict = read_arrays(self.folder / self.names[0], "predict").get("predict")
        if predict is not None and predict.ndim == 1:
            return "RAVEN-FAIR"
        if xml is None:
            return UNTOLD
        return "RAVEN" if parse(xml).find("Modified_attributes") is None else "I-RAVEN"


def layout_of(path: Path) -> Layout:
    """Return the layout of a single file, whatever it is called."""
    if (name := parse_name(path.name)) and name.regime:
        return LAYOUTS[name.regime]
    return RAVEN_LAYOUTS.get(path.absolute().parent.name) or read_layout(path)


def read_file(path: Path, layout: Layout) -> Problem:
    """Read a problem, with the labels from its XML if that lies beside it."""
    problem, xml = read_npz(path, layout), path.with_suffix(".xml")
    has_xml = family_of(layout).has_objects and xml.exists()
    return annotated(problem, xml, layout) if has_xml else problem
