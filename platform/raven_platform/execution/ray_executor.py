"""Train and score on Ray: a private one on this machine, or that of the cluster we run on."""

import gc
import math
from dataclasses import replace
from pathlib import Path

import ray
from ray.exceptions import RayTaskError

from raven_data.problem import DataError
from raven_platform.errors import InputError, WorkError
from raven_platform.events import OnEvent
from raven_platform.execution.executor import Executor, Queue
from raven_platform.execution.ray_internals import (
    free_orphaned_reservations,
    join_cluster,
    start_local_ray,
    stop_ray,
)
from raven_platform.execution.resources import Placement
from raven_platform.execution.tune import run_tuner
from raven_platform.execution.waiting import WorkerWatch
from raven_platform.execution.workers import score_in_worker
from raven_platform.runs.scoring import ScoringJob
from raven_platform.study.settings import ResourceSettings
from raven_platform.workspace.scratch import Scratch
from raven_reports.store import StorageError

_SCORINGS_WORTH_A_WORKER = 8  # which must first import torch


class RayExecutor(Executor):
    """Starts Ray when there is work for it, and ends it with the block."""

    def __init__(
        self, placement: Placement, resources: ResourceSettings, on_event: OnEvent
    ) -> None:
        super().__init__(placement, resources.hours)
        self._scratch: Path | None = None
        self._watch_workers = WorkerWatch(placement, resources.wait_minutes, on_event)

    def train(self, queue: Queue, most: int | None = None) -> None:
        if queue.has_work():
            placement = replace(self.placement, parallel=most or self.placement.parallel)
            run_tuner(queue, placement, self._start(), self._check)

    def _check(self) -> None:
        self.check_deadline()
        if self.placement.on_cluster:
            self._watch_workers()

    def _score(self, jobs: list[ScoringJob]) -> list[str]:
        placement = self.placement
        if len(jobs) <= _SCORINGS_WORTH_A_WORKER and not (placement.on_cluster or placement.gpus):
            return super()._score(jobs)
        self._start()
        task = score_in_worker.options(num_cpus=placement.cpus, num_gpus=placement.gpus)
        n_tasks = min(placement.parallel, math.ceil(len(jobs) / _SCORINGS_WORTH_A_WORKER))
        tasks = [task.remote(jobs[at::n_tasks], placement) for at in range(n_tasks)]
        while ray.wait(tasks, num_returns=n_tasks, timeout=1)[1]:
            self._check()
            free_orphaned_reservations()
        try:
            return [fault for faults in ray.get(tasks) for fault in faults]
        except RayTaskError as error:
            if isinstance(error.cause, InputError | WorkError | DataError | StorageError):
                raise error.cause from error  # whose message comes without Ray's traceback
            raise

    def _start(self) -> Path:
        """Start Ray unless it runs, and return a scratch folder that lasts as long as it does."""
        if not self._scratch:
            self._scratch = self.enter_context(Scratch())
            self.callback(stop_ray)
            # Tune leaves handles in cycles. If another thread collects one while Ray is shutting
            # down, Ray ends the process.
            self.callback(gc.collect)
            if self.placement.on_cluster:
                join_cluster(self._scratch)
            else:
                start_local_ray(self.placement, self._scratch)
        return self._scratch
