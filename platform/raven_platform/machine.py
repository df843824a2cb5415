"""Tell how much of this machine we may use: affinity, cgroups and a scheduler each limit it."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_MEMBERSHIP, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# Slurm, PBS and Grid Engine may grant cores without binding the job to them.
_GRANTED_CORES = "SLURM_CPUS_ON_NODE", "NCPUS", "NSLOTS"
_GRANTED_GPUS = "CUDA_VISIBLE_DEVICES", "SLURM_GPUS_ON_NODE", "SLURM_JOB_GPUS", "SLURM_STEP_GPUS"


def cores() -> int:
    import joblib  # it is slow to import, and knows the affinity and a container's own quota

    limits = [int(joblib.cpu_count()), *_variables(*_GRANTED_CORES)]
    for group in _groups("cpu"):
        shares = _numbers(group / "cpu.max") or [
            *_numbers(group / "cpu.cfs_quota_us"),
            *_numbers(group / "cpu.cfs_period_us"),
        ]
        if len(shares) == 2 and shares[0] > 0:
            limits.append(math.ceil(shares[0] / shares[1]))
    return min(limits)


def memory() -> int:
    """Return the bytes that our processes may hold together."""
    limits = [os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")]
    limits += [each * 2**20 for each in _variables("SLURM_MEM_PER_NODE")]
    limits += [each * 2**20 * cores() for each in _variables("SLURM_MEM_PER_CPU")]
    for group in _groups("memory"):
        for name in ("memory.max", "memory.high", "memory.limit_in_bytes"):
            limits += _numbers(group / name)
    return min(limits)


def is_denied_gpus() -> bool:
    """Return whether this is a Slurm job that was given no GPU. It may still see others'."""
    return "SLURM_JOB_ID" in os.environ and not any(map(os.environ.get, _GRANTED_GPUS))


def _variables(*names: str) -> list[int]:
    """Return the positive numbers in these variables. To Slurm, 0 means all that there is."""
    texts = (os.environ.get(name, "") for name in names)
    return [int(text) for text in texts if text.isdecimal() and int(text)]


def _groups(controller: str) -> Iterator[Path]:
    """Yield the folders of this process's cgroups, of either version, and of all above them."""
    for line in _MEMBERSHIP.read_text("utf-8").splitlines() if _MEMBERSHIP.exists() else ():
        _, controllers, path = line.split(":", 2)
        if not controllers or controller in controllers.split(","):
            own = Path(path.lstrip("/"))
            yield from (_CGROUPS / controllers / each for each in (own, *own.parents))


def _numbers(path: Path) -> list[int]:
    """Return a file's numbers, or none if it is absent or says `max`."""
    with suppress(OSError, ValueError):
        return [int(word) for word in path.read_bytes().split()]
    return []
