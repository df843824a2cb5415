"""A study wired as Ray's documentation shows: a TorchTrainer in each Tune trial, OptunaSearch, ASHA
and the MLflow callback, around the literal Johnny and a DataLoader over .npz files.

The model's weights, the optimiser and the augmentation are ours, so that both sides do like work.
"""

import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from itertools import chain, repeat
from pathlib import Path
from typing import Any

import numpy as np
import torch
from ray import train, tune
from ray.air.integrations.mlflow import MLflowLoggerCallback
from ray.train.backend import Backend
from ray.train.torch import TorchConfig, TorchTrainer
from ray.tune.integration.ray_train import TuneReportCallback
from ray.tune.schedulers import ASHAScheduler
from ray.tune.search.optuna import OptunaSearch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from baseline.literal import Literal
from raven_data.families.layouts import LAYOUTS
from raven_data.problem import resize
from raven_solvers.training.augmentation import drawn_symmetries, jittered, reflected
from raven_solvers.training.batches import to_ink
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.schedule import learning_rate, validation_steps
from raven_solvers.training.spec import RunSpec


class Files(Dataset):
    def __init__(self, folder: Path, split: str, size: int) -> None:
        self.paths, self.size = sorted(folder.glob(f"*_{split}.npz")), size

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> tuple[np.ndarray, int]:
        with np.load(self.paths[index]) as file:
            panels = np.stack([resize(panel, self.size) for panel in file["image"]])
            return panels, int(file["target"])


class NoProcessGroup(TorchConfig):
    """One worker needs none, and its port would be open to the network."""

    @property
    def backend_cls(self) -> type[Backend]:
        return Backend


def run(spec: RunSpec, stop: int, folder: Path, scores_test: bool) -> None:
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    settings, rng, seconds = spec.train, torch.Generator(), Counter[str]()
    model = Literal(spec.family.build(spec.model, spec.size))
    optimizer = Optimizer(model, settings)

    def batches(split: str) -> Iterator[tuple[Tensor, Tensor]]:
        """In the trial's own process: every core has a trial, so workers would gain nothing."""
        files, trains = Files(folder, split, spec.size), split == "train"
        loader = DataLoader(files, settings.batch_size, shuffle=trains, drop_last=trains)
        started = time.perf_counter()
        for pixels, targets in chain.from_iterable(repeat(loader)) if trains else loader:
            seconds["reading"] += time.perf_counter() - started
            yield to_ink(pixels), targets
            started = time.perf_counter()

    @torch.no_grad()
    def accuracy(split: str) -> float:
        model.eval()
        right = [model(panels).argmax(1) == targets for panels, targets in batches(split)]
        model.train()
        return torch.cat(right).float().mean().item()

    started = time.perf_counter() - seconds["reading"]
    for step, (panels, targets) in zip(range(stop), batches("train"), strict=False):
        layouts, late = [LAYOUTS[folder.name]] * len(panels), step >= spec.late_step
        panels = reflected(panels, drawn_symmetries(layouts, torch.rand(panels.shape[:2])))
        panels = jittered(panels, settings.jitter, torch.rand(4, len(panels)))
        model.loss(panels, targets, late, rng).backward()
        optimizer.step(learning_rate(settings, step))
        if step + 1 in validation_steps(spec):
            metrics = {"step": step + 1, "accuracy": accuracy("val")}
            seconds["late" if late else "first"] += (
                time.perf_counter() - seconds["reading"] - started
            )
            if scores_test and step + 1 == stop:
                metrics["test"] = accuracy("test")
            with tempfile.TemporaryDirectory() as place:
                torch.save([model.state_dict(), optimizer.state_dict()], f"{place}/state.pt")
                train.report(metrics | seconds, train.Checkpoint.from_directory(place))
            started = time.perf_counter() - seconds["reading"]


def phase(
    trials: list[tuple[RunSpec, int]], folder: Path, scratch: Path, parallel: int, scores_test: bool
) -> list[dict[str, Any]]:
    """Each trial trains to the step given, so ASHA is wired in but has no rung before the end."""

    def drive(config: dict[str, int]) -> None:
        TorchTrainer(
            lambda: run(*trials[config["trial"]], folder, scores_test),
            torch_config=NoProcessGroup(),
            scaling_config=train.ScalingConfig(num_workers=1),
            run_config=train.RunConfig(
                name=f"train-{tune.get_context().get_trial_id()}",
                storage_path=str(scratch),
                callbacks=[TuneReportCallback()],
            ),
        ).fit()

    never = 1 + max(stop for _, stop in trials)
    points = [{"trial": number} for number in range(len(trials))]
    results = tune.Tuner(
        drive,
        param_space={"trial": tune.randint(0, len(trials))},
        tune_config=tune.TuneConfig(
            metric="accuracy",
            mode="max",
            search_alg=OptunaSearch(points_to_evaluate=points),
            scheduler=ASHAScheduler(time_attr="step", max_t=never, grace_period=never),
            num_samples=len(trials),
            max_concurrent_trials=parallel,
        ),
        run_config=tune.RunConfig(
            storage_path=str(scratch),
            callbacks=[MLflowLoggerCallback(f"sqlite:///{scratch}/mlflow.db", experiment_name="x")],
            verbose=0,
        ),
    ).fit()
    if results.errors:
        raise results.errors[0]
    done = sorted((each.config["trial"], each.metrics["step"]) for each in results)
    if done != [(number, stop) for number, (_, stop) in enumerate(trials)]:
        raise RuntimeError(f"the baseline reported other steps than were planned: {done}")
    return [each.metrics for each in results]
