"""Recognise the files that hold a problem but are not named as one, so that none is overlooked."""

import re
import zipfile

from raven_data.families.directories import Directory, File
from raven_data.families.glances import glances
from raven_data.families.names import xml_name

_STEM = r"(?:RAVEN_[0-9]+_[a-z]+|PGM_.+_[0-9]+)"
# This matches RAVEN_0_train.npz.gz, a download's RAVEN_0_train.npz.part, or iCloud's placeholder.
_WRAPPED = re.compile(rf"\.?(?P<inner>{_STEM}\.npz).+", re.IGNORECASE)
_XML = re.compile(rf"{_STEM}\.xml", re.IGNORECASE)
# macOS keeps a file's attributes in ._NAME, and ALANS writes its rule labels beside the problems.
_SIDE_FILE = re.compile(r"\._.*|.*_comp[0-9]_rule\.npz")


def may_belong_to_problem(name: str) -> bool:
    """Return whether a file of this name could be a problem or its XML, however it is spelled."""
    if _SIDE_FILE.fullmatch(name):
        return False
    return name.lower().endswith(".npz") or bool(_WRAPPED.fullmatch(name) or _XML.fullmatch(name))


def is_named_after_a_dataset(name: str) -> bool:
    return name.lstrip(".").upper().startswith(("RAVEN_", "PGM_"))


def strays_among(directory: Directory, names: list[str]) -> list[File]:
    """Return which of these files, none named as a problem, hold one or the labels of one."""
    strays, doubtful = [], []
    for name in sorted(x for x in names if not x.endswith(".xml") and may_belong_to_problem(x)):
        wrapped = _WRAPPED.fullmatch(name)
        if not (wrapped or _XML.fullmatch(name)):
            doubtful.append(File(directory, name))
        elif not directory.has(wrapped["inner"] if wrapped else xml_name(name)):
            strays.append(File(directory, name))
    answers = zip(doubtful, glances(doubtful, _holds_problem), strict=True)
    return strays + [file for file, is_stray in answers if is_stray]


def _holds_problem(file: File) -> bool:
    try:
        with file.directory.open(file.name) as stream, zipfile.ZipFile(stream) as archive:
            return {"image.npy", "target.npy"} <= set(archive.namelist())
    except (OSError, ValueError, zipfile.BadZipFile):
        return is_named_after_a_dataset(file.name)
