"""Train a run. This is the one training loop, and it knows nothing of Ray, MLflow or Parquet."""

from collections.abc import Iterator
from dataclasses import replace

import torch

from raven_data.cache.dataset import Dataset, OnDemandPart
from raven_data.cache.prefetch import making_ahead
from raven_solvers.model import Model
from raven_solvers.training import checkpoints
from raven_solvers.training.checkpoints import (
    RunState,
    Store,
    TeamStore,
    final_name,
    fork_name,
    latest_name,
)
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.learner import Learner
from raven_solvers.training.schedule import validation_steps
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import seeded_globals, stream_seed


def train(
    spec: RunSpec, data: Dataset, store: Store, device: torch.device, team: Team = ALONE
) -> Iterator[RunState]:
    """Take a run on from wherever `store` has it, yielding at the start and at each validation.

    Every state is stored before it is yielded, so the caller may stop at any yield, or die at any
    moment, and lose no more than the steps since the last one.
    """
    store = TeamStore(store, team)
    if final := checkpoints.load(store, final_name(spec.run_id)):
        store.delete(latest_name(spec.run_id))
        yield final
        return
    learner = Learner(spec, data, device, team)
    state = learner.start(_furthest_state(spec, store))
    yield state
    with making_ahead([x.source for x in data.split("train") if isinstance(x, OnDemandPart)]):
        for stop in validation_steps(spec):
            if stop > state.step and not state.diverged:
                state = learner.advance(state, stop)
                _store_state(spec, store, state)
                yield state


def is_finished(spec: RunSpec, state: RunState) -> bool:
    """Return whether the run has taken all its steps or has diverged."""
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
    """Return the model with the weights that validated best within the last stage."""
    # Whatever the model draws as it is built, and keeps outside its weights, must be drawn again.
    with seeded_globals(stream_seed(spec.seed, "initialisation")):
        model = spec.family.build(spec.model, spec.size)
    model.load_state_dict(state.best_weights)
    return model.to(device)
