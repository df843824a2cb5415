"""Define PredRNet's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.predrnet.settings import PredRNetSettings
from raven_solvers.solver import Family, Preset, Solver

_SMALL: Preset = {
    "model.channels": 8,
    "model.features": 8,
    "model.reasoner_depth": 1,
    "model.width": 64,
    "model.dropout": 0.0,
    "model.head_dropout": 0.0,
}

PREDRNET = Solver(
    name="predrnet",
    summary="A CNN that scores an option by the error of predicting it from the context",
    family=Family(
        name="predrnet",
        revision=1,
        settings=PredRNetSettings,
        model="raven_solvers.models.predrnet.model:PredRNet",
        pgm_defaults=(("model.columns", False, True), ("model.head_dropout", 0.1, 0.5)),
    ),
    presets={
        "laptop": {
            **recipes.LAPTOP,
            **_SMALL,
            "data.size": 16,
            "model.encoder_depth": 2,  # deeper ones learned more slowly
            "model.pooled": 144,  # with more, the head learns a small set by heart
            "train.steps": 1800,
            "train.jitter": 0.2,
        },
        "long": {
            **recipes.LONG_AND_SLOW,
            **_SMALL,
            "data.size": 32,
            "model.encoder_depth": 3,
            "model.pooled": 288,
            "train.steps": 3500,
        },
        "gpu": {**recipes.GPU, "train.loss": "binary"},
        "paper": {
            **recipes.paper(size=80, epochs=100, batch_size=128, lr=1e-3),
            "train.weight_decay": 1e-5,
            "train.loss": "binary",
            "train.augment": True,
            "train.validations": 100,
        },
    },
)
