"""Train and score on Ray: a private one on this machine, or that of the cluster we run on."""

import gc
import logging
import math
from pathlib import Path

import ray
from ray.exceptions import RayTaskError

from raven_data.problem import DataError
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.executor import Executor, Queue
from raven_platform.execution.ray_internals import free_orphaned_reservations, start_local_ray
from raven_platform.execution.tune import run_tuner
from raven_platform.execution.workers import score_in_worker
from raven_platform.runs.scoring import ScoringJob
from raven_platform.workspace.scratch import Scratch
from raven_reports.store import StorageError

_SCORINGS_WORTH_A_WORKER = 8  # which must first import torch


class RayExecutor(Executor):
    """Starts Ray when there is work for it, and ends it with the block."""

    _scratch: Path | None = None

    def train(self, queue: Queue) -> None:
        if queue.has_work():
            run_tuner(queue, self.placement, self._start(), self.check_deadline)

    def _score(self, jobs: list[ScoringJob]) -> list[str]:
        placement = self.placement
        if len(jobs) <= _SCORINGS_WORTH_A_WORKER and not (placement.on_cluster or placement.gpus):
            return super()._score(jobs)
        self._start()
        task = score_in_worker.options(num_cpus=placement.cpus, num_gpus=placement.gpus)
        n_tasks = min(placement.parallel, math.ceil(len(jobs) / _SCORINGS_WORTH_A_WORKER))
        tasks = [task.remote(jobs[at::n_tasks], placement) for at in range(n_tasks)]
        while ray.wait(tasks, num_returns=n_tasks, timeout=1)[1]:
            self.check_deadline()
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
            self.callback(ray.shutdown, wait_for_processes=True)
            # Tune leaves handles in cycles. If another thread collects one while Ray is shutting
            # down, Ray ends the process.
            self.callback(gc.collect)
            if self.placement.on_cluster:
                ray.init(address="auto", log_to_driver=False, logging_level=logging.CRITICAL)
            else:
                start_local_ray(self.placement, self._scratch)
        return self._scratch
