"""Save and load a run's state.

Files hold only tensors and plain values, so loading runs no code.
"""

import io
import zipfile
from dataclasses import dataclass, field
from typing import Any, Protocol, TypedDict

import torch
from torch import Tensor

from raven_solvers.training.distributed import Team

FORMAT_VERSION = 2


class CheckpointError(OSError):
    """A checkpoint cannot be used. The message names the file."""


class Store(Protocol):
    """Keeps checkpoint files by name."""

    def read(self, name: str) -> bytes | None: ...

    def write(self, name: str, content: bytes) -> None:
        """Write the file atomically, so that a reader finds either the old content or the new."""

    def delete(self, name: str) -> None: ...


@dataclass(frozen=True)
class TeamStore:
    """Lets only the leader touch the store, so that all workers go on from the same state."""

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
    """Holds the results of one validation."""

    step: int
    time: float
    metrics: dict[str, float]  # of training since the last validation, and of this one
    counts: dict[str, tuple[int, int]]  # problems and right answers, by layout


@dataclass(kw_only=True)
class RunState:
    """Holds all that is needed to resume a run, and its best weights so far."""

    parameters: int
    flops: int
    weights: dict[str, Tensor]
    optimizer: dict[str, Any]
    step: int = 0  # also the data position and the random state: see training/streams.py
    history: list[Validation] = field(default_factory=list)
    best: Validation | None = None  # within the last stage
    best_weights: dict[str, Tensor] = field(default_factory=dict)
    average: dict[str, Tensor] = field(default_factory=dict)  # of the weights, if one is kept
    seconds: float = 0.0
    shared_seconds: float = 0.0  # of a first stage that another run trained
    diverged: bool = False


def latest_name(run_id: str) -> str:
    """Return the name of an unfinished run's checkpoint."""
    return f"{run_id}/latest.pt"


def final_name(run_id: str) -> str:
    """Return the name of a finished run's checkpoint."""
    return f"{run_id}/final.pt"


def fork_name(first_stage_id: str) -> str:
    """Return the name of the checkpoint at the end of a first stage, which runs may share."""
    return f"first-stages/{first_stage_id}.pt"


def save(store: Store, name: str, state: RunState) -> None:
    buffer = io.BytesIO()
    torch.serialization.set_crc32_options(True)  # in case a plug-in has turned checksums off
    torch.save({"format_version": FORMAT_VERSION, "state": vars(state)}, buffer)
    store.write(name, buffer.getvalue())


def load(store: Store, name: str) -> RunState | None:
    """Return the state, or None if it is absent or damaged, so that training makes it again."""
    content = store.read(name)
    if content is None or not _is_whole(content):
        return None
    return parse(content, f"{store}/{name}")


def parse(content: bytes, path: str = "a checkpoint") -> RunState:
    """Read a state from bytes. Raise CheckpointError if they are not ours, or of a newer format."""
    try:
        saved = torch.load(io.BytesIO(content), map_location="cpu", weights_only=True)
        version = saved["format_version"]
    except Exception as error:  # torch has no one type for a file that it refuses
        raise CheckpointError(
            f"{path} is not a checkpoint of ours; move it away, and repeat the command"
        ) from error
    if version > FORMAT_VERSION:
        raise CheckpointError(f"{path} has format {version}; upgrade raven-platform")
    return RunState(**(_migrated(saved["state"]) if version == 1 else saved["state"]))


def _migrated(state: dict[str, Any]) -> dict[str, Any]:
    """Convert a state of format 1, in which the names of a plug-in's weights have a prefix."""
    return state | {
        key: {name.removeprefix("plugin."): each for name, each in state[key].items()}
        for key in ("weights", "best_weights")
    }


def _is_whole(content: bytes) -> bool:
    """Check the archive's checksums, which torch writes for each entry but does not compare."""
    try:
        return zipfile.ZipFile(io.BytesIO(content)).testzip() is None
    except Exception:  # a damaged header can make zipfile raise nearly anything
        return False
