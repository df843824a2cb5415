"""Work out a run's time on a GPU from its operations, with no GPU at hand, and put a price on it.

docs/cluster.md gives the method and its assumptions.
"""

from dataclasses import dataclass

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from raven_data.cache.dataset import Dataset
from raven_platform.execution.resources import Placement
from raven_solvers.hooks import Moment, losses_of, scores_of
from raven_solvers.training.batches import Batches
from raven_solvers.training.pace import Pace
from raven_solvers.training.spec import RunSpec

# Assumed for an H100, and never measured: FLOP a second, and the launches' time in each step.
_RATES = {"fp32": 25e12, "tf32": 40e12, "bf16": 60e12}
_LEAST_SECONDS = 0.004
_N_COUNTED = 2  # problems; batch norm needs two


@dataclass(frozen=True, kw_only=True)
class Tariff:
    """Says how fast a cluster's GPUs are, and what its machines cost in dollars an hour.

    The defaults are those of the `cluster.yaml` that we ship.
    """

    machine: str = "g5.xlarge"
    gpu_speed: float = 0.2  # as a share of an H100's
    head: float | None = 0.5
    worker: float | None = 1.01  # for one GPU, or for one core where the trials take no GPU

    def dollars(self, seconds: float, worker_seconds: float) -> float | None:
        """Price the head for the wall time, and GPUs or cores for as long as trials hold them."""
        if self.worker is None:
            return None
        return ((self.head or 0) * seconds + self.worker * worker_seconds) / 3600


def in_use(placement: Placement, n_trials: float) -> float:
    """Return how many GPUs, or else cores, so many trials at once keep busy."""
    return max((placement.gpus or placement.cpus) * placement.workers * n_trials, 1)


def counted_pace(spec: RunSpec, sample: Dataset, n_validation: int) -> Pace:
    """Return the seconds of the run's stages on an H100, by counting a tiny step's operations.

    The meta device computes nothing, which saves minutes at the paper's size. It cannot run a model
    that looks at its own values.
    """
    try:
        return _counted_on(torch.device("meta"), spec, sample, n_validation)
    except Exception:  # a plug-in may fail there in any way
        return _counted_on(torch.device("cpu"), spec, sample, n_validation)


def _counted_on(device: torch.device, spec: RunSpec, sample: Dataset, n_validation: int) -> Pace:
    model, train = spec.family.build(spec.model, spec.size).to(device), spec.train
    few = train.model_copy(update={"batch_size": _N_COUNTED})
    batch = Batches(sample.split("train"), few, spec.seed, device).at(0)

    def per_problem(late: bool | None) -> float:
        """Count a training step, or a scoring pass if `late` is None."""
        # The counter does not see into the CPU's fused attention.
        with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
            if late is None:
                with torch.no_grad():
                    scores_of(model.eval(), batch)
            else:
                moment = Moment(progress=0.9 if late else 0.5, late=late, rng=torch.Generator())
                losses_of(model.train(), batch, moment)["total"].backward()
        return counter.get_total_flops() / _N_COUNTED

    validating = per_problem(None) * n_validation * train.validations / train.steps / _RATES["fp32"]

    def stage(n_steps: int, late: bool) -> float:
        step = n_steps and per_problem(late) * train.batch_size / _RATES[train.precision]
        return n_steps * (_LEAST_SECONDS + step + validating)

    return Pace(stage(spec.late_step, False), stage(train.steps - spec.late_step, True))
