"""Train and score inside Ray's workers. Every executor drives the same `Job.run`."""

import gc
import os
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import ray
import torch
from ray import tune

from raven_platform.datasets.remote import fetched
from raven_platform.errors import WorkError
from raven_platform.execution.ray_internals import lean_trainer
from raven_platform.execution.resources import Placement, gpu_facts
from raven_platform.runs.failures import UNUSABLE_GPU
from raven_platform.runs.job import Job
from raven_platform.runs.scoring import ScoringJob, score_all
from raven_platform.watchdog.watchdog import Watchdog
from raven_reports.store import Folder
from raven_solvers.training.distributed import Team


@dataclass(frozen=True)
class StopNotes:
    """Tells the driver why a watchdog killed a worker, by the workspace that all nodes share."""

    folder: Folder
    attempt: str  # another study may be training the same run

    def write(self, rank: int, error: str) -> None:
        self.folder.write(self._name(rank), error.encode())

    def collect(self, n_workers: int) -> str | None:
        """Remove the notes, and return their error with each worker's stack, if there are any."""
        errors = {}
        with suppress(OSError):  # the trial's own error tells of a workspace that cannot be used
            for rank in range(n_workers):
                if note := self.folder.read(self._name(rank)):
                    errors[rank] = note.decode()
                    self.folder.delete(self._name(rank))
        if not errors or n_workers == 1:
            return errors.get(0)
        parts = {rank: error.partition("\n\n") for rank, error in errors.items()}
        stacks = (f"Worker {rank}: {stack}" for rank, (_, _, stack) in parts.items() if stack)
        return "\n\n".join([parts[min(parts)][0], *stacks])

    def _name(self, rank: int) -> str:
        return f"stopped-{self.attempt}-{rank}.txt"


def _take_reservation(placement: Placement) -> torch.device:
    """Use the reserved cores, and a GPU only if one was reserved, since Ray hides none."""
    torch.set_num_threads(placement.cpus)
    if not placement.gpus:
        return torch.device("cpu")
    if not torch.cuda.is_available():
        raise WorkError(
            f"{socket.gethostname()} {UNUSABLE_GPU} ({gpu_facts()}); "
            "update its driver, or use --device cpu"
        )
    # The workers of a team see each other's GPUs, and a new thread would take the first.
    return torch.device("cuda", torch.cuda.current_device())


def _train(config: dict[str, Any], report: Callable[[dict[str, Any]], None]) -> None:
    job: Job = config["job"]
    placement: Placement = config["placement"]
    if placement.on_cluster:
        job = replace(job, data=fetched(job.data, job.workspace))
    notes: StopNotes = config["stop_notes"]
    device, team = _take_reservation(placement), Team.of_this_process()
    # This also waits for the whole team, so that no clock runs while one node still fetches data.
    spent_seconds = team.collected(job.seconds_trained() if team.leads else 0.0)[0]
    with Watchdog(
        placement.limits,
        partial(notes.write, team.rank),
        spent_seconds=spent_seconds,
        compiles=job.spec.train.compile,
        in_team=team.size > 1,
    ) as watchdog:
        for index, run in enumerate(job.run(device, team)):
            # The driver may be slow to take a report, and a team's leader to store a checkpoint.
            with watchdog.paused():
                step = team.collected(run.steps)[0]  # only the leader's row is up to date
                report({"step": step})  # only a nudge: the driver reads the rest from Parquet
            if index == 0 or step == job.spec.late_step:
                watchdog.expect_new_pace()


def in_actor(config: dict[str, Any]) -> None:
    try:
        _train(config, tune.report)
    finally:
        if torch.cuda.is_initialized():
            # After some faults CUDA stays broken. This then raises, and Tune drops the actor.
            torch.cuda.synchronize()
            torch.compiler.reset()  # CUDA graphs hold memory, which the next trial may need
            gc.collect()
            torch.cuda.empty_cache()


def _meet_on_loopback(meeting_point: Path, placement: Placement) -> None:
    """Join the trial's workers on loopback. Ray Train's own group would listen everywhere."""
    loopback = socket.if_indextoname(1)
    os.environ.update(GLOO_SOCKET_IFNAME=loopback, NCCL_SOCKET_IFNAME=loopback)
    torch.distributed.init_process_group(
        "nccl" if placement.gpus else "gloo",
        init_method=f"file://{meeting_point}",
        rank=ray.train.get_context().get_world_rank(),
        world_size=placement.workers,
    )


def own_group_config() -> Any:
    """Return PyTorch's configuration for Ray Train, without its process group."""
    from ray.train.backend import Backend
    from ray.train.torch import TorchConfig

    class SharedGpus(Backend):
        share_cuda_visible_devices = True  # NCCL on one node must see the other workers' GPUs

    class NoProcessGroup(TorchConfig):
        @property
        def backend_cls(self) -> type[Backend]:
            return SharedGpus

    return NoProcessGroup()


def under_ray_train(config: dict[str, Any]) -> None:
    """Start Ray Train's workers for one trial, and pass their reports to Tune."""
    from ray import train
    from ray.train.torch import TorchConfig
    from ray.tune.integration.ray_train import TuneReportCallback

    placement: Placement = config["placement"]
    name = f"train-{tune.get_context().get_trial_id()}"
    is_team = placement.workers > 1

    def work() -> None:
        if is_team and not placement.on_cluster:
            _meet_on_loopback(Path(config["scratch"], f"{name}.team"), placement)
        _train(config, ray.train.report)

    lean_trainer()(
        work,
        torch_config=TorchConfig() if is_team and placement.on_cluster else own_group_config(),
        scaling_config=train.ScalingConfig(
            num_workers=placement.workers,
            use_gpu=bool(placement.gpus),
            resources_per_worker=placement.resources,
        ),
        run_config=train.RunConfig(
            name=name,
            storage_path=config["scratch"],  # need not be shared: no checkpoint goes through Ray
            callbacks=[TuneReportCallback()],  # type: ignore[list-item]  # typed as Train V1
        ),
    ).fit()


@ray.remote(max_retries=10)
def score_in_worker(jobs: list[ScoringJob], placement: Placement) -> list[str]:
    device = _take_reservation(placement)
    at_hand = map(_on_this_node, jobs) if placement.on_cluster else jobs
    return score_all(at_hand, device, placement.limits.stall_minutes)


def _on_this_node(scoring: ScoringJob) -> ScoringJob:
    job = scoring.job
    if not job.has_weights():
        job = replace(job, data=fetched(job.data, job.workspace))
    return replace(scoring, job=job, dataset=fetched(scoring.dataset, job.workspace))
