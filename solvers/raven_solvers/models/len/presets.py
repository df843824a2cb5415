"""Define LEN's profiles, as differences from the settings' defaults."""

from raven_solvers.models.baselines import recipes
from raven_solvers.models.len.settings import LENSettings
from raven_solvers.solver import Family, Solver

LEN = Solver(
    name="len",
    summary="Logic Embedding Network: relation networks over triples of panels",
    family=Family(
        name="len", revision=1, settings=LENSettings, model="raven_solvers.models.len.model:LEN"
    ),
    presets={
        "laptop": {
            **recipes.LAPTOP,
            "model.convolutions": 2,
            "model.channels": 8,
            "model.width": 16,
            "train.steps": 800,
        },
        "long": {
            **recipes.LONG,
            "model.convolutions": 3,
            "model.channels": 16,
            "model.width": 24,
            "train.steps": 4000,
        },
        "gpu": {**recipes.GPU, "train.lr": 3e-4},
        "paper": {
            **recipes.paper(size=160, epochs=200, batch_size=32, lr=1e-2),
            "train.optimizer": "sgd",
            "train.momentum": 0.8,
            "train.weight_decay": 5e-4,
        },
    },
)
