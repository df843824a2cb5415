"""Read what the names of files and folders say about the problems in them."""

import re
from typing import NamedTuple, cast

from raven_data.families.family import FAMILIES, DataFamily
from raven_data.problem import Split

_ARCHIVE = re.compile(r"(?!\._)(?P<stem>.+?)\.(zip|tgz|tar(\.gz|\.xz|\.bz2)?)", re.IGNORECASE)


class Name(NamedTuple):
    """Holds what a problem's file name says."""

    number: int
    split: Split
    regime: str | None  # None unless the problem is PGM's
    family: DataFamily  # the first whose files are named so


def parse_name(name: str) -> Name | None:
    """Parse the file name of a problem, or return None for any other name.

    The whole name must match: parent folders may hold a split's word, and ALANS leaves side files.
    """
    for family in FAMILIES.values():
        if match := family.file_name.fullmatch(name):
            regime = match.groupdict().get("layout")
            return Name(int(match["number"]), cast(Split, match["split"]), regime, family)
    return None


def parsed(name: str) -> Name:
    """Parse a file name that is known to be a problem's."""
    found = parse_name(name)
    assert found
    return found


def number_of(name: str) -> int:
    return parsed(name).number


def xml_name(name: str) -> str:
    """Return the name of the XML file that may lie beside a problem's file."""
    return f"{name.rpartition('.')[0] or name}.xml"


def is_archive(name: str) -> bool:
    return bool(_ARCHIVE.fullmatch(name))


def is_parquet(name: str) -> bool:
    return name.lower().endswith(".parquet") and not name.startswith(".")


def unpacked_name(name: str) -> str:
    """Return a name without the suffix of an archive. Any other dots stay, as in `attr.rels`."""
    return match["stem"] if (match := _ARCHIVE.fullmatch(name)) else name
