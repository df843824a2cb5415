"""Define SRAN's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.baselines.rule_bits import PGM_RULE_LABELS
from raven_solvers.models.sran.settings import SRANSettings
from raven_solvers.solver import Family, Preset, Solver

_SMALL: Preset = {
    "model.resize": 0,
    "model.channels": 16,
    "model.stages": 2,
    "model.blocks": 1,
    "model.kernel": 3,
    "model.dropout": 0.0,
}

SRAN = Solver(
    name="sran",
    summary="SRAN, or HriNet: three ResNets, for panels, rows and pairs of rows",
    family=Family(
        name="sran",
        revision=1,
        settings=SRANSettings,
        model="raven_solvers.models.sran.model:SRAN",
        pgm_defaults=(("model.columns", False, True), PGM_RULE_LABELS),
    ),
    presets={
        "laptop": {**recipes.LAPTOP, **_SMALL, "data.size": 16, "train.steps": 500},
        "long": {**recipes.LONG_AND_SLOW, **_SMALL, "data.size": 32, "train.steps": 1750},
        # The batch is small because each problem makes 60 images.
        "gpu": {**recipes.GPU, "model.resize": 0, "train.batch_size": 32, "train.lr": 3e-4},
        "paper": recipes.paper(size=160, epochs=200, batch_size=32, lr=1e-4),
    },
)
