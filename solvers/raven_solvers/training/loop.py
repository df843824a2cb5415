"""The one training loop. It knows nothing of Ray, MLflow or Parquet."""

import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

import torch
from torch import Tensor

from raven_data.prepared import Dataset
from raven_solvers.interface import Model, Moment
from raven_solvers.training import checkpoints
from raven_solvers.training.batches import Batches
from raven_solvers.training.checkpoints import (
    RunState,
    Store,
    Validation,
    final_name,
    fork_name,
    latest_name,
)
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.schedule import learning_rate, validation_steps
from raven_solvers.training.scoring import score
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import stream, stream_seed


def train(spec: RunSpec, data: Dataset, store: Store, device: torch.device) -> Iterator[RunState]:
    """Take a run on from wherever `store` has it, yielding at the start and at each validation.

    Every state is stored before it is yielded, so the caller may stop at any yield, or die at any
    moment, and lose no more than the steps since the last one.
    """
    if final := checkpoints.load(store, final_name(spec.run_id)):
        store.delete(latest_name(spec.run_id))
        yield final
        return
    learner = _Learner(spec, data, device)
    state = learner.start(_furthest_state(spec, store))
    yield state
    for stop in validation_steps(spec):
        if stop > state.step and not state.diverged:
            state = learner.advance(state, stop)
            _store_state(spec, store, state)
            yield state


def is_finished(spec: RunSpec, state: RunState) -> bool:
    return state.diverged or state.step == spec.train.steps


def _furthest_state(spec: RunSpec, store: Store) -> RunState | None:
    own = checkpoints.load(store, latest_name(spec.run_id))
    if own and own.step >= spec.late_step:
        return own
    if fork := checkpoints.load(store, fork_name(spec.first_stage_id)):
        return replace(fork, seconds=own.seconds if own else 0.0, shared_seconds=fork.seconds)
    return own


def _store_state(spec: RunSpec, store: Store, state: RunState) -> None:
    if is_finished(spec, state):
        checkpoints.save(store, final_name(spec.run_id), replace(state, weights={}, optimizer={}))
        store.delete(latest_name(spec.run_id))
        return
    if state.step == spec.late_step:
        checkpoints.save(store, fork_name(spec.first_stage_id), state)
    checkpoints.save(store, latest_name(spec.run_id), state)


def trained_model(spec: RunSpec, state: RunState, device: torch.device) -> Model:
    """The weights that count: the best on validation within the last stage."""
    model = spec.family.build(spec.model, spec.size)
    model.load_state_dict(state.best_weights)
    return model.to(device)


@contextmanager
def _without_denormals() -> Iterator[None]:
    """A small τ fills gradients with denormal numbers, which many CPUs handle very slowly."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


class _Learner:
    """A model with its optimiser and data."""

    def __init__(self, spec: RunSpec, data: Dataset, device: torch.device) -> None:
        self._spec, self._device = spec, device
        self._validation_parts = data.split("val")
        self._batches = Batches(data.split("train"), spec.train, spec.seed, device)
        torch.manual_seed(stream_seed(spec.seed, "initialisation"))
        self._model = spec.family.build(spec.model, spec.size).to(device)
        self._optimizer = Optimizer(self._model, spec.train)

    def start(self, stored: RunState | None) -> RunState:
        if stored is None:
            count = sum(each.numel() for each in self._model.parameters())
            return RunState(parameters=count, weights={}, optimizer={})
        self._model.load_state_dict(stored.weights)
        self._optimizer.load_state_dict(stored.optimizer)
        return stored

    def advance(self, state: RunState, stop: int) -> RunState:
        """Train up to step `stop`, then validate."""
        started = time.perf_counter()
        with _without_denormals():
            metrics = self._train(range(state.step, stop))
            scoring = score(self._model, self._validation_parts, self._device)
        metrics |= {f"val/{name}": value for name, value in scoring.metrics.items()}
        validation = Validation(
            step=stop,
            time=time.time(),
            metrics=metrics,
            counts={
                each.part.layout: (each.part.count, int(each.correct.sum()))
                for each in scoring.answers
            },
        )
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

    def _train(self, steps: range) -> dict[str, float]:
        """The mean of each loss term. Sums stay on the device, so that no step waits for it."""
        self._model.train()
        sums: dict[str, Tensor] = {}
        for step in steps:
            terms = self._step(step)
            sums = {name: sums.get(name, 0) + term.detach() for name, term in terms.items()}
        means = {f"loss/{name}": total.item() / len(steps) for name, total in sums.items()}
        return {**means, "lr": learning_rate(self._spec.train, steps[-1])}

    def _step(self, step: int) -> dict[str, Tensor]:
        spec = self._spec
        torch.manual_seed(stream_seed(spec.seed, "layers", step))  # for dropout and its like
        moment = Moment(
            progress=step / spec.train.steps,
            late=step >= spec.late_step,
            rng=stream(spec.seed, "loss", step),
        )
        terms = self._model.losses(*self._batches.at(step), moment)
        terms["total"].backward()
        self._optimizer.step(learning_rate(spec.train, step))
        return terms
