"""Run as the small process that a `Watchdog` starts, and stop the parent if it passes a limit.

A thread could not do this, because no thread runs while a hung extension holds the GIL. This
module is imported once for each trial, so it keeps to the standard library.
"""

import os
import pickle
import re
import signal
import struct
import sys
import threading
import time
from dataclasses import dataclass

from raven_platform.watchdog.stopwatch import TICK_SECONDS, Activity, Pulse, Stopwatch

MESSAGE = struct.Struct("qqq")  # one `Pulse`
STACK_SIGNAL = signal.SIGUSR2

_SECONDS_TO_DUMP = 1
_SECONDS_TO_RAISE = 10
_SECONDS_TO_RECORD = 120
_SECONDS_FOR_TEAMMATES = 5


@dataclass(frozen=True, kw_only=True)
class Orders:
    stopwatch: Stopwatch
    pid: int
    thread: int
    raises: bool  # whether the parent turns `STACK_SIGNAL` into an exception
    in_team: bool
    record: bytes  # a pickled function, which is loaded only if needed since it imports much


def read_all(descriptor: int) -> bytes:
    """Read a file without moving the offset, which both processes share."""
    return os.pread(descriptor, os.fstat(descriptor).st_size, 0)


def _watch(orders: Orders) -> str | None:
    """Return the error once the parent passes a limit, or None if it ends first."""
    os.set_blocking(sys.stdin.fileno(), False)
    then = time.monotonic()
    while os.getppid() == orders.pid:
        time.sleep(TICK_SECONDS)
        try:
            messages = os.read(sys.stdin.fileno(), MESSAGE.size * 4096)
        except BlockingIOError:
            messages = b""
        news = [Pulse(n, warm, Activity(it)) for n, warm, it in MESSAGE.iter_unpack(messages)]
        now = time.monotonic()
        if error := orders.stopwatch.tick(now - then, news):
            return error
        then = now
    return None


def _stop(orders: Orders, error: str, exchange: int) -> None:
    os.write(exchange, f"{error}\n".encode())
    _signal(orders, STACK_SIGNAL)
    # A parent that can raise an exception ends this process while it sleeps here.
    time.sleep(_SECONDS_TO_RAISE if orders.raises else _SECONDS_TO_DUMP)
    error += _stack(read_all(exchange).decode(errors="replace"), orders.thread)
    # The workspace may be what hangs, and the parent must end all the same.
    recording = threading.Thread(target=lambda: pickle.loads(orders.record)(error), daemon=True)
    recording.start()
    recording.join(_SECONDS_TO_RECORD)
    if orders.in_team:
        # One death ends the whole team, and this worker may only be waiting for the one that hangs.
        time.sleep(_SECONDS_FOR_TEAMMATES)
    try:
        os.write(sys.stderr.fileno(), f"{error}\n".encode())  # the last words of the parent
    finally:
        _signal(orders, signal.SIGKILL)


def _signal(orders: Orders, number: int) -> None:
    if os.getppid() == orders.pid:  # otherwise the id may be another process's by now
        os.kill(orders.pid, number)


def _stack(dump: str, thread: int) -> str:
    """Pick one thread out of faulthandler's dump, and put it in the order of a traceback."""
    found = re.search(rf"hread 0x0*{thread:x} .*\n((?:  .*\n)+)", dump)
    if not found:
        return ""
    return "\n".join(["\n\nStack (most recent call last):", *reversed(found[1].splitlines())])


def main() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the parent to handle
    orders_file, exchange = map(int, sys.argv[1:])
    orders: Orders = pickle.loads(read_all(orders_file))
    if error := _watch(orders):
        _stop(orders, error, exchange)


if __name__ == "__main__":
    main()
