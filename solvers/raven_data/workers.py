"""Spread chunks of problems over the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, TypeVar

CHUNK = 250  # problems. A fingerprint is built from chunks, so this never changes.
_FEW_TASKS = 4  # not worth starting processes for

Result = TypeVar("Result")
# Wraps a loop, given a description and its length, to show progress.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def chunks(count: int) -> list[range]:
    return [range(count)[start : start + CHUNK] for start in range(0, count, CHUNK)]


@dataclass(frozen=True)
class Workers:
    count: int = 1
    track: Track = lambda results, description, total: results

    def map(
        self, work: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], description: str
    ) -> Iterator[Result]:
        """`work(*task)` for each task, in order."""
        if self.count == 1 or len(tasks) <= _FEW_TASKS:
            yield from self.track((work(*task) for task in tasks), description, len(tasks))
            return
        # A fork would inherit the threads and locks of torch and of the progress bar.
        pool = ProcessPoolExecutor(self.count, multiprocessing.get_context("spawn"), _obey_parent)
        try:
            results = pool.map(work, *zip(*tasks, strict=True))
            yield from self.track(results, description, len(tasks))
        finally:
            pool.shutdown(cancel_futures=True)


ONE_WORKER = Workers()


def _obey_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parent = multiprocessing.parent_process()
    assert parent

    def end_with_it() -> None:
        wait([parent.sentinel])
        os._exit(1)

    threading.Thread(target=end_with_it, daemon=True).start()
