"""Define Rel-Base's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.rel_base.settings import RelBaseSettings
from raven_solvers.solver import Family, Preset, Solver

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
        "laptop": {**recipes.LAPTOP, **_SMALL, "data.size": 32, "train.steps": 1000},
        "long": {**recipes.LONG_AND_SLOW, **_SMALL, "model.pooled": 36, "train.steps": 5000},
        "gpu": recipes.GPU,
        "paper": {
            **recipes.paper(size=80, epochs=250, batch_size=32, lr=3e-4),
            "train.validations": 250,
        },
    },
)
