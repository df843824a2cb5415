"""Let only one driver at a time run a study."""

import json
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from typing import NoReturn

from filelock import FileLock, Timeout

from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace

LEASE_SECONDS = 120
_SECONDS_BETWEEN_RENEWALS = 20
_SECONDS_TO_SETTLE = 1  # of two drivers that start together, the later writer wins


@contextmanager
def sole_driver(workspace: Workspace, study_id: str) -> Iterator[None]:
    """Hold the study's lock within the block, or raise InputError if another driver has it."""
    lock = FileLock(workspace.local / ".locks" / f"{study_id}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        _refuse(workspace, study_id, "follow it with `platform status`")
    try:
        with nullcontext() if workspace.folder.is_local else _lease(workspace, study_id):
            yield
    finally:
        lock.release()


@contextmanager
def _lease(workspace: Workspace, study_id: str) -> Iterator[None]:
    """Keep other machines off by a note that expires, since an object store has no locks."""
    folder, name = workspace.folder / ".locks", f"{study_id}.json"
    me = [socket.gethostname(), str(workspace.local)]  # among whom the file lock decides

    def renew() -> None:
        folder.write(name, json.dumps({"holder": me, "time": time.time()}).encode())

    def check() -> None:
        if content := folder.read(name):
            lease = json.loads(content)
            if lease["holder"] != me and time.time() - lease["time"] < LEASE_SECONDS:
                mend = f"if its driver on {lease['holder'][0]} has died, wait {LEASE_SECONDS} s"
                _refuse(workspace, study_id, mend)

    check()
    renew()
    time.sleep(_SECONDS_TO_SETTLE)
    check()
    ended = threading.Event()

    def keep() -> None:
        while not ended.wait(_SECONDS_BETWEEN_RENEWALS):
            with suppress(OSError):
                renew()

    keeper = threading.Thread(target=keep, name="lease", daemon=True)
    keeper.start()
    try:
        yield
    finally:
        ended.set()
        keeper.join()
        with suppress(OSError):
            folder.delete(name)


def _refuse(workspace: Workspace, study_id: str, mend: str) -> NoReturn:
    raise InputError(f"study {study_id} is already running in {workspace.folder}; {mend}")
