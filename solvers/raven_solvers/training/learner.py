"""Train and validate a model, on one worker or as one of several under DDP."""

import math
import time
from collections import Counter
from dataclasses import replace
from statistics import mean

import torch
from torch import Tensor, distributed, nn
from torch.nn.parallel import DistributedDataParallel

from raven_data.cache.dataset import Dataset
from raven_solvers.hooks import ANSWER_LOSSES, Moment, has_static_graph, losses_of
from raven_solvers.model import Batch
from raven_solvers.training.acceleration import (
    compile_model,
    in_precision,
    keep_freed_memory,
    uncompiled,
    without_denormals,
)
from raven_solvers.training.average import Average, Weights, weights_of
from raven_solvers.training.batches import Batches
from raven_solvers.training.checkpoints import RunState, Validation
from raven_solvers.training.distributed import Team
from raven_solvers.training.heartbeat import beat
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.precision import allowing_tf32
from raven_solvers.training.schedule import count_plateaus, learning_rate
from raven_solvers.training.scoring import NotFiniteError, count_flops, sample_accuracy, score
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import seed_globals, stream, stream_seed
from raven_solvers.training.warm_start import adopt

_N_TRAINING_PROBLEMS_SCORED = 500


class _Losses(nn.Module):
    """Exposes the model's losses as `forward`, since DDP averages only that method's gradients."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, batch: Batch, moment: Moment) -> dict[str, Tensor]:
        return losses_of(self.model, batch, moment)


class Learner:
    """Holds one run's model, optimiser and data."""

    def __init__(self, spec: RunSpec, data: Dataset, device: torch.device, team: Team) -> None:
        keep_freed_memory()
        self._spec, self._device, self._team = spec, device, team
        self._training_parts, self._validation_parts = data.split("train"), data.split("val")
        self._batches = Batches(self._training_parts, spec.applied, spec.seed, device, team)
        self._labels = spec.family.labels_given(spec.model)
        self._average: Average | None = None
        self._n_plateaus, self._rate = 0, 0.0
        seed_globals(stream_seed(spec.seed, "initialisation"))
        self._model = spec.family.build(spec.model, spec.size).to(device)
        if spec.train.compile:
            compile_model(self._model, device, team)
        self._optimizer = Optimizer(self._model, spec.train)
        self._losses: nn.Module = _Losses(self._model)
        if team.size > 1:
            # Buffers that steer training are kept alike by the model: see `Team.joined`.
            self._losses = DistributedDataParallel(
                self._losses, find_unused_parameters=not has_static_graph(self._model)
            )
            # The argument for this has one name up to torch 2.12, and another after.
            self._losses.broadcast_buffers = False

    def start(self, stored: RunState | None, initial: Weights | None = None) -> RunState:
        """Restore a stored state and return it, or return the state of a new run."""
        if stored:
            self._model.load_state_dict(stored.weights)
            self._optimizer.load_state_dict(stored.optimizer)
        else:
            if initial:
                adopt(self._model, initial)
            count = sum(each.numel() for each in self._model.parameters())
            with uncompiled(self._spec.train):
                flops = count_flops(self._model, self._validation_parts, self._device)
            stored = RunState(parameters=count, flops=flops, weights={}, optimizer={})
        if decay := self._spec.train.average:
            self._average = Average(self._model, decay, stored.average)
        return stored

    def advance(self, state: RunState, stop: int) -> RunState:
        """Train up to step `stop`, then validate."""
        started = time.perf_counter()
        self._n_plateaus = count_plateaus(self._spec.train, state.history)
        with without_denormals():
            metrics = self.train(range(state.step, stop))
            self._adopt_leaders_buffers()
            if self._average:
                weights = weights_of(self._model)
                self._model.load_state_dict(self._average.weights)
                self._adopt_leaders_buffers()
            scores, counts = self._validate()
            scored = weights_of(self._model)
            if self._average:
                self._model.load_state_dict(weights)
        metrics |= scores
        validation = Validation(step=stop, time=time.time(), metrics=metrics, counts=counts)
        state = replace(
            state,
            step=stop,
            weights=weights if self._average else scored,
            average=scored if self._average else {},
            optimizer=self._optimizer.state_dict(),
            history=[*state.history, validation],
            seconds=state.seconds + time.perf_counter() - started,
        )
        # A figure that is only logged, such as a ratio of two counts, may well be undefined.
        if not all(math.isfinite(metrics[name]) for name in ("loss/total", "val/loss")):
            return replace(state, diverged=True, best=None, best_weights={})
        record = state.best["metrics"]["val/accuracy"] if state.best else 0.0
        if stop > self._spec.late_step and metrics["val/accuracy"] >= record:
            return replace(state, best=validation, best_weights=scored)
        return state

    def _validate(self) -> tuple[dict[str, float], dict[str, tuple[int, int]]]:
        model, parts = self._model, self._validation_parts
        count = min(_N_TRAINING_PROBLEMS_SCORED, sum(part.count for part in parts))
        try:
            with uncompiled(self._spec.train):
                scoring = score(model, parts, self._device, self._team)
                in_training = sample_accuracy(model, self._training_parts, count, self._device)
        except NotFiniteError:
            return {"val/loss": math.nan}, {}  # the run has diverged, and has no accuracy
        self._optimizer.validated(scoring.metrics)
        metrics = {f"val/{name}": value for name, value in scoring.metrics.items()}
        counts = {each.part.layout: each.counts for each in scoring.answers}
        return {"train/accuracy": in_training, **metrics}, counts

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
        counts: Counter[str] = Counter()  # a term need not come at every step
        for step, batch in zip(steps, self._batches.over(steps), strict=True):
            terms = self.step(step, batch)
            beat()
            for name, term in terms.items():
                sums[name] = sums.get(name, 0) + torch.as_tensor(term).detach()
                counts[name] += 1
        own = {name: total.item() / counts[name] for name, total in sums.items()}
        by_worker = self._team.collected(own)
        means = {f"loss/{name}": mean(x[name] for x in by_worker if name in x) for name in sums}
        return {**means, "lr": self._rate}

    def step(self, step: int, batch: Batch) -> dict[str, Tensor]:
        """Take one optimiser step, and return its loss terms."""
        spec = self._spec
        seed_globals(stream_seed(spec.seed, "layers", step) + self._team.rank)  # for dropout
        moment = Moment(
            progress=step / spec.train.steps,
            late=step >= spec.late_step,
            rng=stream(spec.seed, "loss", step),
            team=self._team,
            answer_loss=ANSWER_LOSSES[spec.train.loss],
            labels=self._labels,
        )
        if spec.train.compile:
            torch.compiler.cudagraph_mark_step_begin()
        with allowing_tf32(spec.train.precision != "fp32"):
            with in_precision(spec.train, self._device):
                terms: dict[str, Tensor] = self._losses(batch, moment)
            terms["total"].backward()
            self._rate = self._optimizer.step(learning_rate(spec.train, step, self._n_plateaus))
        if self._average:
            self._average.update(step)
        return terms
