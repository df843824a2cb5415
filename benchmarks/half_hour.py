"""Make the most of one GPU for half an hour, without Ray: check, time, tune, and train Table I.

python benchmarks/half_hour.py --out FOLDER [--slice MINUTES] [--rehearse]

Repeat the command until it says that all is done. docs/performance.md tells what it leaves.
"""

import argparse
import signal
import sys
import time
from pathlib import Path

import torch

from one_gpu import checks, timings, training
from one_gpu.archives import pack
from one_gpu.session import REHEARSAL, Session, SliceEnded
from raven_platform.runs.provenance import code_version


def _end_slice(*_: object) -> None:
    raise SliceEnded


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, required=True, help="for the figures and archives")
    parser.add_argument("--work", type=Path, default="half-hour", help="kept between slices")
    parser.add_argument("--slice", type=float, default=9, help="minutes that this call may take")
    parser.add_argument(
        "--arm", type=float, default=4, help="minutes for ACT1, which set the steps"
    )
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at tiny size")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    parser.add_argument("--retry", action="store_true", help="do again what has failed")
    options = parser.parse_args()
    if not (options.rehearse or torch.cuda.is_available()):
        parser.error("torch sees no GPU; --rehearse runs on the CPU")
    code_version()  # which fails now, and not at the first run, if the package is not installed
    signal.signal(signal.SIGTERM, _end_slice)
    torch.set_num_threads(1)
    session = Session(
        folder=options.work.absolute(),
        device=torch.device("cpu" if options.rehearse else "cuda"),
        assignments=[*(REHEARSAL if options.rehearse else []), *options.set],
        deadline=time.monotonic() + 60 * options.slice,
    )
    if options.retry:
        session.forget_faults()
    try:
        checks.check_all(session)
        timings.time_all(session)
        recipe = training.pick_recipe(session, options.arm)
        training.train_arms(session, recipe)
        print("All is done.")
    except SliceEnded:
        print("This slice is over. Repeat the command to go on.")
    finally:
        pack(session, options.out)
    for fault in session.faults():
        print(fault, file=sys.stderr)
    return bool(session.faults())


if __name__ == "__main__":
    sys.exit(main())
