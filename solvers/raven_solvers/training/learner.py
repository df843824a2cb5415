"""Train and validate a model, on one worker or as one of several under DDP."""

import math
import time
from dataclasses import replace

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from raven_data.cache.dataset import Dataset
from raven_solvers.model import Batch, Model, Moment
from raven_solvers.training.acceleration import (
    compile_model,
    in_precision,
    keep_freed_memory,
    uncompiled,
    without_denormals,
)
from raven_solvers.training.batches import Batches
from raven_solvers.training.checkpoints import RunState, Validation
from raven_solvers.training.distributed import Team
from raven_solvers.training.heartbeat import beat
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.precision import allowing_tf32
from raven_solvers.training.schedule import learning_rate
from raven_solvers.training.scoring import NotFiniteError, count_flops, score
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import seed_globals, stream, stream_seed


class _Losses(nn.Module):
    """Exposes the model's losses as `forward`, since DDP averages only that method's gradients."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        return self.model.losses(batch, moment)


class Learner:
    """Holds one run's model, optimiser and data."""

    def __init__(self, spec: RunSpec, data: Dataset, device: torch.device, team: Team) -> None:
        keep_freed_memory()
        self._spec, self._device, self._team = spec, device, team
        self._validation_parts = data.split("val")
        self._batches = Batches(data.split("train"), spec.train, spec.seed, device, team)
        seed_globals(stream_seed(spec.seed, "initialisation"))
        self._model = spec.family.build(spec.model, spec.size).to(device)
        if spec.train.compile:
            compile_model(self._model, device, team)
        self._optimizer = Optimizer(self._model, spec.train)
        self._losses: nn.Module = _Losses(self._model)
        if team.size > 1:
            # Buffers that steer training are kept alike by the model: see `Team.joined`.
            self._losses = DistributedDataParallel(
                self._losses,
                broadcast_buffers=False,
                find_unused_parameters=self._model.skips_parameters,
            )

    def start(self, stored: RunState | None) -> RunState:
        """Restore a stored state and return it, or return the state of a new run."""
        if stored is None:
            count = sum(each.numel() for each in self._model.parameters())
            with uncompiled(self._spec.train):
                flops = count_flops(self._model, self._validation_parts, self._device)
            return RunState(parameters=count, flops=flops, weights={}, optimizer={})
        self._model.load_state_dict(stored.weights)
        self._optimizer.load_state_dict(stored.optimizer)
        return stored

    def advance(self, state: RunState, stop: int) -> RunState:
        """Train up to step `stop`, then validate."""
        started = time.perf_counter()
        with without_denormals():
            metrics = self.train(range(state.step, stop))
            self._adopt_leaders_buffers()
            scores, counts = self._validate()
        metrics |= {f"val/{name}": value for name, value in scores.items()}
        validation = Validation(step=stop, time=time.time(), metrics=metrics, counts=counts)
        weights = {
            name: each.to("cpu", copy=True) for name, each in self._model.state_dict().items()
        }
        state = replace(
            state,
            step=stop,
            weights=weights,
            optimizer=self._optimizer.state_dict(),
            history=[*state.history, validation],
            seconds=state.seconds + time.perf_counter() - started,
        )
        if not all(map(math.isfinite, metrics.values())):
            return replace(state, diverged=True, best=None, best_weights={})
        record = state.best["metrics"]["val/accuracy"] if state.best else 0.0
        if stop > self._spec.late_step and metrics["val/accuracy"] >= record:
            return replace(state, best=validation, best_weights=weights)
        return state

    def _validate(self) -> tuple[dict[str, float], dict[str, tuple[int, int]]]:
        try:
            with uncompiled(self._spec.train):
                scoring = score(self._model, self._validation_parts, self._device, self._team)
        except NotFiniteError:
            return {"loss": math.nan}, {}  # the run has diverged, and has no accuracy
        return scoring.metrics, {each.part.layout: each.counts for each in scoring.answers}

    def _adopt_leaders_buffers(self) -> None:
        """Copy the leader's buffers to every worker.

        Batch norm's statistics differ by worker, and all must score the model that is stored.
        """
        if self._team.size > 1:
            for buffer in self._model.buffers():
                distributed.broadcast(buffer, src=0)

    def train(self, steps: range) -> dict[str, float]:
        """Train on these steps, and return the mean of each loss term and the last rate.

        Sums stay on the device, so that no step waits for it.
        """
        self._model.train()
        sums: dict[str, Tensor] = {}
        for step, batch in zip(steps, self._batches.over(steps), strict=True):
            terms = self.step(step, batch)
            beat()
            sums = {name: sums.get(name, 0) + term.detach() for name, term in terms.items()}
        by_worker = self._team.collected({name: total.item() for name, total in sums.items()})
        means = {
            f"loss/{name}": sum(each[name] for each in by_worker) / len(by_worker) / len(steps)
            for name in sums
        }
        return {**means, "lr": learning_rate(self._spec.train, steps[-1])}

    def step(self, step: int, batch: Batch) -> dict[str, Tensor]:
        """Take one optimiser step, and return its loss terms."""
        spec = self._spec
        seed_globals(stream_seed(spec.seed, "layers", step) + self._team.rank)  # for dropout
        moment = Moment(
            progress=step / spec.train.steps,
            late=step >= spec.late_step,
            rng=stream(spec.seed, "loss", step),
            team=self._team,
        )
        if spec.train.compile:
            torch.compiler.cudagraph_mark_step_begin()
        with allowing_tf32(spec.train.precision != "fp32"):
            with in_precision(spec.train, self._device):
                terms: dict[str, Tensor] = self._losses(batch, moment)
            terms["total"].backward()
            self._optimizer.step(learning_rate(spec.train, step))
        return terms
