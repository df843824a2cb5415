"""Keep what a run prints or logs while it trains, in a file beside its weights."""

import logging
import sys
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any, TextIO

from raven_reports.store import Folder

MAX_BYTES = 2**20

_GAP = b"\n[The middle of this log is left out.]\n"
_SECONDS_BEFORE_STORING = 2  # so that the last lines of a worker that hangs or dies are kept too


def log_name(run_id: str, rank: int = 0) -> str:
    return f"{run_id}/output{f'-{rank}' if rank else ''}.log"


class RunLog:
    """Adds to one worker's log, which a resumed run continues."""

    def __init__(self, folder: Folder, run_id: str, rank: int) -> None:
        self._folder, self._name = folder, log_name(run_id, rank)
        self._content = bytearray(folder.read(self._name) or b"")
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None

    def add(self, text: str) -> None:
        with self._lock:
            self._content += text.encode(errors="replace")
            if len(self._content) > 2 * MAX_BYTES:
                self._shorten()
            if not self._timer:
                self._timer = threading.Timer(_SECONDS_BEFORE_STORING, self.store)
                self._timer.daemon = True
                self._timer.start()

    def store(self) -> None:
        """Write the log, if it has grown. A log that cannot be written fails no run."""
        with self._lock, suppress(OSError):
            if self._timer:
                self._timer.cancel()
                self._timer = None
                self._shorten()
                self._folder.write(self._name, bytes(self._content))

    @contextmanager
    def capturing(self) -> Iterator[None]:
        """Copy Python's output into the log within the block. It still goes where it went."""
        with ExitStack() as stack:
            stack.callback(self.store)
            for stream, redirect in ((sys.stdout, redirect_stdout), (sys.stderr, redirect_stderr)):
                copying: Any = _Copying(stream, self)
                stack.enter_context(redirect(copying))
                for handler in logging.getLogger().handlers:
                    if type(handler) is logging.StreamHandler and handler.stream is stream:
                        stack.callback(handler.setStream, handler.setStream(copying))
            yield

    def _shorten(self) -> None:
        if len(self._content) > MAX_BYTES:
            self._content[MAX_BYTES // 2 - len(_GAP) : -MAX_BYTES // 2] = _GAP


class _Copying:
    """Stands in for a stream, and adds what is written to it to a log."""

    def __init__(self, stream: TextIO, log: RunLog) -> None:
        self._stream, self._log = stream, log

    def write(self, text: str) -> int:
        self._log.add(text)
        return self._stream.write(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)
