"""Time ACT1's and ACT3's steps against the literal Johnny, the data and the card's matrix rate."""

import time
from collections.abc import Callable
from functools import partial

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from baseline.literal import Literal
from one_gpu.checks import repairs
from one_gpu.session import Figures, Session, dataset_of
from raven_solvers.model import Batch
from raven_solvers.training.acceleration import in_precision, uncompiled
from raven_solvers.training.batches import Batches
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.learner import Learner
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.transfer import card_memory
from throughput import matrix_rate

_N_WARM_UP = 4
_BYTES_PER_LITERAL_PROBLEM = 4 * 2**30  # with the exact ℓ4, and room to spare


def time_all(session: Session) -> None:
    for solver in ("johnny-act1", "johnny-act3"):
        session.once(f"time {solver}", partial(_time, session, solver))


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


def _time(session: Session, solver: str) -> Figures:
    """ACT3's steps are those of its late stage."""
    session.allow(180)  # the first also prepares the data
    study, device = session.study(solver, repairs(session, solver)), session.device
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
