"""Define what a driver asks of an executor, and give the one that needs no Ray."""

import time
from contextlib import ExitStack
from typing import Any, Protocol

import torch

from raven_platform.environment import torch_threads
from raven_platform.errors import WorkError
from raven_platform.execution.resources import Placement
from raven_platform.runs.job import Job
from raven_platform.runs.scoring import ScoringJob, score_all
from raven_reports.store import Results


class Queue(Protocol):
    """Gives an executor its work. The executor only passes the trials back, and never reads one."""

    def has_work(self) -> bool: ...
    def take(self) -> Any: ...
    def job(self, trial: Any) -> Job: ...
    def follow(self, trial: Any) -> bool: ...
    def end(self, trial: Any, crash: str | None) -> None: ...


class Executor(ExitStack):
    """Trains and scores one run after another in this process. `RayExecutor` spreads them out."""

    def __init__(self, placement: Placement, hours: float | None = None) -> None:
        super().__init__()
        self.placement, self._hours, self._started = placement, hours, time.monotonic()
        self._device = torch.device("cuda" if placement.gpus else "cpu")

    def train(self, queue: Queue, most: int | None = None) -> None:
        """Train the queue's trials, at most so many at once, until it has none left."""
        while trial := queue.take():
            with torch_threads(self.placement.cpus):
                self._train(queue, trial)
            queue.end(trial, crash=None)

    def score(self, jobs: list[ScoringJob], results: Results) -> None:
        """Make the scorings that `results` lacks. One that fails does not stop the others."""
        stored = results.snapshot()
        missing = [job for job in jobs if not job.is_stored(stored)]
        if missing and (faults := self._score(missing)):
            others = "All other scores are stored, and `platform report` shows them."
            raise WorkError("\n".join([*faults, others]))

    def check_deadline(self) -> None:
        """Raise WorkError once this launch has used up the study's `resources.hours`."""
        if self._hours and time.monotonic() - self._started > 3600 * self._hours:
            raise WorkError(
                f"stopped at the cap of resources.hours={self._hours:g}. Repeat the command to go "
                "on from the last checkpoints. To search for a time and then confirm what was "
                "found, set search.hours."
            )

    def _train(self, queue: Queue, trial: Any) -> None:
        job = queue.job(trial)
        with job.watchdog(self.placement.limits) as watchdog:
            for index, run in enumerate(job.run(self._device)):
                with watchdog.paused():
                    if not queue.follow(trial):
                        return
                    if run.status == "partial":
                        self.check_deadline()
                if index == 0 or run.steps == job.spec.late_step:
                    watchdog.expect_new_pace()

    def _score(self, jobs: list[ScoringJob]) -> list[str]:
        """Score the runs, and return what is wrong with each that cannot be scored."""
        with torch_threads(self.placement.cpus):
            return score_all(jobs, self._device, self.placement.limits.stall_minutes)
