"""A driver's time with Ray: its own on this machine, or that of the cluster it runs on."""

import gc
import logging
import math
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

import ray
import torch
from ray.exceptions import RayTaskError

from raven_data.problem import DataError
from raven_platform.errors import InputError, WorkError
from raven_platform.exam import Exam, sit_all
from raven_platform.execution.local_ray import start_local_ray
from raven_platform.execution.orphans import free_orphaned_reservations
from raven_platform.execution.placement import Placement
from raven_platform.execution.scoring import sit_exams
from raven_platform.execution.session import Session
from raven_platform.execution.tuning import run_campaign
from raven_platform.search.campaign import Campaign
from raven_reports.store.folder import StorageError

_EXAMS_WORTH_A_WORKER = 8  # which must first import torch


class RaySession(Session):
    """Ray starts when there is work for it, and ends with the block."""

    def work_through(self, campaign: Campaign) -> None:
        if campaign.has_work():
            run_campaign(campaign, self.placement, self._scratch, self._deadline)

    def _score(self, exams: list[Exam]) -> list[str]:
        placement = self.placement
        if len(exams) <= _EXAMS_WORTH_A_WORKER and not (placement.on_cluster or placement.gpus):
            torch.set_num_threads(placement.cpus)
            return sit_all(exams, torch.device("cpu"), placement.limits.stall_minutes)
        if not (exams and self._scratch):
            return []
        task = sit_exams.options(num_cpus=placement.cpus, num_gpus=placement.gpus)
        n_tasks = min(placement.parallel, math.ceil(len(exams) / _EXAMS_WORTH_A_WORKER))
        tasks = [task.remote(exams[at::n_tasks], placement) for at in range(n_tasks)]
        while ray.wait(tasks, num_returns=n_tasks, timeout=1)[1]:
            self._deadline.check()
            free_orphaned_reservations()
        try:
            return [fault for faults in ray.get(tasks) for fault in faults]
        except RayTaskError as error:
            if isinstance(error.cause, InputError | WorkError | DataError | StorageError):
                raise error.cause from error  # whose message comes without Ray's traceback
            raise

    @cached_property
    def _scratch(self) -> Path:
        return self.enter_context(_started_ray(self.placement))


@contextmanager
def _started_ray(placement: Placement) -> Iterator[Path]:
    """Yields a scratch folder that lasts as long as Ray does."""
    with tempfile.TemporaryDirectory(prefix="raven-platform-", ignore_cleanup_errors=True) as name:
        try:
            if placement.on_cluster:
                ray.init(address="auto", log_to_driver=False, logging_level=logging.CRITICAL)
            else:
                start_local_ray(placement, Path(name))
            yield Path(name)
        finally:
            # Tune leaves handles in cycles. If another thread collects one while Ray is shutting
            # down, Ray ends the process.
            gc.collect()
            ray.shutdown(wait_for_processes=True)
