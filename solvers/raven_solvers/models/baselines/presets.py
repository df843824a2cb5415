"""Define the baselines' profiles, as differences from the settings' defaults."""

from raven_solvers import recipes
from raven_solvers.models.baselines.recipes import GPU, LONG
from raven_solvers.models.baselines.settings import (
    CoPINetSettings,
    OptionsOnlySettings,
    SCLSettings,
    WReNSettings,
)
from raven_solvers.solver import Family, Preset, Solver

_LAPTOP = recipes.PLAIN_LAPTOP
_SMALL_SCL: Preset = {
    "model.convolutions": 3,
    "model.channels": 16,
    "model.features": 48,
    "model.groups": 6,
    "model.experts": 3,
    "model.expert_width": 32,
    "model.width": 64,
}
_N_PAPER_PROBLEMS = 200 * 42_000  # epochs of RAVEN's training split


def _paper(*, lr: float, batch_size: int) -> Preset:
    return {
        "train.steps": _N_PAPER_PROBLEMS // batch_size,
        "train.batch_size": batch_size,
        "train.lr": lr,
        "train.final_lr_share": 1.0,
    }


SCL = Solver(
    name="scl",
    summary="Scattering Compositional Learner: small networks shared by attributes and relations",
    family=Family(
        name="scl", revision=1, settings=SCLSettings, model="raven_solvers.models.baselines.scl:SCL"
    ),
    presets={
        "laptop": {
            **_LAPTOP,
            "data.size": 32,
            **_SMALL_SCL,
            "train.steps": 2400,
            "train.lr": 2e-2,
            "train.weight_decay": 0.2,
        },
        "long": {
            **LONG,
            **_SMALL_SCL,
            "train.lr": 1e-2,
        },
        "gpu": {**GPU, "train.lr": 5e-3},
        "paper": {**_paper(lr=5e-3, batch_size=128), "data.size": 160, "train.weight_decay": 0.01},
    },
)
COPINET = Solver(
    name="copinet",
    summary="A CNN that scores each option by its contrast with the others",
    family=Family(
        name="copinet",
        revision=1,
        settings=CoPINetSettings,
        model="raven_solvers.models.baselines.copinet:CoPINet",
    ),
    presets={
        "laptop": {**_LAPTOP, "model.channels": 8},
        "long": {**LONG, "model.channels": 8, "train.steps": 5500},
        "gpu": GPU,
        "paper": _paper(lr=1e-3, batch_size=32),
    },
)
WREN = Solver(
    name="wren",
    summary="A relation network over pairs of panels",
    family=Family(
        name="wren",
        revision=1,
        settings=WReNSettings,
        model="raven_solvers.models.baselines.wren:WReN",
    ),
    presets={
        "laptop": {
            **_LAPTOP,
            "model.convolutions": 2,
            "model.channels": 8,
            "model.width": 24,
            "model.dropout": 0.0,
            "model.rule_weight": 0.0,
        },
        "long": {
            **LONG,
            "model.convolutions": 3,
            "model.channels": 16,
            "model.width": 32,
            "model.dropout": 0.0,
            "model.rule_weight": 0.0,
            "train.steps": 5000,
        },
        "gpu": {**GPU, "train.lr": 3e-4, "model.rule_weight": 0.0},
        "paper": _paper(lr=1e-4, batch_size=32),
    },
)
OPTIONS_ONLY = Solver(
    name="options-only",
    summary="A control that never sees the context, and so measures the bias of the options",
    family=Family(
        name="options-only",
        revision=1,
        settings=OptionsOnlySettings,
        model="raven_solvers.models.baselines.options_only:OptionsOnly",
    ),
    presets={
        "laptop": {
            **_LAPTOP,
            "model.convolutions": 2,
            "model.channels": 8,
            "model.width": 32,
            "train.steps": 600,
            "train.augment": False,  # it would hide a bias in the objects' angles
        },
        "long": {**LONG, "model.convolutions": 3, "model.channels": 16, "model.width": 64},
        "gpu": {**GPU, "train.augment": False},
        "paper": _paper(lr=1e-3, batch_size=128),
    },
)
