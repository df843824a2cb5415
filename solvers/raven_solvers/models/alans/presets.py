"""Define ALANS and its two variants, as differences from the settings' defaults."""

from raven_solvers.models.alans.settings import AlansSettings
from raven_solvers.solver import Family, Preset, Solver

_FAMILY = Family(
    name="alans", revision=1, settings=AlansSettings, model="raven_solvers.models.alans.model:Alans"
)

_OUR_CHANGES: Preset = {
    "model.network": "shared",
    "model.ink_prior": True,
    "model.pooling": "mean",
    "model.matrix_rate": 0.1,
    "model.set_ridge": 1e-3,
    # The authors' softmaxes are saturated, and pass almost no gradient to an untrained network.
    "model.weighting": "relative",
    "model.operator_sharpness": 2.0,
    "model.decoding_sharpness": 2.0,
    "model.error_floor": 0.01,
    "model.score_scale": 8.0,
    "model.curriculum": "perception_first",
    "train.lr": 3e-3,
    "train.warmup": 0.05,
    "train.decay": "cosine",
    "train.clip_norm": 1.0,
    "train.augment": True,
}
_WITHOUT_NOISE: Preset = {"model.error_floor": 1e-3}  # true objects leave smaller errors

ALANS = Solver(
    name="alans",
    summary="an object CNN, and operators induced on Peano matrices",
    family=_FAMILY,
    presets={
        "laptop": {
            **_OUR_CHANGES,
            "data.count": 5000,
            "model.crop_size": 24,
            "train.steps": 2400,
            "train.batch_size": 8,
            "train.validations": 10,
        },
        "long": {
            **_OUR_CHANGES,
            "model.crop_size": 24,
            "train.steps": 7000,
            "train.batch_size": 16,
            "train.validations": 2,
        },
        "gpu": {
            **_OUR_CHANGES,
            "train.precision": "tf32",
            "model.width": 32,
            "train.steps": 10_000,
            "train.batch_size": 64,
        },
        "paper": {
            "data.size": 160,
            "train.steps": 15_000,  # 80 epochs of 6,000 problems
            "train.batch_size": 32,
            "train.lr": 9.5e-5,
            "train.final_lr_share": 1.0,
        },
    },
)
ALANS_IND = ALANS.variant(
    "alans-ind", "ALANS with a free matrix for each value", {"model.encoding": "independent"}
)
ALANS_V = ALANS.variant(
    "alans-v",
    "ALANS's reasoner alone, given the true objects",
    {"model.perception": "labels", "data.size": 8},  # it reads no pixels
    laptop={**_WITHOUT_NOISE, "train.steps": 300, "train.validations": 3},
    long={**_WITHOUT_NOISE, "train.steps": 2000},
    gpu={**_WITHOUT_NOISE, "train.steps": 2000},
)
