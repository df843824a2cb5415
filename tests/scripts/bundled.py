"""Dry-run every bundled study in every profile, and run each to its report at a tiny budget.

Run it with `make test-studies`. It is too slow for every test run.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

from common import REPOSITORY
from processes import PLATFORM
from raven_platform.study.yaml_reader import is_ablation, read_document
from raven_solvers.solver import PROFILES

TINY = ("data.count=40", "train.steps=5", "train.batch_size=2", "train.validations=2")


def check(file, folder):
    command = "ablate" if is_ablation(read_document(file)) else "sweep"
    words = [*PLATFORM, command, file, "--local"]
    for profile in PROFILES:
        subprocess.run([*words, "--profile", profile, "--dry-run"], cwd=folder, check=True)
    budget = ["--seeds", "2", "--trials", "2", *(f"--set={each}" for each in TINY)]
    subprocess.run([*words, "--profile", "laptop", *budget], cwd=folder, check=True)
    (report,) = folder.glob(f"workspace/reports/{file.stem}-????????/report.md")
    assert "## Accuracy" in report.read_text(encoding="utf-8")
    assert "## Failures" not in report.read_text(encoding="utf-8")
    print(f"Passed: {file.stem}", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", help="by default, all")
    parser.add_argument("--keep", type=Path, help="a folder to work in, to see the reports")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ["RAVEN_PLATFORM_CACHE"] = f"{name}/cache"
        folder = arguments.keep or Path(name)
        for file in sorted(REPOSITORY.glob("search_spaces/*.yaml")):
            if file.stem in arguments.studies or not arguments.studies:
                check(file, folder)
