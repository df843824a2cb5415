"""A run's state, and its files: tensors and plain values only, so loading runs no code."""

import io
import zipfile
from dataclasses import dataclass, field
from typing import Any, Protocol, TypedDict

import torch
from torch import Tensor

from raven_solvers.training.distributed import Team

FORMAT_VERSION = 1


class CheckpointError(OSError):
    """A checkpoint cannot be used. The message names the file."""


class Store(Protocol):
    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None:
        """Atomically: a reader finds the old content or the new."""

    def delete(self, name: str) -> None: ...


@dataclass(frozen=True)
class TeamStore:
    """Only the leader touches the store, so that all workers go on from the same state."""

    store: Store
    team: Team

    def read(self, name: str) -> bytes | None:
        return self.team.collected(self.store.read(name) if self.team.leads else None)[0]

    def write(self, name: str, content: bytes) -> None:
        if self.team.leads:
            self.store.write(name, content)

    def delete(self, name: str) -> None:
        if self.team.leads:
            self.store.delete(name)

    def __str__(self) -> str:
        return str(self.store)


class Validation(TypedDict):
    step: int
    time: float
    metrics: dict[str, float]  # of training since the last validation, and of this one
    counts: dict[str, tuple[int, int]]  # problems and right answers, by layout


@dataclass(kw_only=True)
class RunState:
    parameters: int
    flops: int
    weights: dict[str, Tensor]
    optimizer: dict[str, Any]
    step: int = 0  # also the data position and the random state: see streams.py
    history: list[Validation] = field(default_factory=list)
    best: Validation | None = None  # within the last stage
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    seconds: float = 0.0
    shared_seconds: float = 0.0  # of a first stage that another run trained
    diverged: bool = False


def latest_name(run_id: str) -> str:
    return f"{run_id}/latest.pt"


def final_name(run_id: str) -> str:
    return f"{run_id}/final.pt"


def fork_name(first_stage_id: str) -> str:
    return f"first-stages/{first_stage_id}.pt"


def save(store: Store, name: str, state: RunState) -> None:
    buffer = io.BytesIO()
    torch.serialization.set_crc32_options(True)  # in case a plug-in has turned checksums off
    torch.save({"format_version": FORMAT_VERSION, "state": vars(state)}, buffer)
    store.write(name, buffer.getvalue())


def load(store: Store, name: str) -> RunState | None:
    """Return None if the checkpoint is absent or damaged. Either way, training makes it again."""
    content = store.read(name)
    if content is None or not _is_whole(content):
        return None
    return parse(content, f"{store}/{name}")


def parse(content: bytes, path: str = "a checkpoint") -> RunState:
    try:
        saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        version = saved["format_version"]
    except Exception as error:  # torch has no one type for a file that it refuses
        raise CheckpointError(
            f"{path} is not a checkpoint of ours; move it away, and repeat the command"
        ) from error
    if version > FORMAT_VERSION:
        raise CheckpointError(f"{path} has format {version}; upgrade raven-platform")
    return RunState(**saved["state"])


def _is_whole(content: bytes) -> bool:
    """torch writes a checksum for each entry of its archive, but does not compare them itself."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # a damaged header can make zipfile raise nearly anything
        return False
