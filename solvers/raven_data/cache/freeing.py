"""Delete prepared data that no process uses."""

import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from raven_data.cache.holds import if_unused
from raven_data.cache.location import fetched_folder, prepared_folder

_OURS = re.compile(r"[\w.-]+-[0-9a-f]{16}(\.draft|\.scenes|\.npy)?")


def prepared_entries() -> list[Path]:
    """Return the files and folders of prepared data, whether finished or not."""
    found = (*prepared_folder().glob("*"), *fetched_folder().glob("*"))
    return sorted(path for path in found if _OURS.fullmatch(path.name) and not path.is_symlink())


@contextmanager
def if_idle(entry: Path) -> Iterator[bool]:
    """Yield whether nobody reads or writes the entry. If so, nobody starts to within the block."""
    with ExitStack() as stack:
        is_idle = False
        with suppress(Timeout, PermissionError):
            if entry.suffix in (".draft", ".npy"):  # their writers take this lock
                stack.enter_context(FileLock(f"{entry}.lock", blocking=False))
            files = list(entry.glob("*.npy")) if entry.is_dir() else [entry]
            is_idle = all(stack.enter_context(if_unused(each)) for each in files)
        yield is_idle


def free(entry: Path) -> bool:
    """Delete the entry unless it is in use, and return whether it is gone."""
    with if_idle(entry) as is_idle, suppress(FileNotFoundError):
        if is_idle and entry.is_dir():
            # Its name is free at once, so nothing that is prepared anew meets half a folder.
            shutil.rmtree(entry.rename(entry.with_name(f"freed-{uuid.uuid4().hex[:16]}")))
        elif is_idle:
            entry.with_suffix(".checked").unlink(missing_ok=True)
            entry.unlink()
    return is_idle
