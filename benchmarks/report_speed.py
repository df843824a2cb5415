"""Measure the time and memory of `platform report` on a laptop's and a lab's made-up results.

    python benchmarks/report_speed.py [FOLDER]

The workspaces take about a minute to make, and are kept in FOLDER if one is given.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from raven_data.families.layouts import RAVEN_LAYOUTS

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from made_up import MadeUp, arm, benchmark


def laptop_sweep(path: Path) -> None:
    MadeUp(path, n_problems=2000).sweep("sweep", n_trials=8)


def laptop_ablation(path: Path) -> None:
    """Make seven arms on three seeds and two datasets, in the form of Johnny's Table I."""
    arms = [arm(f"arm {index}", skill=0.7 + 0.02 * index) for index in range(7)]
    datasets = [
        benchmark(each, f"generated_{each}", RAVEN_LAYOUTS) for each in ("RAVEN", "I-RAVEN")
    ]
    MadeUp(path, n_problems=500).ablation("ablation", arms, datasets, table="johnny-1")


def lab(path: Path) -> None:
    """Make 10,000 runs: ten sweeps of 980 trials, and 200 ablation runs on 14,000 problems."""
    made_up = MadeUp(path, n_problems=2000)
    sweeps = [made_up.sweep(f"sweep {index}", n_trials=980, n_seeds=0) for index in range(10)]
    arms = [
        arm(f"arm {index}", skill=0.7 + 0.01 * index, sweep=sweeps[index // 2].study_id)
        for index in range(20)
    ]
    datasets = [benchmark("I-RAVEN", "I-RAVEN", RAVEN_LAYOUTS)]
    made_up.ablation("ablation", arms, datasets, n_seeds=10, table="johnny-1", profile="gpu")


def measure(workspace: Path) -> str:
    command = [sys.executable, "-m", "raven_platform", "report", "--workspace", str(workspace)]
    started = time.monotonic()
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise SystemExit(f"{' '.join(command)} failed")
    n_runs = len(list(workspace.glob("results/runs/*.parquet"))) - 1
    return (
        f"{n_runs:6,} runs  {time.monotonic() - started:5.1f} s  "
        f"{usage.ru_utime + usage.ru_stime:5.1f} CPU s  {usage.ru_maxrss / 1024:5.0f} MiB"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        for make in (laptop_sweep, laptop_ablation, lab):
            workspace = Path(sys.argv[1] if sys.argv[1:] else scratch, make.__name__)
            if not workspace.exists():
                make(workspace)
            print(f"{make.__name__:16}{measure(workspace)}", flush=True)


if __name__ == "__main__":
    main()
