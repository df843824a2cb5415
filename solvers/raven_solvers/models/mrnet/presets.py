"""Define the profiles of MRNet and RS-CNN, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.mrnet.settings import MRNetSettings, RSCNNSettings
from raven_solvers.solver import Family, Preset, Solver

_SMALL: Preset = {
    "model.channels": 16,
    "model.line_depth": 1,
    "model.width": 32,
    "model.columns": False,
}
_LAPTOP: Preset = {**recipes.LAPTOP, **_SMALL}
_LONG: Preset = {**recipes.LONG_AND_SLOW, **_SMALL}
_COLUMNS_ON_PGM = (("model.columns", False, True),)

MRNET = Solver(
    name="mrnet",
    summary="A CNN that asks how alike the rows are, at each of three scales",
    family=Family(
        name="mrnet",
        revision=1,
        settings=MRNetSettings,
        model="raven_solvers.models.mrnet.model:MRNet",
        pgm_defaults=_COLUMNS_ON_PGM,
    ),
    presets={
        "laptop": {**_LAPTOP, "train.steps": 1200},
        "long": {**_LONG, "train.steps": 3000},
        "gpu": {**recipes.GPU, "train.loss": "binary"},
        "paper": {
            **recipes.paper(size=80, epochs=200, batch_size=32, lr=1e-3),
            "train.weight_decay": 1e-5,
            "train.loss": "binary",
            "train.validations": 200,  # one an epoch, so that the patience counts epochs
            "train.patience": 20,
        },
    },
)
RS_CNN = Solver(
    name="rs-cnn",
    summary="RS-Tran's convolutional sibling: MRNet's encoder, and a comparison of pairs of rows",
    family=Family(
        name="rs-cnn",
        revision=1,
        settings=RSCNNSettings,
        model="raven_solvers.models.mrnet.rs_cnn:RSCNN",
        pgm_defaults=_COLUMNS_ON_PGM,
    ),
    # The training settings' defaults are the protocol of RS-CNN's paper.
    presets={
        "laptop": {**_LAPTOP, "train.steps": 500},
        "long": {**_LONG, "train.steps": 2400},
        "gpu": recipes.GPU,
        "paper": {},
    },
)
