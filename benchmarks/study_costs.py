"""Estimate what the bundled studies cost on the machines of cluster.yaml, from an empty workspace.

python benchmarks/study_costs.py [STUDY ...] [--profile paper]

These are the figures of `--dry-run`, which come from operation counts. No GPU is needed.
"""

import argparse
import tempfile
from pathlib import Path

import raven_platform as rp
from raven_platform.cli.estimates import dollars, rough
from raven_platform.cluster.billing import tariff_of
from raven_platform.cluster.config import read_cluster_file
from raven_platform.driver.estimate import estimate, with_stand_ins
from raven_platform.execution.resources import place
from raven_platform.workspace.workspace import Workspace
from raven_solvers.solver import PROFILES

REPOSITORY = Path(__file__).parents[1]


def main() -> None:
    bundled = sorted(path.stem for path in REPOSITORY.glob("search_spaces/*.yaml"))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", default=bundled)
    parser.add_argument("--profile", choices=PROFILES, default="gpu")
    options = parser.parse_args()
    file = read_cluster_file(REPOSITORY / "cluster.yaml")
    tariff = tariff_of(file, on_gpus=True)
    with tempfile.TemporaryDirectory() as folder:
        for name in options.studies:
            study = rp.load_study(
                REPOSITORY / f"search_spaces/{name}.yaml", profile=options.profile
            )
            placement = place(study.setup.resources, file.nodes(), "cuda", None, on_cluster=True)
            found = estimate(with_stand_ins(study), Workspace.create(folder), placement, tariff)
            hours, price = rough(found.gpu_hours or 0), dollars(found.dollars or 0)
            print(f"| `{name}` | {found.runs} | {hours} | {price} |", flush=True)


if __name__ == "__main__":
    main()
