"""Make the most of one GPU for a short time, without Ray: check, time, train, and pack.

python benchmarks/half_hour.py check
python benchmarks/half_hour.py time
python benchmarks/half_hour.py train PROFILE:ABLATION ... [--jobs N] [--no-test]
python benchmarks/half_hour.py pack --out FOLDER

A command that is repeated does only what is missing or has failed. See docs/performance.md.
"""

import argparse
import sys
from pathlib import Path

import torch

from one_gpu import checks, timings, training
from one_gpu.archives import pack
from one_gpu.session import REHEARSAL, Session
from raven_platform.runs.provenance import code_version


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("step", choices=("check", "time", "train", "pack"))
    parser.add_argument("names", nargs="*", help="solvers to check, or ablations to train")
    parser.add_argument("--work", type=Path, default="half-hour", help="kept between commands")
    parser.add_argument("--out", type=Path, default="found", help="for the figures and archives")
    parser.add_argument("--jobs", type=int, default=8, help="processes that share the card")
    parser.add_argument("--no-test", action="store_true", help="leave the test split unscored")
    parser.add_argument("--answers", action="store_true", help="one seed's, on validation")
    parser.add_argument("--rehearse", action="store_true", help="on the CPU, at tiny size")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if not (options.rehearse or options.step == "pack" or torch.cuda.is_available()):
        parser.error("torch sees no GPU; --rehearse runs on the CPU")
    code_version()  # which fails now, and not at the first run, if the package is not installed
    torch.set_num_threads(1)
    session = Session(
        folder=options.work.absolute(),
        device=torch.device("cpu" if options.rehearse else "cuda"),
        assignments=[*(REHEARSAL if options.rehearse else []), *options.set],
        n_jobs=options.jobs,
    )
    match options.step:
        case "check":
            checks.check_all(session, options.names)
        case "time":
            timings.time_all(session)
        case "train":
            test, answers = not options.no_test, options.answers
            training.train_all(session, options.names, options.set, test=test, answers=answers)
        case "pack":
            pack(session, options.out)
    if session.faults:
        print(f"These have failed: {'; '.join(session.faults)}", file=sys.stderr)
    return bool(session.faults)


if __name__ == "__main__":
    sys.exit(main())
