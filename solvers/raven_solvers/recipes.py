"""How our `laptop` and `gpu` profiles size and train a ViT-based solver, whatever its family."""

from raven_solvers.solver import Preset

_SHORT_RUN: Preset = {
    "train.warmup": 0.05,
    "train.decay": "cosine",
    "train.clip_norm": 1.0,
    "train.augment": True,
}

LAPTOP: Preset = {
    **_SHORT_RUN,
    "data.size": 24,  # with more pixels, it learns a small set by heart
    "model.patch": 12,
    "model.width": 32,
    "model.heads": 1,
    "model.encoder_depth": 1,
    "model.reasoner_depth": 1,
    "train.steps": 1200,
    "train.batch_size": 32,
    "train.optimizer": "muon",
    "train.lr": 1e-2,
    "train.weight_decay": 0.1,
    "train.jitter": 0.2,
    "train.validations": 10,
}

GPU: Preset = {
    **_SHORT_RUN,
    "train.steps": 20_000,
    "train.batch_size": 128,
    "train.weight_decay": 0.05,
    "train.precision": "bf16",
}
