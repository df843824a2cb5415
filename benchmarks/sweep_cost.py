"""What a sweep costs: wall time, peak memory, and the share of the cores' time spent training.

    python benchmarks/sweep_cost.py act3 --workspace /tmp/fresh [other options of `platform sweep`]

The data cache starts empty, as on a first run. Memory is the proportional set size of all the
sweep's processes, which counts shared pages once; it needs Linux.
"""

import argparse
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import pandas as pd
import psutil

_SECONDS_BETWEEN_SAMPLES = 5  # a sample takes CPU time from the sweep


def memory_of(root: psutil.Process) -> int:
    total = 0
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += process.memory_full_info().pss
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workspace", type=Path, required=True)
    workspace = parser.parse_known_args()[0].workspace
    if workspace.exists():
        parser.error(f"{workspace} exists; a resumed sweep would seem quick")
    with tempfile.TemporaryDirectory() as cache:
        started, peak = time.monotonic(), 0
        sweep = psutil.Popen(
            [sys.executable, "-m", "raven_platform", "sweep", *sys.argv[1:]],
            env={**os.environ, "RAVEN_PLATFORM_CACHE": cache},
        )
        while sweep.poll() is None:
            peak = max(peak, memory_of(sweep))
            with suppress(psutil.TimeoutExpired):
                sweep.wait(_SECONDS_BETWEEN_SAMPLES)
        seconds = time.monotonic() - started
    training = pd.read_parquet(workspace / "results/runs").train_seconds.sum()
    n_cores = len(os.sched_getaffinity(0))
    print(f"\n{seconds / 60:.1f} min, {peak / 1e9:.1f} GB at the peak")
    print(f"training fills {training / seconds / n_cores:.0%} of wall time on {n_cores} cores")


if __name__ == "__main__":
    main()
