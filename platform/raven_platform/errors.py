"""Define the two ways in which a call ends badly, and help to word their messages."""

import errno
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path

from raven_data.cache.location import cache_folder
from raven_data.problem import DataError
from raven_reports.store import StorageError

_MAX_QUOTED = 80  # characters of a key or value
MAX_MESSAGE = 4000
_REFUSALS = errno.EACCES, errno.EPERM, errno.EROFS, errno.EDQUOT, errno.ENOTDIR


class InputError(ValueError):
    """The input is bad (exit status 2). The message names the cause, and how to mend it."""

    def __init__(self, message: str) -> None:
        # Libraries and plug-ins word parts of these messages, and may quote any amount of input.
        super().__init__(shortened(message, MAX_MESSAGE))


class WorkError(RuntimeError):
    """The input was good, but the work failed (exit status 1)."""


@contextmanager
def translated_errors() -> Iterator[None]:
    """Raise the errors of the data, the store and the system as one of our two."""
    try:
        yield
    except (DataError, StorageError) as error:
        raise unshortened(InputError, str(error)) from error
    except OSError as error:
        if _is_of_cache(error):
            raise WorkError(
                f"cannot use the cache {cache_folder()} ({error}); "
                "set RAVEN_PLATFORM_CACHE to a folder that you can write to"
            ) from error
        raise WorkError(str(error)) from error


def _is_of_cache(error: OSError) -> bool:
    """Return whether the cache, or a folder that must be made for it, has refused a write."""
    if error.errno not in _REFUSALS or not isinstance(error.filename, str | os.PathLike):
        return False
    path, cache = Path(error.filename), cache_folder()
    return path.is_relative_to(cache) or cache.is_relative_to(path)


def unshortened(kind: type[Exception], message: str) -> Exception:
    """Make an error whose message stays whole, since it may list many files and must name all."""
    error = kind("")
    error.args = (message,)
    return error


def shortened(text: str, most: int = _MAX_QUOTED) -> str:
    """Cut the middle out of a long text, since its two ends tell the most."""
    return text if len(text) <= most else f"{text[: most // 2]}...{text[3 - most // 2 :]}"


def quoted(value: object) -> str:
    """Return a value as a message shows it."""
    return shortened(repr(value))


def near_spelling(name: str, known: Iterable[str]) -> str | None:
    """Return the known name that differs from this one by a letter or so, if there is one."""
    by_letters = {each.lower(): each for each in known}
    nearest = get_close_matches(shortened(name).lower(), by_letters, n=1, cutoff=0.75)
    return by_letters[nearest[0]] if nearest else None


def suggestion(name: str, known: Iterable[str]) -> str:
    """Suggest a near spelling of a wrong name, or else list all that are known."""
    known = list(map(shortened, known))
    if nearest := near_spelling(name, known):
        return f"did you mean {nearest}?"
    return f"choose from {', '.join(known)}"
