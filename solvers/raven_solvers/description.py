"""Put a run's optimiser and augmentation into words, so that no preset acts unseen."""

from collections.abc import Collection

from raven_solvers.hooks import has_hook
from raven_solvers.training.spec import RunSpec

_OPTIMIZERS = {
    "adamw": "AdamW",
    "muon": "Muon for linear maps and AdamW for the rest",
    "adam": "Adam",
    "sgd": "SGD",
}


def described(spec: RunSpec, searched: Collection[str] = ()) -> dict[str, str]:
    """Return a line for each, by its label. A setting in `searched` is shown as such."""
    train = spec.applied

    def part(name: str, text: str) -> list[str]:
        if f"train.{name}" in searched:
            return [f"train.{name} as searched"]
        return [text] if getattr(train, name) and name not in train.idle() else []

    optimizer = ["the model's own, from configure_optimizers"]
    if not has_hook(spec.family.model_class, "configure_optimizers"):
        optimizer = [
            *part("optimizer", _OPTIMIZERS[train.optimizer]),
            *part("momentum", f"momentum {train.momentum:g}"),
            *part("lr", f"rate {train.lr:g}"),
            *part("group_rates", f"scaled for {' and '.join(train.group_rates)}"),
            *part("decay", f"{train.decay} decay"),
            *part("weight_decay", f"weight decay {train.weight_decay:g}"),
        ]
    optimizer += part("clip_norm", f"gradients clipped at {train.clip_norm:g}")
    optimizer += part("average", f"weights averaged at {train.average:g}")
    augmentation = [
        *part("augment", "flips and turns"),
        *part("jitter", f"jitter {train.jitter:g}"),
    ]
    return {"Optimiser": ", ".join(optimizer), "Augmentation": ", ".join(augmentation) or "none"}
