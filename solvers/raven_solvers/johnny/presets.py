"""ACT1, ACT2 and ACT3 as differences from the settings' defaults, which are the paper's."""

from raven_solvers.johnny.settings import JohnnySettings
from raven_solvers.solver import Family, Preset, Profile, Solver

_FAMILY = Family(
    name="johnny", revision=1, settings=JohnnySettings, model="raven_solvers.johnny.model:Johnny"
)

_OUR_RECIPE: Preset = {
    "model.columns": False,
    # As printed, ℓ1 swamps ℓ0 and the codebook collapses.
    "model.reduction": "mean",
    "model.commitment_weight": 0.05,
    "model.reseed_after": 20,
    "model.temperature": 1.0,
    "model.enumeration_share": 0.125,
    "train.warmup": 0.05,
    "train.decay": "cosine",
    "train.weight_decay": 0.05,
    "train.clip_norm": 1.0,
    "train.augment": True,
}

_PROFILES: dict[Profile, Preset] = {
    "laptop": {
        **_OUR_RECIPE,
        "data.size": 24,  # with more pixels, it learns a small set by heart
        "model.patch": 12,
        "model.width": 32,
        "model.heads": 1,
        "model.encoder_depth": 1,
        "model.reasoner_depth": 1,
        "model.codebook_size": 32,
        "model.commitment_weight": 0.01,
        "model.reconstruction_share": 0.125,
        "model.enumeration_weight": 0.25,
        "train.steps": 1200,
        "train.batch_size": 32,
        "train.optimizer": "muon",
        "train.lr": 1e-2,
        "train.weight_decay": 0.1,
        "train.jitter": 0.2,
        "train.validations": 10,
    },
    "gpu": {
        **_OUR_RECIPE,
        "model.enumeration_share": 1 / 32,  # at K = 256, ℓ4 then scores as many tokens as ℓ0
        "train.steps": 20_000,
        "train.batch_size": 128,
    },
    "paper": {},
}


def _act(number: int, summary: str, difference: Preset) -> Solver:
    presets = {profile: {**preset, **difference} for profile, preset in _PROFILES.items()}
    return Solver(name=f"johnny-act{number}", summary=summary, family=_FAMILY, presets=presets)


_NO_ENUMERATION: Preset = {"model.enumeration_weight": 0.0}

ACT3 = _act(3, "ACT2, with sub-enumeration (ℓ4) in the late stage", {})
ACT2 = _act(2, "ACT1 with a codebook and its losses (ℓ1 to ℓ3)", _NO_ENUMERATION)
ACT1 = _act(
    1,
    "Johnny's encoder and reasoner, on the answer alone (ℓ0)",
    {**_NO_ENUMERATION, "model.codebook_size": 0},
)
