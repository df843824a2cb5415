"""Recognise the files that hold a problem but are not named as one, so that none is overlooked."""

import re
import zipfile
from pathlib import Path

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


def is_stray(folder: Path, name: str) -> bool:
    """Return whether a file that is not named as a problem holds one, or the labels of one."""
    if not may_belong_to_problem(name) or name.endswith(".xml"):
        return False
    path = folder / name
    if _XML.fullmatch(name):
        return not path.with_suffix(".xml").exists()
    if wrapped := _WRAPPED.fullmatch(name):
        return not (folder / wrapped["inner"]).exists()
    try:
        with zipfile.ZipFile(path) as archive:
            return {"image.npy", "target.npy"} <= set(archive.namelist())
    except (OSError, zipfile.BadZipFile):
        return name.upper().startswith(("RAVEN_", "PGM_"))
