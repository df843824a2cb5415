"""Make on-demand scenes ahead of training, on whatever cores are idle."""

import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from filelock import FileLock

from raven_data.cache.location import prepared_folder
from raven_data.cache.on_demand import OnDemandScenes
from raven_data.cache.workers import Workers, n_workers
from raven_data.families.sources import GeneratedSource

_TASK = 5000  # scenes


@contextmanager
def making_ahead(sources: Sequence[GeneratedSource]) -> Iterator[None]:
    """Make the sources' scenes in a background process for the duration of the block.

    The process exits when its standard input closes, so it also ends if this one is killed.
    """
    if not sources:
        yield
        return
    command = [sys.executable, "-P", "-m", __name__]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0) as maker:
        assert maker.stdin
        pickle.dump(sources, maker.stdin)
        maker.stdin.flush()
        yield


def _make(source: GeneratedSource) -> None:
    OnDemandScenes(source)[np.arange(len(source))]


def _end_with_input() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _main() -> None:
    os.nice(19)
    sources: list[GeneratedSource] = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_input, daemon=True).start()
    tasks = [
        (source.cut(range(start, start + _TASK)),)
        for source in sources
        for start in range(0, len(source), _TASK)
    ]
    with FileLock(prepared_folder() / "ahead.lock"):  # the trials of a node take turns
        list(Workers(n_workers()).map(_make, tasks, "Making scenes"))


if __name__ == "__main__":
    _main()
