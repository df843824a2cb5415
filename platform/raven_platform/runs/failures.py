"""Tell failures apart by their text, which is all that survives the way from a worker."""

import re

from raven_data.cache.dataset import DAMAGED_IN_USE
from raven_platform.datasets.remote import DAMAGED_UPLOAD, NO_ROOM, UNSHARED

CODE_CHANGED = "is not the version that this command started with"
NOT_REPRODUCED = "does not give its stored scores"
UNUSABLE_GPU = "declares a GPU, but PyTorch can use none"

_OUT_OF_MEMORY = "out of memory"
_MEMORY = re.compile(r"out of memory|MemoryError|can't allocate memory|running low on memory")
_COMMON_FAULTS = (
    *("No space left on device", "Disk quota exceeded", NO_ROOM),
    *(UNSHARED, DAMAGED_UPLOAD, DAMAGED_IN_USE, CODE_CHANGED, NOT_REPRODUCED, UNUSABLE_GPU),
)
_STORAGE = re.compile(rf"^.*({'|'.join(_COMMON_FAULTS)}).*$", re.M)


def is_out_of_memory(error: str) -> bool:
    """Recognise the errors of PyTorch's allocators, of Python's, and of Ray's memory monitor."""
    return bool(_MEMORY.search(error))


def storage_fault(error: str) -> str | None:
    """Return the line that tells of a fault which is not the trial's own, and stops the study."""
    lines = [match[0].strip() for match in _STORAGE.finditer(error)]
    return re.sub(r"^[\w.]+Error: ", "", lines[-1]) if lines else None


def explained(error: str) -> str:
    return f"{_OUT_OF_MEMORY}: {error}" if is_out_of_memory(error) else error
