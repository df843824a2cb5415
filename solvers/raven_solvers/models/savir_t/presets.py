"""Define SAViR-T's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.savir_t.settings import SAViRTSettings
from raven_solvers.solver import Family, Preset, Solver

_SMALL: Preset = {
    "model.resize": 0,
    "model.channels": 16,
    "model.stages": 2,
    "model.blocks": 1,
    "model.kernel": 5,
    "model.heads": 1,
    "model.head_dim": 16,
    "model.dropout": 0.0,
}

SAVIR_T = Solver(
    name="savir-t",
    summary="A ResNet and a transformer layer, with SRAN's rule vectors at every place of a panel",
    family=Family(
        name="savir-t",
        revision=1,
        settings=SAViRTSettings,
        model="raven_solvers.models.savir_t.model:SAViRT",
        pgm_defaults=(("model.columns", False, True),),
    ),
    presets={
        "laptop": {**recipes.LAPTOP, **_SMALL, "data.size": 16, "train.steps": 500},
        "long": {
            **recipes.LONG_AND_SLOW,
            **_SMALL,
            "model.channels": 8,
            "model.stages": 3,
            "train.steps": 2200,
        },
        "gpu": {**recipes.GPU, "model.resize": 0, "train.lr": 3e-4},
        "paper": {
            **recipes.paper(size=160, epochs=100, batch_size=64, lr=1e-4),
            "train.weight_decay": 1e-4,
        },
    },
)
