"""Define Johnny's solvers as differences from the settings' defaults, the paper's ACT3."""

from raven_solvers import recipes
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.solver import Family, Preset, Solver

_FAMILY = Family(
    name="johnny",
    revision=1,
    settings=JohnnySettings,
    model="raven_solvers.models.johnny.model:Johnny",
    pgm_defaults=(("model.columns", False, True), ("model.rule_labels", "raven", "pgm")),
)

_OUR_CHANGES: Preset = {
    "model.columns": False,
    # As printed, ℓ1 swamps ℓ0 and the codebook collapses.
    "model.reduction": "mean",
    "model.commitment_weight": 0.05,
    "model.reseed_after": 20,
    "model.temperature": 1.0,
    "model.enumeration_share": 0.125,
}

ACT3 = Solver(
    name="johnny-act3",
    summary="ACT2, with sub-enumeration (ℓ4) in the late stage",
    family=_FAMILY,
    presets={
        "laptop": {
            **recipes.LAPTOP,
            **_OUR_CHANGES,
            "model.codebook_size": 32,
            "model.commitment_weight": 0.01,
            "model.reconstruction_share": 0.125,
            "model.enumeration_weight": 0.05,
        },
        "long": {
            **recipes.LONG,
            **_OUR_CHANGES,
            "model.codebook_size": 64,
            "model.commitment_weight": 0.01,
            "model.reconstruction_share": 1 / 16,
            "model.enumeration_weight": 0.05,
            "model.enumeration_share": 1 / 16,
        },
        "gpu": {
            **recipes.GPU,
            **_OUR_CHANGES,
            "model.enumeration_share": 1 / 32,  # at K = 256, ℓ4 then scores as many tokens as ℓ0
        },
        "paper": {},
    },
)
ACT2 = ACT3.variant(
    "johnny-act2",
    "ACT1 with a codebook and its losses (ℓ1 to ℓ3)",
    {"model.enumeration_weight": 0.0},
)
ACT1 = ACT2.variant(
    "johnny-act1",
    "Johnny's encoder and reasoner, on the answer alone (ℓ0)",
    {"model.codebook_size": 0},
)
ACT1_RULES = ACT1.variant(
    "johnny-act1-rules",
    "ACT1, also trained on the rule labels (ℓ0 + ℓ5)",
    {"model.rule_labels": "raven"},
    laptop={"model.rule_weight": 0.2},
    long={"model.rule_weight": 0.2},
    paper={"model.rule_temperature": 1e-6},
)
ACT4 = ACT1.variant(
    "johnny-act4",
    "ACT1 with a Spin-Transformer for its encoder",
    {"model.mixer": "spin"},
    laptop={"model.encoder_depth": 3},  # as the `act4` sweep chose; depth 1 has no Spin layer
    long={"model.encoder_depth": 2},
)
ACT4_STRAW = ACT4.variant(
    "johnny-act4-straw", "ACT4 with the lighter Straw Spin layers", {"model.mixer": "straw"}
)
AGGEXC = ACT1.variant(
    "johnny-aggexc",
    "ACT1 with AggExc in the place of the encoder's attention",
    {"model.mixer": "aggexc"},
    laptop={"model.representation_dim": 32},
    long={"model.representation_dim": 48},
)
