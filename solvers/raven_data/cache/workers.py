"""Spread chunks of problems over the cores."""

import os
import signal
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from dataclasses import dataclass
from multiprocessing import Pipe, resource_tracker
from multiprocessing.connection import Connection
from typing import Any, TypeVar

CHUNK = 250  # problems. A fingerprint is built from chunks, so this never changes.
_MOST_WORKERS = 16  # each takes up to 200 MB, and the disk is the limit by then
_FEW_TASKS = 4  # not worth starting processes for

Result = TypeVar("Result")
# Wraps a loop, given a description and its length, to show progress.
Track = Callable[[Iterable[Any], str, int], Iterable[Any]]


def chunks(count: int) -> list[range]:
    """Split `range(count)` into consecutive ranges of at most `CHUNK` problems."""
    return [range(count)[start : start + CHUNK] for start in range(0, count, CHUNK)]


def n_workers() -> int:
    """Return the number of cores that this process may use, up to a limit."""
    import joblib  # imported late, so that commands which need no workers start quickly

    return min(int(joblib.cpu_count()), _MOST_WORKERS)


@dataclass(frozen=True)
class Workers:
    """Runs tasks in `count` processes, and reports their progress to `track`.

    The processes never import the main module, so a script needs no `__main__` guard.
    """

    count: int = 1
    track: Track = lambda results, description, total: results

    def map(
        self, work: Callable[..., Result], tasks: Sequence[tuple[Any, ...]], description: str
    ) -> Iterator[Result]:
        """Yield `work(*task)` for each task, in order."""
        if self.count == 1 or len(tasks) <= _FEW_TASKS:
            yield from self.track((work(*task) for task in tasks), description, len(tasks))
            return
        theirs, ours = Pipe(duplex=False)
        # `ours` closes first, so that an interruption waits for no chunk.
        with theirs, _pool(self.count, theirs) as pool, ours:
            try:
                with _ctrl_c_held_back():
                    futures = [pool.submit(work, *task) for task in tasks]
                results = (future.result() for future in futures)
                yield from self.track(results, description, len(tasks))
            except BrokenExecutor as error:
                raise ChildProcessError(
                    "a worker was killed, perhaps for lack of memory; repeat the command to go on"
                ) from error


ONE_WORKER = Workers()


def _pool(count: int, pipe: Connection) -> Executor:
    """Return a pool of new interpreters, which exit when the other end of `pipe` closes.

    The standard library's pool does not fit: `fork` would inherit the threads and locks of torch
    and of the progress bar, and `spawn` would run the user's script again in each worker.
    """
    from joblib.externals import loky  # type: ignore[import-untyped]

    # loky would start this along with the first worker, and starting it unblocks Ctrl-C.
    resource_tracker.ensure_running()
    return loky.ProcessPoolExecutor(
        count,
        initializer=_end_with,
        initargs=(pipe,),
        # No file in the current folder may hide a library, and each worker has one core.
        env={"PYTHONSAFEPATH": "1", "OPENBLAS_NUM_THREADS": "1"},
    )


@contextmanager
def _ctrl_c_held_back() -> Iterator[None]:
    """Delay Ctrl-C until the block ends. Processes started in the block never receive it."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _end_with(pipe: Connection) -> None:
    """Exit this worker when the pipe closes: when the parent is done, interrupted or killed."""

    def watch() -> None:
        pipe.poll(None)
        os._exit(0)

    threading.Thread(target=watch, daemon=True).start()
