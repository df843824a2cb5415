"""The default `act3` study against the same trials and steps on the stock stack.

python benchmarks/study_speed.py [options of `platform sweep`]

It needs two quiet cores for up to an hour, and 4 GB of disk for the baseline's files. Our side
generates its problems into an empty cache; the baseline's are written before its clock starts.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from raven_data.families.layouts import LAYOUTS
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from raven_data.problem import FULL_SIZE
from raven_platform.environment import configure_environment
from raven_platform.execution.resources import Placement
from raven_platform.runs.loading import spec_of

N_CORES = 2
CAUSES = {
    "reading": "Reading and resizing files",
    "first": "First stage, with its validations",
    "late": "Late stage, with its validations",
}
Costs = dict[str, float]  # seconds: of the wall, and of a core for each cause


def ours(root: Path) -> tuple[Costs, pd.DataFrame]:
    command = [sys.executable, "-m", "raven_platform", "sweep", "act3", "--local"]
    command += [f"--workspace={root}", f"--set=resources.parallel={N_CORES}", *sys.argv[1:]]
    started = time.monotonic()
    subprocess.run(command, check=True, env=os.environ | {"RAVEN_PLATFORM_CACHE": f"{root}/cache"})
    wall = time.monotonic() - started
    trials, runs, metrics = (
        pd.read_parquet(root / "results" / name) for name in ("trials", "runs", "metrics")
    )
    runs = trials[["phase", "number", "run_id"]].merge(runs).sort_values("number")
    times = metrics.groupby(["run_id", "step"]).time.first()
    late = sum(
        (times[run.run_id, run.steps] - times[run.run_id, spec_of(run).late_step]).total_seconds()
        for _, run in runs.query("status == 'complete'").iterrows()
    )
    first = runs.train_seconds.sum() - late
    return {"wall": wall, "reading": 0.0, "first": first, "late": late}, runs


def write_files(folder: Path, count: int) -> None:
    """Uncompressed, as RAVEN and I-RAVEN store them."""
    folder.mkdir()
    for number in range(count):
        problem = make_puzzle(Recipe(), LAYOUTS[folder.name], number).drawn(FULL_SIZE)
        path = folder / f"RAVEN_{number}_{split_of(number)}.npz"
        np.savez(path, image=problem.panels, target=problem.target)


def theirs(root: Path, runs: pd.DataFrame) -> Costs:
    folder = root / "center_single"
    write_files(folder, json.loads(runs.config.iloc[0])["data"]["count"])
    configure_environment()  # to stay on loopback; then Ray's own defaults are put back
    del os.environ["RAY_TRAIN_HEALTH_CHECK_INTERVAL_S"]
    del os.environ["TUNE_DISABLE_AUTO_CALLBACK_LOGGERS"]
    paths = [str(Path(__file__).absolute().parent), *filter(None, [os.getenv("PYTHONPATH")])]
    os.environ["PYTHONPATH"] = os.pathsep.join(paths)
    os.chdir(root)  # MLflow writes its artifacts here

    started = time.monotonic()
    import ray

    from baseline.stock import phase
    from raven_platform.execution.ray_internals import start_local_ray

    # A CPU is declared for each trial's driver too, or no worker would ever start.
    start_local_ray(
        Placement(executor="train", cpus=2, gpus=0, workers=1, parallel=N_CORES, on_cluster=False),
        root,
    )
    results = []
    for name in ("search", "confirm"):
        trials = [(spec_of(run), run.steps) for _, run in runs[runs.phase == name].iterrows()]
        results += phase(trials, folder, root, N_CORES, scores_test=name == "confirm")
    ray.shutdown()
    wall = time.monotonic() - started
    scores = pd.DataFrame(results).reindex(columns=[*CAUSES, "test"])
    print(f"The baseline's test accuracy: {scores.test.mean():.1%}")
    return {"wall": wall, **scores[list(CAUSES)].sum()}


def main() -> None:
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        our_costs, runs = ours(Path(name, "ours"))
        share = (our_costs["first"] + our_costs["late"]) / our_costs["wall"] / N_CORES
        print(f"\nOurs: {our_costs['wall']:.0f} s, {share:.0%} of it training", flush=True)
        sides = theirs(Path(name), runs), our_costs
    rows = {title: [side[cause] for side in sides] for cause, title in CAUSES.items()}
    rows["All else, and idle cores"] = [
        N_CORES * side["wall"] - sum(side[cause] for cause in CAUSES) for side in sides
    ]
    print("\n| Seconds of a core | Baseline | Ours | Saved |\n|---|--:|--:|--:|")
    for title, (before, after) in rows.items():
        print(f"| {title} | {before:,.0f} | {after:,.0f} | {before - after:,.0f} |")
    before, after = (side["wall"] for side in sides)
    print(f"\n{before / 60:.1f} min against {after / 60:.1f}: {before / after:.1f} times sooner")


if __name__ == "__main__":
    main()
