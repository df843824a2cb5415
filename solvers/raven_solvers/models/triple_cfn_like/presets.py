"""Define the stand-in's profiles. They follow RS-Tran's, whose protocol Triple-CFN shares."""

from raven_solvers import recipes
from raven_solvers.models.triple_cfn_like.settings import TripleCFNLikeSettings
from raven_solvers.solver import Family, Solver

TRIPLE_CFN_LIKE = Solver(
    name="triple-cfn-like",
    summary="A stand-in of our own for Triple-CFN: concept tokens that attend to RS-Tran's rows",
    family=Family(
        name="triple-cfn-like",
        revision=1,
        settings=TripleCFNLikeSettings,
        model="raven_solvers.models.triple_cfn_like.model:TripleCFNLike",
        pgm_defaults=(("model.columns", False, True),),
    ),
    presets={
        "laptop": recipes.LAPTOP,
        "long": {**recipes.LONG, "train.steps": 6000},
        "gpu": recipes.GPU,
        "paper": {},
    },
)
