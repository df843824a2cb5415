"""Define how our profiles size and train a ViT-based solver, whatever its family."""

from raven_solvers.solver import Preset, Profile

# Generated problems per layout, of which 60% are for training. A profile sets it, and no solver
# does, because the arms of an ablation must share their data.
COUNTS: dict[Profile, int] = {"long": 100_000, "gpu": 200_000}

# The baselines use this, since they have not been tuned again, and so do plug-ins, whose defaults
# must not change.
_PLAIN: Preset = {
    "train.warmup": 0.05,
    "train.decay": "cosine",
    "train.clip_norm": 1.0,
    "train.augment": True,
}
PLAIN_LAPTOP: Preset = {
    **_PLAIN,
    "data.size": 24,  # with more pixels, it learns a small set by heart
    "train.steps": 1200,
    "train.batch_size": 32,
    "train.optimizer": "muon",
    "train.lr": 1e-2,
    "train.weight_decay": 0.1,
    "train.jitter": 0.2,
    "train.validations": 10,
}
PLAIN_GPU: Preset = {
    **_PLAIN,
    "train.steps": 20_000,
    "train.batch_size": 128,
    "train.weight_decay": 0.05,
    "train.precision": "bf16",
}

# Rules are found while the rate is high, and much of the accuracy comes as it falls.
_HELD_RATE: Preset = {
    "train.optimizer": "muon",
    "train.warmup": 0.03,
    "train.hold": 0.4,
    "train.decay": "linear",
    "train.final_lr_share": 0.005,
    "train.clip_norm": 1.0,
}
_SMALL: Preset = {"model.heads": 1, "model.encoder_depth": 1, "model.reasoner_depth": 1}

LAPTOP: Preset = {
    **PLAIN_LAPTOP,
    **_HELD_RATE,
    **_SMALL,
    "model.stem": "pyramid",
    "model.levels": 1,  # Center has one object
    "model.window": 24,
    "model.window_features": 64,
    "model.symmetric_filters": 48,
    "model.patch": 12,
    "model.width": 32,
    "train.steps": 900,
    "train.batch_size": 48,
    "train.hold": 0.6,
    "train.lr": 7e-3,
    "train.weight_decay": 0.05,
    "train.jitter": 0.0,
    "train.validations": 5,
}

LONG: Preset = {
    **_HELD_RATE,
    **_SMALL,
    "data.size": 48,
    "model.stem": "pyramid",
    "model.patch": 24,
    "model.width": 48,
    "train.steps": 7500,
    "train.batch_size": 64,
    "train.lr": 5e-3,
    "train.weight_decay": 0.05,
    "train.validations": 5,  # each takes 35,000 problems
}

GPU: Preset = {
    **PLAIN_GPU,
    **_HELD_RATE,
    "train.steps": 40_000,
    "train.lr": 2e-3,
    "train.compile": True,
    "train.validations": 10,
}
