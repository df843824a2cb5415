"""Read problems from their .npz and .xml files, wherever those lie."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from raven_data.families.annotation import annotated, parse, signature_in
from raven_data.families.directories import Directory, File
from raven_data.families.family import RAVEN, family_of, layout_in
from raven_data.families.layouts import LAYOUTS, RAVEN_LAYOUTS, Layout
from raven_data.families.names import number_of, parse_name, xml_name
from raven_data.families.npz import family_in, read_layout, read_npz, variant_in
from raven_data.problem import DataError, Split
from raven_data.records import Problem

UNTOLD = "RAVEN-format"


@dataclass(frozen=True)
class FolderSource:
    """Reads the problems of one layout and split from their files.

    It can be counted, cut and stamped at once, but is read only within `sources.readable`.
    """

    layout: str
    split: Split
    directory: Directory
    names: Sequence[str]
    family: str | None = None  # until a file has told, the one that the layout's name suggests

    def __len__(self) -> int:
        return len(self.names)

    def cut(self, positions: range) -> "FolderSource":
        """Return a source of only the problems at these positions."""
        if len(names := self.names[positions.start : positions.stop]) == len(self):
            return self
        return replace(self, directory=with_only(self.directory, names), names=names)

    def number(self, position: int) -> int:
        return number_of(self.names[position])

    @property
    def geometry(self) -> Layout:
        return layout_in(self.family, self.layout)

    def file(self, position: int) -> File:
        return File(self.directory, self.names[position])

    def read(self, position: int) -> Problem:
        return _read(self.file(position), self.geometry)

    def opened(self, directory: Directory) -> "FolderSource":
        """Return the source on its fetched directory, with the family of its first sound file."""
        source = replace(self, directory=directory)
        for position in range(len(self)) if self.layout in RAVEN.layouts else ():
            with suppress(DataError):  # it is named later, with all the other damaged files
                return replace(source, family=family_in(source.file(position)).name)
        return source

    @property
    def origin(self) -> str:
        """Return text that identifies the folder, layout and split, whatever the files are."""
        return repr((self.directory.real(), self.layout, self.split))

    def stamp(self) -> str:
        """Return a hash that is quick to compute, and changes whenever the problems may have."""
        digest, stamp = hashlib.sha256(self.origin.encode()), self.directory.stamp
        for name in self.names:
            digest.update(f"{name}{stamp(name)}{stamp(xml_name(name))}".encode())
        return digest.hexdigest()

    def variant(self) -> str:
        """Return which generator wrote the files. Only the XML tells RAVEN from I-RAVEN."""
        if not (family := family_of(self.geometry)).has_variants:
            return family.name
        xmls = filter(self.directory.has, map(xml_name, self.names))
        xml = next((File(self.directory, name) for name in xmls), None)
        if xml and (signature := signature_in(xml)):
            return signature.partition(" ")[0]
        if told := variant_in(self.file(0)):
            return told
        if xml is None:
            return UNTOLD
        return "RAVEN" if parse(xml).find("Modified_attributes") is None else "I-RAVEN"


def with_only(directory: Directory, names: Sequence[str]) -> Directory:
    """Return the directory with only these problems, and their XML."""
    return directory.only(each for name in names for each in (name, xml_name(name)))


def layout_of(path: Path) -> Layout:
    """Return the layout of a single file, whatever it is called."""
    if (name := parse_name(path.name)) and name.regime:
        return LAYOUTS[name.regime]
    file = File.at(path)
    layout = RAVEN_LAYOUTS.get(path.absolute().parent.name) or read_layout(file)
    return family_in(file).layouts[layout.name]


def read_file(path: Path, layout: Layout) -> Problem:
    """Read a single file on this machine."""
    return _read(File.at(path), layout)


def _read(file: File, layout: Layout) -> Problem:
    """Read a problem, with the labels from its XML if that lies beside it."""
    problem, xml = read_npz(file, layout), File(file.directory, xml_name(file.name))
    has_xml = family_of(layout).has_objects and xml.directory.has(xml.name)
    return annotated(problem, xml, layout) if has_xml else problem
