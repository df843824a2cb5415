"""What each trial reserves, and what runs it."""

from dataclasses import dataclass
from typing import Literal

Executor = Literal["actor", "train"]
Device = Literal["cpu", "cuda"]


@dataclass(frozen=True, kw_only=True)
class Placement:
    executor: Executor
    cpus: int
    gpus: float
    parallel: int

    @property
    def resources(self) -> dict[str, float]:
        return {"CPU": self.cpus, "GPU": self.gpus} if self.gpus else {"CPU": self.cpus}

    def __str__(self) -> str:
        each = f"{self.cpus} CPU" + (f" and {self.gpus:g} GPU" if self.gpus else "")
        how = {"actor": "in reused Tune actors", "train": "under Ray Train"}[self.executor]
        return f"{self.parallel} at a time, {each} each, {how}"
