"""Work out what each trial reserves, what runs it, and how many fit at once."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args

from raven_platform import machine
from raven_platform.errors import InputError
from raven_platform.study.settings import ResourceSettings
from raven_platform.watchdog.limits import Limits
from raven_solvers.solver import Profile

ExecutorName = Literal["actor", "train", "inline"]
Device = Literal["cpu", "cuda"]

_MOST_UNDER_TRAIN = 16  # each such trial keeps two processes on the head
_WAVES = range(4, 17)  # of trials at once, for a sampler that learns
# The driver, Ray and MLflow take the first. A worker at laptop size takes 0.6 GB of the second.
_OWN_BYTES, _WORKER_BYTES = 2 * 2**30, 2**30
_DRIVER_VERSION = Path("/proc/driver/nvidia/version")


@dataclass(frozen=True)
class Nodes:
    """Describes machines of one kind, and what each offers to trials."""

    name: str
    cpus: int
    gpus: int
    count: int = 1
    memory: float = math.inf  # bytes

    @classmethod
    def of_this_machine(cls) -> "Nodes":
        import torch

        return cls("this machine", machine.cores(), torch.cuda.device_count(), 1, machine.memory())

    def __str__(self) -> str:
        each = f"{self.count} nodes with " if self.count > 1 else ""
        return f"{self.name} offers {each}{self.cpus} CPU and {self.gpus} GPU"


@dataclass(frozen=True, kw_only=True)
class Placement:
    """Says what runs the trials, what each reserves, and how many run at once."""

    executor: ExecutorName
    cpus: int
    gpus: float
    workers: int
    parallel: int
    on_cluster: bool
    limits: Limits = field(default_factory=Limits)
    wave: int | None = None  # the most trials at once in a search, if fewer than `parallel`
    held_back_by: str = ""  # what keeps `parallel` below the room that the nodes have

    @property
    def resources(self) -> dict[str, float]:
        """What one worker reserves, in Ray's terms."""
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    @property
    def reservation(self) -> str:
        each = f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")
        return f"{self.workers} workers of {each}" if self.workers > 1 else each

    def __str__(self) -> str:
        how = {
            "actor": "in reused Tune actors",
            "train": "under Ray Train",
            "inline": "in this process",
        }[self.executor]
        return f"{self.parallel} at a time, {self.reservation} each, {how}"

    @property
    def remarks(self) -> list[str]:
        """Say why fewer trials run at once than would fit."""
        remarks = [f"{self.parallel} at a time, {self.held_back_by}"] if self.held_back_by else []
        if self.wave:
            cause = "since the sampler learns only from trials that have ended"
            remarks.append(f"{self.wave} at a time in the search, {cause}")
        return [f"{each}; --set resources.parallel=N runs more" for each in remarks]


def place(
    resources: ResourceSettings,
    nodes: Sequence[Nodes],
    device: Device,
    executor: ExecutorName | None,
    on_cluster: bool,
    wave: int | None = None,
    n_runs: float = math.inf,
) -> Placement:
    """Place as many trials on the nodes as fit, up to `n_runs`, and in a search about `wave`.

    Ray would wait for ever on a reservation that fits nowhere, so that is refused here.
    """
    if executor not in (None, *get_args(ExecutorName)):
        raise InputError(f"the executor must be actor, train or inline, got {executor!r}")
    gpus = resources.gpus if device == "cuda" else 0
    if resources.workers > 1 and executor in ("actor", "inline"):
        raise InputError(
            f"resources.workers above 1 needs Ray Train; leave out --executor {executor}"
        )
    if resources.workers > 1 and 0 < gpus < 1:
        raise InputError(f"the workers of one trial cannot share a GPU; got resources.gpus={gpus}")

    def n_workers_on(kind: Nodes) -> int:
        by_cpus = kind.cpus // resources.cpus
        return kind.count * (min(by_cpus, kind.gpus * int(1 / gpus)) if gpus else by_cpus)

    room = sum(map(n_workers_on, nodes)) // resources.workers
    executor = executor or ("train" if resources.workers > 1 else "actor")
    parallel = 1 if executor == "inline" else int(min(room, resources.parallel or n_runs))
    held_back_by = ""
    if not resources.parallel:
        worker_bytes = _WORKER_BYTES * (2 if executor == "train" else 1)
        for kind in nodes:  # Ray may fill any one node first, and that may be the driver's
            in_memory = (kind.memory - _OWN_BYTES) / worker_bytes
            n_trials = max(in_memory / resources.workers, 1)
            if in_memory * kind.count < n_workers_on(kind) and n_trials < parallel:
                parallel = int(n_trials)
                held_back_by = f"to stay within {kind.memory / 2**30:.1f} GiB"
        if executor == "train" and parallel > _MOST_UNDER_TRAIN:
            parallel, held_back_by = _MOST_UNDER_TRAIN, "since Ray Train's processes fill the head"
    if wave is not None:
        wave = resources.parallel or min(max(wave, _WAVES[0]), _WAVES[-1])
    placement = Placement(
        executor=executor,
        cpus=resources.cpus,
        gpus=gpus,
        workers=resources.workers,
        parallel=parallel,
        on_cluster=on_cluster,
        limits=resources.limits,
        wave=wave if wave and wave < parallel else None,
        held_back_by=held_back_by,
    )
    if not room:
        offer = "; ".join(map(str, nodes)) or "no node takes trials"
        raise InputError(
            f"a trial needs {placement.reservation}, but {offer}; "
            "change the study's `resources`, or --device"
        )
    return placement


def choose_device(asked: Device | None) -> Device:
    import torch

    if asked not in (None, *get_args(Device)):
        raise InputError(f"the device must be cpu or cuda, got {asked!r}")
    if asked == "cuda" and not torch.cuda.is_available():
        raise InputError(f"--device cuda: PyTorch finds no GPU ({gpu_facts()}); use --device cpu")
    has_gpu = not asked and torch.cuda.is_available() and not machine.is_denied_gpus()
    return asked or ("cuda" if has_gpu else "cpu")


def gpu_facts() -> str:
    """Name what decides whether PyTorch can use a GPU: its own build, and NVIDIA's driver."""
    import torch

    text = _DRIVER_VERSION.read_text("utf-8") if _DRIVER_VERSION.exists() else ""
    version = re.search(r"\s(\d+\.\d[\d.]*)\s", text)
    driver = f"the NVIDIA driver is {version[1]}" if version else "no NVIDIA driver is loaded"
    if not (cuda := torch.version.cuda):
        return f"torch {torch.__version__} is built without CUDA, and {driver}"
    return f"torch {torch.__version__} needs a driver for CUDA {cuda}, and {driver}"


def default_profile(device: Device) -> Profile:
    return "gpu" if device == "cuda" else "laptop"
