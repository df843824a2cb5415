"""Define RS-Tran's profiles, as differences from the settings' defaults, which are its authors'."""

from raven_solvers import recipes
from raven_solvers.models.rs_tran.settings import RSTranSettings
from raven_solvers.solver import Family, Solver

RS_TRAN = Solver(
    name="rs-tran",
    summary="Johnny's forerunner: a ViT, a network for rows, and a transformer across them",
    family=Family(
        name="rs-tran",
        revision=1,
        settings=RSTranSettings,
        model="raven_solvers.models.rs_tran.model:RSTran",
        pgm_defaults=(("model.columns", False, True),),
    ),
    presets={"laptop": recipes.LAPTOP, "long": recipes.LONG, "gpu": recipes.GPU, "paper": {}},
)
