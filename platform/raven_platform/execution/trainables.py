"""What runs inside Ray's workers. Both executors drive the same `Job.run`."""

from collections.abc import Callable
from typing import Any

import ray
import torch
from ray import tune

from raven_data.prepared import Dataset
from raven_platform.evaluation import evaluate
from raven_platform.execution.placement import Placement
from raven_platform.job import Job
from raven_platform.workspace import Workspace
from raven_reports.schema import Row


def _take_reservation(placement: Placement) -> torch.device:
    """Ray does not hide GPUs from a worker that reserved none, so availability is no guide."""
    torch.set_num_threads(placement.cpus)
    return torch.device("cuda" if ray.get_gpu_ids() else "cpu")


def _train(config: dict[str, Any], report: Callable[[dict[str, Any]], None]) -> None:
    job: Job = config["job"]
    for run in job.run(_take_reservation(config["placement"])):
        report({"step": run["steps"]})  # only a nudge: the driver reads the rest from Parquet


def in_actor(config: dict[str, Any]) -> None:
    _train(config, tune.report)


def under_ray_train(config: dict[str, Any]) -> None:
    """The driver of one trial. It starts a Ray Train worker, and passes its reports on to Tune."""
    from ray import train
    from ray.train.backend import Backend
    from ray.train.torch import TorchConfig, TorchTrainer
    from ray.tune.integration.ray_train import TuneReportCallback

    class SingleWorker(TorchConfig):
        """One worker needs no process group, whose store would listen on every interface."""

        @property
        def backend_cls(self) -> type[Backend]:
            return Backend

    placement: Placement = config["placement"]
    TorchTrainer(
        lambda: _train(config, ray.train.report),
        torch_config=SingleWorker(),
        scaling_config=train.ScalingConfig(
            num_workers=1, use_gpu=bool(placement.gpus), resources_per_worker=placement.resources
        ),
        run_config=train.RunConfig(
            name=f"train-{tune.get_context().get_trial_id()}",
            storage_path=config["scratch"],
            callbacks=[TuneReportCallback()],  # type: ignore[list-item]  # typed as Train V1
        ),
    ).fit()


@ray.remote
def score_test(
    workspace: Workspace, runs: list[Row], dataset: Dataset, placement: Placement
) -> None:
    device = _take_reservation(placement)
    for run in runs:
        evaluate(workspace, run, dataset, "test", device)
