"""A training step of Johnny, ours against the literal one, on one core or a GPU.

python benchmarks/step_speed.py [--device cuda] [--compile] [laptop] [paper]

Both sides have the same weights, batch and optimiser, and take their steps in turn. On a GPU both
are in bf16 at the paper's size.
"""

import argparse
import copy
import time
from collections.abc import Callable
from statistics import median

import numpy as np
import torch

from baseline.literal import Literal
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.hooks import Moment, losses_of
from raven_solvers.model import Batch
from raven_solvers.training.acceleration import compile_model, in_precision, keep_freed_memory
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.optimizer import Optimizer

PROFILES = {"laptop": "laptop", "paper": "gpu"}  # `gpu` is the paper's size with our estimators
CASES = {
    "ACT1, rows": ("johnny-act1", "model.columns=false"),
    "ACT1, rows and columns": ("johnny-act1", "model.columns=true"),
    "ACT3, K = 256, rows": ("johnny-act3", "model.codebook_size=256"),
}
# Of ACT1 and of ACT3. The literal ℓ4 holds over a gigabyte a problem at the paper's size.
BATCH_SIZES = {
    ("cpu", "laptop"): (32, 32),
    ("cpu", "paper"): (8, 4),
    ("cuda", "laptop"): (128, 128),
    ("cuda", "paper"): (128, 16),
}
SECONDS, LEAST_STEPS = 6, 3


def seconds_of(step: Callable[[], None], device: torch.device) -> float:
    started = time.perf_counter()
    step()
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter() - started


def compare(size: str, case: str, device: torch.device, compiled: bool) -> None:
    solver, setting = CASES[case]
    study = single_run_setup(
        solver, PROFILES[size], assignment_layer([setting, "model.stem=patches"])
    )
    settings, train = study.settings({})
    if device.type == "cpu":
        train = train.model_copy(update={"precision": "fp32"})
    torch.manual_seed(0)
    model = study.solver.family.build(settings, study.data.size).to(device)
    literal = Literal(copy.deepcopy(model)).to(device)
    count = BATCH_SIZES[device.type, size][solver == "johnny-act3"]
    panels = torch.rand(count, 16, study.data.size, study.data.size, device=device)
    batch = Batch(panels, torch.randint(8, (count,), device=device), np.empty(0), [])
    moment = Moment(progress=1.0, late=True, rng=torch.Generator())
    if compiled:
        compile_model(model, device, ALONE)
    optimizers = Optimizer(model, train), Optimizer(literal, train)

    def our_step() -> None:
        with in_precision(train, device):
            loss = losses_of(model, batch, moment)["total"]
        loss.backward()
        optimizers[0].step(0.0)

    def literal_step() -> None:
        with in_precision(train, device):
            loss = literal.loss(panels, batch.targets, moment.late, moment.rng)
        loss.backward()
        optimizers[1].step(0.0)

    first = seconds_of(our_step, device)
    torch.testing.assert_close(model(panels), literal(panels), atol=1e-4, rtol=1e-4)
    timings: list[list[float]] = []
    while len(timings) < LEAST_STEPS or sum(map(sum, timings)) < SECONDS:
        timings.append([seconds_of(step, device) for step in (literal_step, our_step)])
    theirs, ours = map(median, zip(*timings, strict=True))
    row = f"| {size} | {case} | {count} | {1000 * theirs:,.0f} | {1000 * ours:,.0f} "
    print(f"{row}| {theirs / ours:.1f} | {first:.1f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", default=list(PROFILES), help="laptop, paper or both")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--compile", action="store_true", help="our side only")
    parser.add_argument("--only", default="", help="the cases with this in their name")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    keep_freed_memory()  # for both sides
    print("| Size | Step | Batch | Literal (ms) | Ours (ms) | Ratio | Our first step (s) |")
    print("|---" * 7 + "|")
    for size in arguments.sizes:
        for case in (each for each in CASES if arguments.only in each):
            compare(size, case, arguments.device, arguments.compile)
