"""Count the file and S3 operations of each command, in a workspace of 220 runs and one of 2,200.

    python benchmarks/workspace_cost.py

Each workspace holds one real, tiny sweep of 22 runs, among made-up sweeps of the same size. A file
operation is a call to read, write, size, delete or list. S3 is moto's server on loopback, whose
requests are counted; a listing takes one for each 1,000 names.
"""

import contextlib
import io
import logging
import os
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import boto3
from moto.core import DEFAULT_ACCOUNT_ID
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer

import raven_platform as rp
from raven_platform.cli import inspection
from raven_platform.cli import results as commands
from raven_platform.environment import configure_environment
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder

sys.path.insert(0, str(Path(__file__).parents[1] / "tests/support"))
from common import TINY, TINY_MODELS
from made_up import MadeUp

SIZES = 220, 2200
N_TRIALS, N_SEEDS = 12, 10
BUDGET = {"search.trials": N_TRIALS, "confirm.seeds": N_SEEDS, "search.min_survivors": 1}
counts: Counter[str] = Counter()


class Requests(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        counts["S3 requests"] += 1


def count_file_operations() -> None:
    def counted(name: str, method: Callable[..., object]) -> Callable[..., object]:
        def call(folder: Folder, *given: object) -> object:
            result = method(folder, *given)
            if folder.is_local:
                counts["file operations"] += 1
                counts["names listed"] += len(result) if name == "names" else 0
            return result

        return call

    for name in ("open", "write_from", "size", "delete", "names"):
        setattr(Folder, name, counted(name, getattr(Folder, name)))


def start_s3() -> tuple[str, Callable[[Path, str], None]]:
    """Return the query of a URI on the mock, and a function that copies a folder into a bucket."""
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = f"127.0.0.1:{server.get_host_and_port()[1]}"
    os.environ.update(AWS_ACCESS_KEY_ID="test", AWS_SECRET_ACCESS_KEY="test")
    os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
    log = logging.getLogger("werkzeug")
    log.handlers, log.propagate, log.level = [Requests()], False, logging.INFO
    client = boto3.client("s3", "us-east-1", endpoint_url=f"http://{address}")

    def upload(folder: Path, bucket: str) -> None:
        client.create_bucket(Bucket=bucket)
        backend = s3_backends[DEFAULT_ACCOUNT_ID]["aws"]  # far quicker than 10,000 requests
        for path in folder.rglob("*"):
            if path.is_file():
                backend.put_object(bucket, f"w/{path.relative_to(folder)}", path.read_bytes())

    return f"endpoint_override={address}&scheme=http&region=us-east-1", upload


def measure(location: str, study: rp.Study, study_id: str) -> dict[str, Counter[str]]:
    from raven_platform.tracking.mirror import Mirror

    work = {
        "report": lambda: commands.report([study_id], workspace=location),
        "resume": lambda: rp.run_study(study, workspace=location, executor="inline"),
        "mirror pass": lambda: Mirror(Workspace.existing(location)).sync([study_id]),
        "study status": lambda: inspection.status(study_id, workspace=location),
        "status": lambda: inspection.status(workspace=location),
    }
    work["mirror pass"]()  # so that the pass which is counted has nothing to copy
    found = {}
    for name, call in work.items():
        counts.clear()
        with contextlib.redirect_stdout(io.StringIO()):
            call()
        found[name] = counts.copy()
    return found


def main(root: Path) -> None:
    configure_environment()
    os.environ["RAVEN_PLATFORM_CACHE"] = str(root / "cache")
    study = rp.load_study("act3", profile="laptop", overrides=TINY | TINY_MODELS["johnny"] | BUDGET)
    study_id = rp.run_study(study, workspace=root / "growing", executor="inline").study_id
    made_up, n_runs = MadeUp(root / "growing", n_problems=20), N_TRIALS + N_SEEDS
    query, upload = start_s3()
    count_file_operations()
    found = []
    for size in SIZES:
        while n_runs < size:
            made_up.sweep(f"sweep {n_runs}", N_TRIALS, n_seeds=N_SEEDS)
            n_runs += N_TRIALS + N_SEEDS
        made_up.results.snapshot().index.update()  # as the driver of each of them would have
        copy = shutil.copytree(root / "growing", root / str(size))
        upload(copy, f"runs-{size}")
        places = str(copy), f"s3://runs-{size}/w?{query}"
        on_disk, on_s3 = (measure(each, study, study_id) for each in places)
        found.append(
            {
                name: on_disk[name] + Counter({"S3 requests": on_s3[name]["S3 requests"]})
                for name in on_disk
            }
        )
    print(f"{'':30}{SIZES[0]:>8,}{SIZES[1]:>8,}   ratio")
    for name in found[0]:
        for kind in ("file operations", "S3 requests", "names listed"):
            small, large = (each[name][kind] for each in found)
            print(f"{name:13}{kind:17}{small:8,}{large:8,}{large / small:8.2f}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
