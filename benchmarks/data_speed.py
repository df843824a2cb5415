"""How fast problems are generated, prepared and batched, on one core.

python benchmarks/data_speed.py [--size 80] [--files 100]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.export import export
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.sources import folder_sources, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_data.pgm_style.puzzle import PgmStyleRecipe
from raven_data.problem import resize
from raven_data.scene_records import make_scenes
from raven_solvers.settings import TrainSettings
from raven_solvers.training.acceleration import keep_freed_memory
from raven_solvers.training.batches import Batches, to_ink

BATCH = 32
LAYOUTS = tuple(RAVEN_LAYOUTS)
# In a process of its own, so that the peak of memory is that of preparing.
PREPARE = """
import sys, time
from pathlib import Path
from raven_data.cache.prepare import prepare
from raven_data.families.sources import folder_sources
started = time.perf_counter()
prepare(folder_sources(Path(sys.argv[1]), ()), int(sys.argv[2]))
status = Path("/proc/self/status").read_text()
print(time.perf_counter() - started, status.partition("VmHWM:")[2].split()[0])
"""


def rate(fetch: Callable[[int], Tensor], n_steps: int) -> float:
    """Problems a second."""
    started = time.perf_counter()
    count = sum(len(fetch(step)) for step in range(n_steps))
    return count / (time.perf_counter() - started)


def batches_of(dataset: Dataset) -> Batches:
    return Batches(dataset.split("train"), TrainSettings(batch_size=BATCH), 0, torch.device("cpu"))


def from_files(paths: list[Path], size: int, step: int) -> Tensor:
    """The usual loader: open each .npz, and resize its panels."""
    files = [np.load(path) for path in paths[step * BATCH : (step + 1) * BATCH]]
    torch.tensor([int(file["target"]) for file in files])
    return torch.from_numpy(
        np.array([[resize(each, size) for each in file["image"]] for file in files])
    )


def against_files(batches: Batches, paths: list[Path], size: int) -> None:
    cached = rate(lambda step: batches.at(step).panels, 1000)
    files = rate(lambda step: to_ink(from_files(paths, size, step)), len(paths) // BATCH)
    ratio = f"{cached / files:.0f} times the {files:,.0f} from files"
    print(f"Cached batches: {cached:,.0f} problems a second, {ratio}")


def against_rendering(size: int) -> None:
    """The other side makes each problem as it is asked for, and renders panel after panel."""
    sources = generated_sources(Recipe(), LAYOUTS, 1000)
    dataset, count = prepare(sources, size), sum(map(len, sources))
    stored = sum(part.path.stat().st_size for part in dataset.stored_parts)
    print(f"A million scenes take {stored / count / 1e3:.2f} GB")

    training = [each for each in sources if each.split == "train"]

    def rendered(step: int) -> Tensor:
        places = (divmod(step * BATCH + index, len(training)) for index in range(BATCH))
        panels = [training[part].read(row, size).panels for row, part in places]
        return to_ink(torch.from_numpy(np.stack(panels)))

    batches = batches_of(dataset)
    ours, theirs = rate(lambda step: batches.at(step).panels, 1000), rate(rendered, 100)
    ratio = f"{ours / theirs:.0f} times the {theirs:,.0f} from rendering"
    print(f"Batches from scenes at {size} px: {ours:,.0f} problems a second, {ratio}")


def pgm_style_against_raven(size: int) -> None:
    """Compare the CPU time of making scenes, and of drawing batches from them."""
    making, drawing = [], []
    for recipe, layouts, count in (
        (PgmStyleRecipe(seed=1), ("neutral",), 3500),
        (Recipe(seed=1), LAYOUTS, 500),
    ):
        training = [x for x in generated_sources(recipe, layouts, count) if x.split == "train"]
        started = time.process_time()
        for source in training:
            make_scenes(source, range(len(source)))
        making.append(sum(map(len, training)) / (time.process_time() - started))
        batches = batches_of(prepare(training, size))
        batches.at(0)  # which builds the tables
        started = time.process_time()
        n_drawn = sum(len(batch.panels) for batch in map(batches.at, range(300)))
        drawing.append(n_drawn / (time.process_time() - started))
    for what, (ours, theirs) in (("scenes", making), (f"batches at {size} px", drawing)):
        ratio = f"{ours / theirs:.2f} times RAVEN's {theirs:,.0f}"
        print(f"PGM-style {what}: {ours:,.0f} problems a second, {ratio}")


def preparing(folder: Path, size: int) -> tuple[float, float]:
    """Seconds and peak megabytes."""
    output = subprocess.check_output([sys.executable, "-c", PREPARE, folder, str(size)])
    seconds, kilobytes = map(float, output.split())
    return seconds, kilobytes / 1000


def main(root: Path, size: int, n_files: int) -> None:
    against_rendering(size)
    pgm_style_against_raven(size)

    costs = []
    for name, count in (("few", n_files), ("many", 10 * n_files)):
        export(root / name, Recipe(), LAYOUTS, count, Workers(os.cpu_count() or 1))
        costs.append(preparing(root / name, size))
        print(f"Prepared {7 * count:,} files in {costs[-1][0]:.1f} s and {costs[-1][1]:.0f} MB")
    print(f"Ten times the files take {costs[1][0] / costs[0][0]:.1f} times as long")

    paths = sorted(root.glob("few/*/*.npz"))
    for path in paths:  # uncompressed, as RAVEN and I-RAVEN store them
        np.savez(path, **dict(np.load(path)))
    against_files(batches_of(prepare(folder_sources(root / "many", ()), size)), paths, size)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=80)
    parser.add_argument("--files", type=int, default=100, help="per layout, in the smaller set")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    keep_freed_memory()  # as in training
    with tempfile.TemporaryDirectory() as folder:
        os.environ["RAVEN_PLATFORM_CACHE"] = f"{folder}/cache"
        main(Path(folder), arguments.size, arguments.files)
