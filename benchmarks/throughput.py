"""Problems a second in the real training loop, without Ray, and its share of the matrix rate.

python benchmarks/throughput.py johnny-act3 --device cuda [--late] [--set train.compile=true]
"""

import argparse
import resource
import time

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from raven_data.cache.prepare import prepare
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_solvers.solver import PROFILES
from raven_solvers.training.acceleration import in_precision, uncompiled
from raven_solvers.training.distributed import ALONE
from raven_solvers.training.learner import Learner
from raven_solvers.training.spec import RunSpec


def matrix_rate(spec: RunSpec, device: torch.device) -> float:
    """FLOP a second in large square products, at the run's precision."""
    side = 8192 if device.type == "cuda" else 1024
    with in_precision(spec.train, device):
        matrix = torch.eye(side, device=device) @ torch.randn(side, side, device=device)
    seconds = []
    for _ in range(10):
        started = time.perf_counter()
        (matrix @ matrix)[0, 0].item()  # which waits for the device
        seconds.append(time.perf_counter() - started)
    return 2 * side**3 / min(seconds)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solver")
    parser.add_argument("--profile", choices=PROFILES, default="gpu")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--late", action="store_true", help="steps of the late stage")
    parser.add_argument("--cold", action="store_true", help="no steps but the timed ones")
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    assignments = assignment_layer(["data.count=200", *options.set])
    study = single_run_setup(options.solver, options.profile, assignments)
    dataset = prepare(sources_of(study.data), study.data.size)
    spec, device = study.spec({}, dataset, 0), options.device
    learner = Learner(spec, dataset, device, ALONE)
    first = spec.late_step * options.late

    if not options.cold:
        learner.train(range(first, first + 3))
    started = time.perf_counter()
    learner.train(range(first, first + options.steps))
    rate = options.steps / (time.perf_counter() - started)
    print(f"{rate * spec.train.batch_size:,.1f} problems a second, {1000 / rate:,.0f} ms a step")
    print(f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.1f} GB at the host's peak")
    if device.type == "cuda":
        print(f"{torch.cuda.max_memory_allocated() / 1e9:.1f} GB at the GPU's peak")
    if not options.cold:
        counter = FlopCounterMode(display=False)
        with uncompiled(spec.train), sdpa_kernel(SDPBackend.MATH), counter:
            learner.train(range(first, first + 1))
        used, most = rate * counter.get_total_flops(), matrix_rate(spec, device)
        print(f"{used / most:.0%} of the measured {most / 1e9:,.0f} GFLOP/s, with recomputation")


if __name__ == "__main__":
    main()
