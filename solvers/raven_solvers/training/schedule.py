"""Schedule a run's learning rate, its validations and its end."""

import math
from collections.abc import Sequence

from raven_solvers.settings import TrainSettings
from raven_solvers.training.checkpoints import Validation
from raven_solvers.training.spec import RunSpec


def learning_rate(train: TrainSettings, step: int, n_plateaus: int = 0) -> float:
    """Return the rate at this step: it warms up, holds at its peak, and then decays."""
    n_warmup = int(train.warmup * train.steps)
    if step < n_warmup:
        return train.lr * (step + 1) / n_warmup
    if train.decay == "plateau":
        return train.lr * train.decay_factor**n_plateaus
    if train.decay == "step":
        n_passed = sum(step >= round(share * train.steps) for share in train.milestones)
        return train.lr * train.decay_factor**n_passed
    start = n_warmup + int(train.hold * (train.steps - n_warmup))
    progress = max(step - start, 0) / max(train.steps - 1 - start, 1)
    if train.decay == "exponential":
        return train.lr * train.final_lr_share**progress
    fall = progress if train.decay == "linear" else (1 - math.cos(math.pi * progress)) / 2
    return train.lr * (1 - fall * (1 - train.final_lr_share))


def count_plateaus(train: TrainSettings, history: Sequence[Validation]) -> int:
    """Return how often `train.decay_patience` validations in a row have brought no gain."""
    return sum(1 for count in _without_gain(history) if count and not count % train.decay_patience)


def is_out_of_patience(spec: RunSpec, history: Sequence[Validation]) -> bool:
    """Return whether the last stage has gone `train.patience` validations without a gain."""
    counts = _without_gain([each for each in history if each["step"] > spec.late_step])
    return bool(spec.train.patience and counts) and counts[-1] >= spec.train.patience


def _without_gain(history: Sequence[Validation]) -> list[int]:
    """Return, for each validation, how many have passed since the accuracy last set a record."""
    record, counts = -1.0, [0]
    for each in history:
        accuracy = each["metrics"].get("val/accuracy", 0.0)
        counts.append(0 if accuracy > record else counts[-1] + 1)
        record = max(record, accuracy)
    return counts[1:]


def validation_steps(spec: RunSpec) -> list[int]:
    """Return the steps to validate at: evenly spaced ones, and the end of the first stage."""
    steps, count = spec.train.steps, spec.train.validations
    even = {math.ceil(index * steps / count) for index in range(1, count + 1)}
    return sorted((even | {spec.late_step}) - {0})
