"""Watch a block of training or scoring from a helper process."""

import faulthandler
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Self

from raven_platform.environment import python_path
from raven_platform.errors import WorkError
from raven_platform.watchdog import watcher
from raven_platform.watchdog.limits import Limits
from raven_platform.watchdog.stopwatch import TICK_SECONDS, Activity, Pulse, Stopwatch
from raven_reports.store import Folder
from raven_solvers.training.checkpoints import TeamStore
from raven_solvers.training.heartbeat import n_beats

# The other workers of a team wait in `TeamStore` while their leader reads a checkpoint.
_STORAGE_MODULES = {Folder.__module__, TeamStore.__module__}
_N_WARM_UP_BATCHES = 2  # optimisers and DDP set themselves up over the first two steps


def _record_nothing(error: str) -> None:
    pass


class Watchdog(ExitStack):
    """Stops a block that finishes no batch for too long, or outlasts `trial_hours`.

    In the main thread, the block is interrupted by a `WorkError`. In another thread, or if the
    code cannot be interrupted, the whole process is killed. Before that, a helper process prints
    the error with the block's stack, and passes it to `record`, which must be picklable.

    `spent_seconds` is the part of `trial_hours` that earlier attempts used. Blocks do not nest.
    """

    def __init__(
        self,
        limits: Limits,
        record: Callable[[str], object] = _record_nothing,
        *,
        spent_seconds: float = 0,
        compiles: bool = False,
        in_team: bool = False,
    ) -> None:
        super().__init__()
        self._limits, self._record = limits, record
        self._spent_seconds, self._compiles, self._in_team = spent_seconds, compiles, in_team
        self._is_paused = False

    def __enter__(self) -> Self:
        self._thread = threading.get_ident()
        self._warm_at = n_beats() + _N_WARM_UP_BATCHES
        try:
            exchange = self.enter_context(tempfile.TemporaryFile()).fileno()
            raises = threading.current_thread() is threading.main_thread()
            self._answer_signal(exchange, raises=raises)
            self._start_watcher(exchange, raises=raises)
            self._start_sending()
        except BaseException:
            self.close()
            raise
        return self

    def expect_new_pace(self) -> None:
        """Give the next batches as long as the first ones, because a new stage begins."""
        self._warm_at = n_beats() + _N_WARM_UP_BATCHES
        self._send(Activity.COMPUTING)

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave out the time that the block spends waiting for another process."""
        self._is_paused = True
        try:
            yield
        finally:
            self._is_paused = False

    def _answer_signal(self, exchange: int, *, raises: bool) -> None:
        def interrupt(*_: object) -> None:
            raise WorkError(watcher.read_all(exchange).decode().partition("\n")[0])

        if raises:
            before = signal.signal(watcher.STACK_SIGNAL, interrupt)
            self.callback(signal.signal, watcher.STACK_SIGNAL, before or signal.SIG_DFL)
        # Unlike a handler in Python, this one needs no GIL.
        faulthandler.register(watcher.STACK_SIGNAL, exchange, all_threads=True, chain=raises)
        self.callback(faulthandler.unregister, watcher.STACK_SIGNAL)

    def _start_watcher(self, exchange: int, *, raises: bool) -> None:
        start = Pulse(n_beats(), self._warm_at, Activity.COMPUTING)
        orders = watcher.Orders(
            stopwatch=Stopwatch(
                self._limits, start, spent_seconds=self._spent_seconds, compiles=self._compiles
            ),
            pid=os.getpid(),
            thread=self._thread,
            raises=raises,
            in_team=self._in_team,
            record=pickle.dumps(self._record),
        )
        with tempfile.TemporaryFile() as file:
            pickle.dump(orders, file)
            file.flush()
            descriptors = file.fileno(), exchange
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", watcher.__name__, *map(str, descriptors)],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=descriptors,
                # Ray adds to the path of a worker that is already running.
                env=os.environ | python_path(),
            )
        self.enter_context(process)
        self.callback(process.kill)
        assert process.stdin
        self._pipe = process.stdin.fileno()
        os.set_blocking(self._pipe, False)

    def _start_sending(self) -> None:
        ended = threading.Event()

        def keep_sending() -> None:
            while not ended.wait(TICK_SECONDS / 4):
                self._send(self._activity())

        sender = threading.Thread(target=keep_sending, name="watchdog", daemon=True)
        sender.start()
        self.callback(sender.join)
        self.callback(ended.set)

    def _activity(self) -> Activity:
        """Read it off the stack, so that the training loop need not know that it is watched."""
        if self._is_paused:
            return Activity.PAUSED
        frame = sys._current_frames().get(self._thread)
        while frame and frame.f_globals.get("__name__") not in _STORAGE_MODULES:
            frame = frame.f_back
        return Activity.STORAGE if frame else Activity.COMPUTING

    def _send(self, activity: Activity) -> None:
        with suppress(BlockingIOError, BrokenPipeError):  # the work goes on without its watcher
            os.write(self._pipe, watcher.MESSAGE.pack(n_beats(), self._warm_at, activity))
