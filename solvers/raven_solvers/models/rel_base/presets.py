"""Define Rel-Base's profiles, as differences from the settings' defaults."""

from raven_solvers import recipes
from raven_solvers.models.rel_base.settings import RelBaseSettings
from raven_solvers.solver import Family, Preset, Solver, without_model

_SMALL: Preset = {
    "model.channels": 16,
    "model.kernel": 3,
    "model.reasoner_channels": 16,
    "model.reasoner_kernel": 1,
    "model.width": 64,
    "model.dropout": 0.0,
    "model.head_dropout": 0.0,
}

REL_BASE = Solver(
    name="rel-base",
    summary="A CNN whose reasoner slides along the features, with the nine cells as its channels",
    family=Family(
        name="rel-base",
        revision=1,
        settings=RelBaseSettings,
        model="raven_solvers.models.rel_base.model:RelBase",
    ),
    presets={
        "laptop": {**without_model(recipes.LAPTOP), **_SMALL},
        "long": {**without_model(recipes.LONG), **_SMALL},
        "gpu": {**recipes.PLAIN_GPU, "train.compile": True, "train.validations": 10},
        "paper": {
            "train.steps": 250 * 42_000 // 32,  # epochs of RAVEN's training split
            "train.batch_size": 32,
            "train.optimizer": "adam",
            "train.lr": 3e-4,
            "train.final_lr_share": 1.0,
            "train.validations": 250,
        },
    },
)
