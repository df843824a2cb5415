"""Define the profiles of ResNet and of ResNet with DRT, which train alike."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.baselines.rule_bits import PGM_RULE_LABELS
from raven_solvers.models.resnet.settings import DRTSettings, ResNetSettings
from raven_solvers.solver import Family, Preset, Profile, Solver

_SMALL: Preset = {
    "model.resize": 0,
    "model.channels": 32,
    "model.stages": 2,
    "model.blocks": 1,
    "model.kernel": 3,
    "model.dropout": 0.0,
    "model.shuffle_options": True,
}
_PRESETS: dict[Profile, Preset] = {
    "laptop": {**recipes.LAPTOP, **_SMALL, "train.steps": 1500},
    "long": {**recipes.LONG, **_SMALL, "model.stages": 3, "train.steps": 12_000},
    "gpu": {**recipes.GPU, "model.resize": 0},
    "paper": recipes.paper(size=160, epochs=200, batch_size=32, lr=1e-4),
}
_SHORT_LABELS: Preset = {"model.label_dim": 16}

RESNET = Solver(
    name="resnet",
    summary="A ResNet that takes the 16 panels as the channels of one image",
    family=Family(
        name="resnet",
        revision=1,
        settings=ResNetSettings,
        model="raven_solvers.models.resnet.model:ResNet",
        pgm_defaults=(PGM_RULE_LABELS,),
    ),
    presets=_PRESETS,
)
RESNET_DRT = Solver(
    name="resnet-drt",
    summary="ResNet with a Dynamic Residual Tree, which is told each problem's layout",
    family=Family(
        name="resnet-drt",
        revision=1,
        settings=DRTSettings,
        model="raven_solvers.models.resnet.model:ResNetDRT",
    ),
    presets={
        **_PRESETS,
        "laptop": {**_PRESETS["laptop"], **_SHORT_LABELS},
        "long": {**_PRESETS["long"], **_SHORT_LABELS},
    },
)
