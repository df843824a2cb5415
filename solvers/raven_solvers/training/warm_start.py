"""Start a run from the weights of an earlier one."""

from torch import nn

from raven_solvers.training import checkpoints
from raven_solvers.training.average import Weights
from raven_solvers.training.checkpoints import CheckpointError, Store


def earlier_weights(store: Store, run_id: str) -> Weights:
    """Return the best weights of a complete run."""
    state = checkpoints.load(store, name := checkpoints.final_name(run_id))
    if not (state and state.best_weights):
        raise CheckpointError(
            f"train.start_from needs {store}/{name}, which is missing or damaged; "
            f"repeat the command that trained run {run_id}"
        )
    return state.best_weights


def adopt(model: nn.Module, weights: Weights) -> None:
    """Load the weights. The model may add parts to the earlier one, or drop some, but not both."""
    own = model.state_dict()
    fault = "train.start_from names a run of another model"
    for name in [name for name in own if name in weights]:
        if own[name].shape != weights[name].shape:
            raise ValueError(
                f"{fault}: {name} has the shape {tuple(weights[name].shape)} there, "
                f"and {tuple(own[name].shape)} here"
            )
    if (new := own.keys() - weights.keys()) and (lost := weights.keys() - own.keys()):
        raise ValueError(f"{fault}: it has {min(lost)} and lacks {min(new)}")
    model.load_state_dict(weights, strict=False)
