"""Tell failures apart by their text, which is all that survives the way from a worker."""

import re

UNSHARED = "does not see the workspace"

_OUT_OF_MEMORY = "out of memory"
_MEMORY = re.compile(r"out of memory|MemoryError|can't allocate memory|running low on memory")
_STORAGE = re.compile(rf"^.*(No space left on device|Disk quota exceeded|{UNSHARED}).*$", re.M)


def is_out_of_memory(error: str) -> bool:
    """From PyTorch's allocators, Python's, or Ray's memory monitor."""
    return bool(_MEMORY.search(error))


def storage_fault(error: str) -> str | None:
    """The line that tells of a fault which every other trial would meet too."""
    lines = [match[0].strip() for match in _STORAGE.finditer(error)]
    return lines[-1] if lines else None


def explained(error: str) -> str:
    return f"{_OUT_OF_MEMORY}: {error}" if is_out_of_memory(error) else error
