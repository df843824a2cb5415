"""Mark a file as in use, so that nothing frees it. The mark ends with its process."""

import fcntl
import os
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any


class Hold:
    """Keeps a shared lock on a file for as long as the object lives.

    It raises FileNotFoundError if the file is absent, unless it is to `create` it. A pickled copy
    is None, so the process that sends one must outlast the work.
    """

    def __init__(self, path: Path, *, create: bool = False) -> None:
        while True:
            descriptor = os.open(path, os.O_RDONLY | (os.O_CREAT if create else 0), 0o666)
            weakref.finalize(self, os.close, descriptor)
            with suppress(OSError):  # where there are no locks, `if_unused` frees nothing either
                fcntl.flock(descriptor, fcntl.LOCK_SH)
            if _is_at(descriptor, path):  # it may have been freed while we waited
                return

    def __reduce__(self) -> tuple[Any, ...]:
        return _nothing, ()


@contextmanager
def if_unused(path: Path) -> Iterator[bool]:
    """Yield whether the file is there and nobody holds it. If so, nobody can within the block."""
    with ExitStack() as stack:
        is_unused = False
        with suppress(OSError):
            descriptor = os.open(path, os.O_RDWR | os.O_NOFOLLOW)  # NFS locks only for a writer
            stack.callback(os.close, descriptor)
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_unused = _is_at(descriptor, path)
        yield is_unused


def _is_at(descriptor: int, path: Path) -> bool:
    with suppress(FileNotFoundError):
        return os.path.samestat(os.fstat(descriptor), path.stat())
    return False


def _nothing() -> None:
    return None
