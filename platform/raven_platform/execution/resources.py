"""Work out what each trial reserves, what runs it, and how many fit at once."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal, get_args

from raven_platform.errors import InputError
from raven_platform.study.settings import ResourceSettings
from raven_platform.watchdog.limits import Limits
from raven_solvers.solver import Profile

ExecutorName = Literal["actor", "train", "inline"]
Device = Literal["cpu", "cuda"]

_MOST_BY_DEFAULT = 16  # under Ray Train, each trial keeps two processes on the head
_LEAST_BY_DEFAULT = 4


@dataclass(frozen=True)
class Nodes:
    """Describes machines of one kind, and what each offers to trials."""

    name: str
    cpus: int
    gpus: int
    count: int = 1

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


def place(
    resources: ResourceSettings,
    nodes: Sequence[Nodes],
    device: Device,
    executor: ExecutorName | None,
    on_cluster: bool,
    wave: int | None = None,
) -> Placement:
    """Place trials on the nodes, by default about `wave` at a time.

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
    needs_train = on_cluster or gpus or resources.workers > 1
    wave = _MOST_BY_DEFAULT if wave is None else min(max(wave, _LEAST_BY_DEFAULT), _MOST_BY_DEFAULT)
    placement = Placement(
        executor=executor or ("train" if needs_train else "actor"),
        cpus=resources.cpus,
        gpus=gpus,
        workers=resources.workers,
        parallel=1 if executor == "inline" else min(room, resources.parallel or wave),
        on_cluster=on_cluster,
        limits=resources.limits,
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
        raise InputError("--device cuda: PyTorch finds no GPU here; use --device cpu")
    return asked or ("cuda" if torch.cuda.is_available() else "cpu")


def default_profile(device: Device) -> Profile:
    return "gpu" if device == "cuda" else "laptop"
