"""How the memory for preparing each form of a dataset grows at ten times the problems.

python benchmarks/packed_memory.py [--problems 500] [--size 80]
"""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pyarrow as pa
from pyarrow import parquet

from raven_data.cache.workers import Workers
from raven_data.families.export import export
from raven_data.generator.puzzle import Recipe

sys.path.append(str(Path(__file__).parents[1] / "tests/support"))
from forms import packed, row_of

LAYOUT, N_DISTINCT = "center_single", 50
# In a process of its own, so that the peak of memory is that of preparing.
PREPARE = """
import sys, time
from pathlib import Path
from raven_data.cache.prepare import prepare
from raven_data.families.sources import folder_sources
name = prepare(folder_sources(Path(sys.argv[1]), ()), int(sys.argv[2])).name
peak = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
print(name, time.process_time(), int(peak) / 1024)
"""


def write_forms(root: Path, originals: list[Path], count: int) -> dict[str, Path]:
    """Repeat the originals under `count` numbers, which lie in no order in the packed forms."""
    (plain := root / "plain" / LAYOUT).mkdir(parents=True)
    for number in range(count):
        for suffix in (".npz", ".xml"):
            original = originals[number % len(originals)].with_suffix(suffix)
            shutil.copy(original, plain / f"RAVEN_{number}_train{suffix}")
    distinct, numbers = list(map(row_of, originals)), random.Random(0).sample(range(count), count)
    table = pa.Table.from_pylist([distinct[x % len(distinct)] | {"id": x} for x in numbers])
    # One row group is the hardest case, and a dictionary would store the repeats only once.
    parquet.write_table(table, root / "train.parquet", use_dictionary=False)
    return {
        "folder": plain,
        **{kind: packed(plain.parent, root / f"set.{kind}") for kind in ("zip", "tar.gz")},
        "Parquet": root / "train.parquet",
    }


def measure(place: Path, size: int) -> tuple[str, float, float]:
    """Return the dataset's name, the CPU seconds and the peak of memory in MiB."""
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-c", PREPARE, str(place), str(size)]
        environment = os.environ | {"RAVEN_PLATFORM_CACHE": cache}
        name, seconds, peak = subprocess.check_output(command, env=environment, text=True).split()
    return name, float(seconds), float(peak)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", type=int, default=500)
    parser.add_argument("--size", type=int, default=80)
    options = parser.parse_args()
    counts = options.problems, 10 * options.problems
    with tempfile.TemporaryDirectory() as scratch:
        export(Path(scratch), Recipe(), (LAYOUT,), N_DISTINCT, Workers())
        originals = sorted(Path(scratch, LAYOUT).glob("*.npz"))
        small, large = (write_forms(Path(scratch, str(x)), originals, x) for x in counts)
        names = set()
        for form in small:
            few, many = measure(small[form], options.size), measure(large[form], options.size)
            names.add((few[0], many[0]))
            print(
                f"{form}: {few[2]:.0f} MiB for {counts[0]:,} problems, and {many[2]:.0f} MiB for "
                f"{counts[1]:,} ({many[2] / few[2]:.2f} times), which take {many[1]:.0f} CPU-s"
            )
    if len(names) > 1:
        sys.exit(f"the forms gave different datasets: {names}")


if __name__ == "__main__":
    main()
