"""Define how each profile trains a convolutional baseline, before its own changes."""

from raven_solvers import recipes
from raven_solvers.solver import Preset, without_model

LAPTOP: Preset = {
    **recipes.PLAIN_LAPTOP,
    "train.hold": 0.5,
    "train.decay": "linear",
    "train.jitter": 0.1,
    "train.validations": 5,
}
LONG = without_model(recipes.LONG)
# For models so slow that five validations would take about a third of the run.
LONG_AND_SLOW: Preset = {**LONG, "train.validations": 2}
GPU: Preset = {**recipes.PLAIN_GPU, "train.compile": True, "train.validations": 10}

_N_TRAINING_PROBLEMS = 42_000  # of RAVEN


def paper(*, size: int, epochs: int, batch_size: int, lr: float) -> Preset:
    """Return the protocol that most of the papers share: Adam at a constant rate."""
    return {
        "data.size": size,
        "train.steps": epochs * _N_TRAINING_PROBLEMS // batch_size,
        "train.batch_size": batch_size,
        "train.optimizer": "adam",
        "train.lr": lr,
        "train.final_lr_share": 1.0,
    }
