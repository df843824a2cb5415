"""Estimate how long a run would take on this machine, from a few timed steps."""

import time
from typing import NamedTuple

import torch

from raven_data.cache.dataset import Dataset
from raven_solvers.hooks import Moment, losses_of, measured
from raven_solvers.training.acceleration import in_precision, keep_freed_memory, without_denormals
from raven_solvers.training.batches import Batches
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.spec import RunSpec

_BATCH_SIZES = (2, 8, 32, 128)
_LONGEST_STEP = 0.1  # seconds, past which no larger batch is tried
_N_TIMINGS, _PATIENCE = 3, 1.5  # timings of a step, unless those after the first take longer


class Pace(NamedTuple):
    """Gives the seconds that each of a run's stages takes, with its validations."""

    first: float
    late: float


@without_denormals()
def pace_of(spec: RunSpec, sample: Dataset, n_validation: int, device: torch.device) -> Pace:
    """Time a few steps of the run. `sample` needs only a few problems like the run's own."""
    keep_freed_memory()
    model = spec.family.build(spec.model, spec.size).to(device)
    optimizer = Optimizer(model, spec.train)

    def timed(batch_size: int, late: bool | None) -> float:
        """Return the seconds that one training step takes, or one scoring pass if `late` is None.

        Use the fastest timing, because the first includes warm-up, which can take seconds.
        """
        settings = spec.train.model_copy(update={"batch_size": batch_size})
        batches = Batches(sample.split("train"), settings, spec.seed, device)
        seconds: list[float] = []
        while len(seconds) < _N_TIMINGS and sum(seconds[1:]) < _PATIENCE:
            started = _now(device)
            if late is None:
                with torch.no_grad():
                    result = measured(model.eval(), batches.at(0))[0]
            else:
                moment = Moment(progress=0.9 if late else 0.5, late=late, rng=torch.Generator())
                batch = batches.at(0)
                with in_precision(settings, device):
                    result = losses_of(model.train(), batch, moment)["total"]
                result.backward()
                optimizer.step(0.0)
            result.cpu()  # waits for the device
            seconds.append(_now(device) - started)
        return min(seconds)

    def per_problem(late: bool | None) -> float:
        # Batch norm needs two problems, but one of an exact ℓ4 takes seconds.
        sizes = (1, *_BATCH_SIZES) if late and spec.late_step else _BATCH_SIZES
        for size in sorted({min(each, spec.train.batch_size) for each in sizes}):
            if (seconds := timed(size, late)) > _LONGEST_STEP:
                break
        return seconds / size

    train = spec.train
    validating = per_problem(None) * n_validation * train.validations / train.steps
    first, late = (
        n_steps and n_steps * (per_problem(is_late) * train.batch_size + validating)
        for is_late, n_steps in ((False, spec.late_step), (True, train.steps - spec.late_step))
    )
    return Pace(first, late)


def _now(device: torch.device) -> float:
    """Read a clock that, on a CPU, leaves out the time that other programs take."""
    return time.thread_time() if device.type == "cpu" else time.perf_counter()
