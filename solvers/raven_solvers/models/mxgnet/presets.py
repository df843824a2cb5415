"""Define MXGNet's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.baselines.rule_bits import PGM_RULE_LABELS
from raven_solvers.models.mxgnet.settings import MXGNetSettings
from raven_solvers.solver import Family, Preset, Solver

_SMALL: Preset = {"model.channels": 8, "model.rule_weight": 0.0, "model.shuffle_options": True}

MXGNET = Solver(
    name="mxgnet",
    summary="A multiplex graph network that links the cells of each row's panels",
    family=Family(
        name="mxgnet",
        revision=1,
        settings=MXGNetSettings,
        model="raven_solvers.models.mxgnet.model:MXGNet",
        pgm_defaults=(("model.columns", False, True), PGM_RULE_LABELS),
    ),
    presets={
        "laptop": {
            **recipes.LAPTOP,
            **_SMALL,
            "data.size": 16,
            "model.convolutions": 3,
            "train.steps": 900,
        },
        "long": {**recipes.LONG, **_SMALL, "train.steps": 4300},
        "gpu": {**recipes.GPU, "model.rule_weight": 0.0},
        "paper": {
            **recipes.paper(size=80, epochs=200, batch_size=64, lr=1e-4),
            "train.warmup": 0.015,  # about 2,000 steps, in place of RAdam's own slow start
        },
    },
)
