"""What a trial on a reused actor costs beyond its training, in a short sweep and a long one.

python benchmarks/trial_overhead.py [50 500]
"""

import subprocess
import sys
import tempfile

import pandas as pd

PARALLEL = 2
WARM_UP = 10  # trials, by whose end both actors have started
# Ten validations, as in the default study, and next to no training between them.
SETTINGS = (
    *("data.count=20", "train.steps=10", "train.batch_size=1", "train.validations=10"),
    *("search.min_survivors=1", f"resources.parallel={PARALLEL}"),
)


def overhead(n_trials: int) -> float:
    """Seconds of a worker for each trial, between the warm-up and the last one's end."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "raven_platform", "sweep", "act3", "--local"]
        command += ["--executor=actor", "--profile=laptop", f"--workspace={folder}", "--seeds=1"]
        command += [f"--trials={n_trials}", *(f"--set={each}" for each in SETTINGS)]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        trials, runs = (pd.read_parquet(f"{folder}/results/{name}") for name in ("trials", "runs"))
    runs = runs[runs.run_id.isin(trials.query("phase == 'search'").run_id)].sort_values("updated")
    later = runs[WARM_UP:]
    span = (later.updated.max() - runs.updated[:WARM_UP].max()).total_seconds()
    return (PARALLEL * span - later.train_seconds.sum()) / len(later)


if __name__ == "__main__":
    costs = {count: overhead(count) for count in map(int, sys.argv[1:] or (50, 500))}
    for count, cost in costs.items():
        print(f"{count} trials: {cost:.2f} s each, {cost / costs[min(costs)]:.2f} times the first")
