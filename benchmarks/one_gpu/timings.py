"""Time ACT1's and ACT3's steps against the literal Johnny, the data and the card's matrix rate."""

import time
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from baseline.literal import Literal
from one_gpu.session import Figures, Session, attempted, dataset_of
from raven_platform.study.setup import Setup
from raven_solvers.model import Batch
from raven_solvers.solver import Profile
from raven_solvers.training.acceleration import in_precision, uncompiled
from raven_solvers.training.batches import Batches
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.learner import Learner
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.transfer import card_memory
from throughput import matrix_rate

_N_WARM_UP, _N_PROFILED, _N_KERNELS_NAMED = 4, 32, 40
_BYTES_PER_LITERAL_PROBLEM = 4 * 2**30  # with the exact ℓ4, and room to spare


_FASTER = {"train.batch_size": 256, "train.precision": "tf32", "train.compile": True}
_TIMED: dict[str, tuple[str, Profile, dict[str, object]]] = {
    "ACT1, gpu": ("johnny-act1", "gpu", {}),
    "ACT3, gpu": ("johnny-act3", "gpu", {}),
    "ACT1, long": ("johnny-act1", "long", {}),
    "ACT1, long, compiled at batch 256": ("johnny-act1", "long", dict(_FASTER)),
}


def time_all(session: Session) -> None:
    for name, (solver, profile, changes) in _TIMED.items():
        if session.lacks(f"time {name}"):
            study = session.study(solver, changes | {"data.count": 500}, profile)
            session.record(f"time {name}", attempted(partial(_time, study, session.device)))


def seconds_a_step(work: Callable[[range], object], first: int, count: int) -> float:
    def timed(steps: range) -> float:
        started = time.perf_counter()
        work(steps)
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
        return (time.perf_counter() - started) / len(steps)

    timed(range(first, first + _N_WARM_UP))
    return timed(range(first + _N_WARM_UP, first + _N_WARM_UP + count))


def n_timed(device: torch.device) -> int:
    return 160 if device.type == "cuda" else 2


def _time(study: Setup, device: torch.device) -> Figures:
    """ACT3's steps are those of its late stage."""
    data = dataset_of(study.data)
    spec = study.spec({}, data, 0)
    first = spec.late_step if spec.model.enumeration_weight else 0
    learner = Learner(spec, data, device, ALONE)
    batch = Batches(data.split("train"), spec.train, 0, device).at(0)
    whole = seconds_a_step(learner.train, first, n_timed(device))

    def on_one_batch(steps: range) -> None:
        for step in steps:
            learner.step(step, batch)

    without_data = seconds_a_step(on_one_batch, first, n_timed(device))
    kernels = _kernels(learner, first) if device.type == "cuda" else {}
    counter = FlopCounterMode(display=False)
    with uncompiled(spec.train), sdpa_kernel(SDPBackend.MATH), counter:
        learner.step(first, batch)
    rate, most = spec.train.batch_size / whole, matrix_rate(spec, device)
    literal = _literal_rate(spec, batch, device)
    return {
        "card": torch.cuda.get_device_name() if device.type == "cuda" else "none",
        "torch": torch.__version__,
        "compiled": spec.train.compile,
        "ms a step": 1000 * whole,
        "problems a second": rate,
        "literal problems a second": literal,
        "times the literal": rate / literal,
        "share of data": 1 - without_data / whole,
        "matrix TFLOP a second": most / 1e12,
        "share of the matrix rate": counter.get_total_flops() / whole / most,
        **kernels,
    }


def _kernels(learner: Learner, first: int) -> Figures:
    """Return what a step asks of the card. The rest of its time is the host's."""
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        learner.train(range(first, first + _N_PROFILED))
    kernels = sorted(profile.key_averages(), key=lambda each: -each.self_device_time_total)
    costs = [(x.key[:90], x.count, x.self_device_time_total / 1000) for x in kernels]
    per_step = [(name, n / _N_PROFILED, ms / _N_PROFILED) for name, n, ms in costs if ms]
    return {
        "kernels a step": sum(count for _, count, _ in per_step),
        "ms of kernels a step": sum(ms for *_, ms in per_step),
        "costliest kernels": per_step[:_N_KERNELS_NAMED],
    }


def _literal_rate(spec: RunSpec, batch: Batch, device: torch.device) -> float:
    """Problems a second, eager and at the same precision, with as large a batch as fits."""
    count = len(batch.targets)
    if spec.model.enumeration_weight:
        count = min(count, card_memory(device) // _BYTES_PER_LITERAL_PROBLEM or 1)
    literal = Literal(spec.family.build(spec.model, spec.size)).to(device)
    optimizer = Optimizer(literal, spec.train)

    def train(steps: range) -> None:
        for _ in steps:
            with in_precision(spec.train, device):
                loss = literal.loss(
                    batch.panels[:count], batch.targets[:count], True, torch.Generator()
                )
            loss.backward()
            optimizer.step(0.0)

    return count / seconds_a_step(train, 0, n_timed(device) // 16 or 1)
