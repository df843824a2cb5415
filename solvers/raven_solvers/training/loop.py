"""Train a run. This is the one training loop, and it knows nothing of Ray, MLflow or Parquet."""

from collections.abc import Generator
from dataclasses import replace

import torch
from torch import nn

from raven_data.cache.dataset import Dataset, OnDemandPart
from raven_data.cache.prefetch import making_ahead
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
from raven_solvers.training.schedule import is_out_of_patience, validation_steps
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import seeded_globals, stream_seed
from raven_solvers.training.warm_start import earlier_weights


def train(
    spec: RunSpec, data: Dataset, store: Store, device: torch.device, team: Team = ALONE
) -> Generator[RunState, None, None]:
    """Take a run on from wherever `store` has it, yielding at the start and at each validation.

    Every state is stored before it is yielded, so the caller may stop at any yield, or die at any
    moment, and lose no more than the steps since the last one.
    """
    store = TeamStore(store, team)
    if final := checkpoints.load(store, final_name(spec.run_id)):
        store.delete(latest_name(spec.run_id))
        yield final
        return
    learner, stored = Learner(spec, data, device, team), _furthest_state(spec, store)
    earlier = not stored and spec.train.start_from
    state = learner.start(stored, earlier_weights(store, earlier) if earlier else None)
    yield state
    with making_ahead([x.source for x in data.split("train") if isinstance(x, OnDemandPart)]):
        for stop in validation_steps(spec):
            if stop > state.step and not is_finished(spec, state):
                state = learner.advance(state, stop)
                _store_state(spec, store, state)
                yield state


def is_finished(spec: RunSpec, state: RunState) -> bool:
    """Return whether the run has taken all its steps, run out of patience or diverged."""
    is_at_its_end = state.step == spec.train.steps or is_out_of_patience(spec, state.history)
    return state.diverged or is_at_its_end


def _furthest_state(spec: RunSpec, store: Store) -> RunState | None:
    own = checkpoints.load(store, latest_name(spec.run_id))
    if own and own.step >= spec.late_step:
        return own
    if fork := checkpoints.load(store, fork_name(spec.first_stage_id)):
        return replace(fork, seconds=own.seconds if own else 0.0, shared_seconds=fork.seconds)
    return own


def _store_state(spec: RunSpec, store: Store, state: RunState) -> None:
    if is_finished(spec, state):
        best_alone = replace(state, weights={}, optimizer={}, average={})
        checkpoints.save(store, final_name(spec.run_id), best_alone)
        store.delete(latest_name(spec.run_id))
        return
    if state.step == spec.late_step:
        checkpoints.save(store, fork_name(spec.first_stage_id), state)
    checkpoints.save(store, latest_name(spec.run_id), state)


def trained_model(spec: RunSpec, state: RunState, device: torch.device) -> nn.Module:
    """Return the model with the weights that validated best within the last stage."""
    # Whatever the model draws as it is built, and keeps outside its weights, must be drawn again.
    with seeded_globals(stream_seed(spec.seed, "initialisation")):
        model = spec.family.build(spec.model, spec.size)
    model.load_state_dict(state.best_weights)
    return model.to(device)
