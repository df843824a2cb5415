"""Define the profiles of MRNet and RS-CNN, as differences from the settings' defaults."""

from raven_solvers import recipes
from raven_solvers.models.mrnet.settings import MRNetSettings, RSCNNSettings
from raven_solvers.solver import Family, Preset, Solver, without_model

_SMALL: Preset = {
    "model.channels": 16,
    "model.line_depth": 1,
    "model.width": 32,
    "model.columns": False,
}
_LAPTOP: Preset = {**without_model(recipes.LAPTOP), **_SMALL}
_LONG: Preset = {**without_model(recipes.LONG), **_SMALL}
_GPU: Preset = {**recipes.PLAIN_GPU, "train.compile": True, "train.validations": 10}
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
        "laptop": _LAPTOP,
        "long": _LONG,
        "gpu": {**_GPU, "train.loss": "binary"},
        "paper": {
            "train.steps": 200 * 42_000 // 32,  # epochs of RAVEN's training split
            "train.batch_size": 32,
            "train.optimizer": "adam",
            "train.weight_decay": 1e-5,
            "train.final_lr_share": 1.0,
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
    presets={"laptop": _LAPTOP, "long": _LONG, "gpu": _GPU, "paper": {}},
)
