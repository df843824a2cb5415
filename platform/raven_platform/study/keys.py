"""Say which key of a study may be meant by one that is unknown."""

from collections.abc import Collection

from raven_platform.errors import near_spelling
from raven_platform.study.overrides import SECTIONS

_STRUCTURE = (*SECTIONS, "space", "profiles", "report")
# Our keys, each with the names that Optuna, Ray Tune or common training scripts have for it.
_EQUIVALENTS = {
    "search.hours": ("timeout", "time_budget", "time_budget_s"),
    "search.trials": ("n_trials", "num_samples", "num_trials", "max_trials"),
    "search.random_trials": ("n_startup_trials",),
    "search.objectives": ("metric", "direction", "directions", "mode"),
    "search.sampler": ("search_alg", "algorithm"),
    "search.enqueue": ("enqueue_trial", "points_to_evaluate"),
    "search.reduction": ("reduction_factor",),
    "resources.parallel": ("n_jobs", "max_concurrent_trials"),
    "train.lr": ("learning_rate",),
    "train.steps": ("max_steps", "num_steps", "iterations"),
    "train.epochs": ("max_epochs", "num_epochs"),
    "train.patience": ("early_stopping",),
    "train.clip_norm": ("grad_clip", "gradient_clip_val", "max_grad_norm"),
    "train.average": ("ema", "ema_decay"),
    "train.weight_decay": ("wd",),
}


def key_suggestion(key: str, known: Collection[str]) -> str:
    """Suggest a true equivalent or a near spelling, or else list the keys of that section."""
    prefix, _, name = key.rpartition(".")
    known = [*known, *(() if prefix or "seed" not in known else _STRUCTURE)]
    sections = {each.rpartition(".")[0] for each in known}
    prefix = near_spelling(prefix, sections) or ""
    # Without its section, a name cannot seem near for what all keys of that section share.
    names = {x.rpartition(".")[2]: x for x in known if x.rpartition(".")[0] == prefix}
    elsewhere = [each for each in known if each.rpartition(".")[2] == name]
    if prefix == "confirm":  # which may hold any setting of the model or the loop
        elsewhere = [f"confirm.{x}" if x.startswith(("model.", "train.")) else x for x in elsewhere]
    meant = [ours for ours in known if name in _EQUIVALENTS.get(ours, ())]
    if not meant:
        near = near_spelling(name, names)
        meant = [names[near]] if near else elsewhere
    if meant:
        return f"did you mean {' or '.join(meant)}?"
    return f"choose from {', '.join(names.values() or known)}"
