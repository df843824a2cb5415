"""Spread chunks of problems over the cores."""

import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing.connection import Connection
from typing import Any, TypeVar

CHUNK = 250  # problems. A fingerprint is built from chunks, so this never changes.
_MOST_WORKERS = 16  # each takes up to 200 MB, and the disk is the limit by then
_FEW_TASKS = 4  # not worth starting processes for

Result = TypeVar("Result")
# Wraps a loop, given a description and its length, to show progress.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def chunks(count: int) -> list[range]:
    return [range(count)[start : start + CHUNK] for start in range(0, count, CHUNK)]


def n_workers() -> int:
    import joblib  # which a worker need not spend its time on

    return min(int(joblib.cpu_count()), _MOST_WORKERS)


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
        context = multiprocessing.get_context("spawn")
        theirs, ours = context.Pipe(duplex=False)
        # `ours` closes first, so that an interruption waits for no chunk.
        with ProcessPoolExecutor(self.count, context, _end_with, (theirs,)) as pool, theirs, ours:
            try:
                with _ctrl_c_held_back():
                    futures = [pool.submit(work, *task) for task in tasks]
                results = (future.result() for future in futures)
                yield from self.track(results, description, len(tasks))
            except BrokenProcessPool as error:
                raise ChildProcessError(
                    "a worker was killed, perhaps for lack of memory; repeat the command to go on"
                ) from error


ONE_WORKER = Workers()


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Processes started meanwhile never see it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with(pipe: Connection) -> None:
    """Its other end closes when the parent is done, is interrupted or is killed."""

    def watch() -> None:
        pipe.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
