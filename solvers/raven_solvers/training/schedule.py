"""Schedule a run's learning rate and validations. Both scale with the number of steps."""

import math

from raven_solvers.settings import TrainSettings
from raven_solvers.training.spec import RunSpec


def learning_rate(train: TrainSettings, step: int) -> float:
    """Return the rate at this step: it warms up, holds at its peak, and then decays."""
    n_warmup = int(train.warmup * train.steps)
    if step < n_warmup:
        return train.lr * (step + 1) / n_warmup
    start = n_warmup + int(train.hold * (train.steps - n_warmup))
    progress = max(step - start, 0) / max(train.steps - 1 - start, 1)
    if train.decay == "exponential":
        return train.lr * train.final_lr_share**progress
    fall = progress if train.decay == "linear" else (1 - math.cos(math.pi * progress)) / 2
    return train.lr * (1 - fall * (1 - train.final_lr_share))


def validation_steps(spec: RunSpec) -> list[int]:
    """Return the steps to validate at: evenly spaced ones, and the end of the first stage."""
    steps, count = spec.train.steps, spec.train.validations
    even = {math.ceil(index * steps / count) for index in range(1, count + 1)}
    return sorted((even | {spec.late_step}) - {0})
