"""The two ways in which a command ends badly."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """Bad input (exit status 2). The message names the file, the key and the mend."""


class WorkError(RuntimeError):
    """The input was good, but the work failed (exit status 1)."""


def suggestion(name: str, known: Iterable[str]) -> str:
    known = list(known)
    # A setting is often right but for its section.
    same_tail = [each for each in known if each.rpartition(".")[2] == name.rpartition(".")[2]]
    if nearest := same_tail or get_close_matches(name, known, n=1):
        return f"did you mean {nearest[0]}?"
    return f"choose from {', '.join(known)}"
