"""Keep commands that work in one workspace out of each other's way.

One driver at a time runs a study. Whoever trains or scores leaves a note that it is `using` that
study or run, and `merge`, `remove` and `clean` leave one of what they are `claiming`. Each side
writes its note before it reads the other's, so at least one of them sees the other.

On a disk, a note counts while its file lock is held. An object store has no locks, so there a note
from another machine counts until it expires.
"""

import json
import socket
import threading
import time
import uuid
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from raven_data.cache.holds import Hold, if_unused
from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Folder

LEASE_SECONDS = 120
_SECONDS_BETWEEN_RENEWALS = 20
_SECONDS_TO_SETTLE = 1  # of two drivers that start together, the later writer wins
_SECONDS_BETWEEN_LOOKS = 0.2
_CLAIM = "claim"


@contextmanager
def sole_driver(workspace: Workspace, study_id: str) -> Iterator[None]:
    """Hold the study's lock within the block, or raise InputError if another driver has it."""
    refusal = f"study {study_id} is already running in {workspace.folder}"
    with (
        _alone(workspace, study_id, refusal, f"follow it with `platform status {study_id}`"),
        using(workspace, study_id),
    ):
        yield


@contextmanager
def using(workspace: Workspace, identity: str) -> Iterator[None]:
    """Keep a study or run from being claimed within the block. If it is now, wait for the end."""
    with ExitStack() as stack:
        with suppress(OSError):  # the work itself tells better what is wrong with the storage
            stack.enter_context(_note(workspace, f"use-{identity}-{uuid.uuid4().hex}"))
            while identity in _live_note(workspace, _CLAIM).get("ids", ()):
                time.sleep(_SECONDS_BETWEEN_LOOKS)
        yield


def ids_in_use(workspace: Workspace) -> set[str]:
    """Return the studies that are running, and the runs that are being trained or scored."""
    return {name.split("-")[1] for name in _uses(workspace) if _live_note(workspace, name)}


@contextmanager
def sole_keeper(workspace: Workspace) -> Iterator[None]:
    """Let one `merge`, `remove` or `clean` at a time change the workspace."""
    refusal = f"another merge, remove or clean is at work in {workspace.folder}"
    with _alone(workspace, "keeper", refusal, "repeat this when it has ended"):
        for name in _uses(workspace):
            if not _live_note(workspace, name):
                _forget(workspace, name)
        yield


@contextmanager
def claiming(workspace: Workspace, ids: Collection[str]) -> Iterator[set[str]]:
    """Let nobody start on these studies and runs within the block, and yield all that are in use.

    Only the `sole_keeper` may call this.
    """
    with _note(workspace, _CLAIM, ids=sorted(ids)):
        yield ids_in_use(workspace)


def refuse_if_in_use(workspace: Workspace, in_use: set[str], ids: Collection[str]) -> None:
    if busy := sorted(in_use.intersection(ids)):
        studies = [f"study {row.study} ({row.study_id})" for row in workspace.results.studies(busy)]
        which = studies[0] if studies else f"run or study {busy[0]}"
        raise InputError(
            f"{which} is running, and this would change what it works with; stop it or let it end, "
            "and repeat this. Nothing was changed"
        )


@contextmanager
def _alone(workspace: Workspace, name: str, refusal: str, mend: str) -> Iterator[None]:
    def check() -> None:
        lease = _read(workspace, name)
        if lease and lease["holder"] != _me(workspace) and _is_fresh(lease):
            host = lease["holder"][0]
            raise InputError(f"{refusal}; if it has died on {host}, wait {LEASE_SECONDS} s")

    with ExitStack() as stack:
        try:
            stack.enter_context(FileLock(_lock_path(workspace, name), blocking=False))
        except Timeout:
            raise InputError(f"{refusal}; {mend}") from None
        if not workspace.folder.is_local:
            check()
            _write(workspace, name)
            time.sleep(_SECONDS_TO_SETTLE)
            check()
            stack.callback(_withdraw, workspace, name)
            stack.enter_context(_renewing(workspace, name))
        yield


@contextmanager
def _note(workspace: Workspace, name: str, **content: object) -> Iterator[None]:
    path = _lock_path(workspace, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    hold = Hold(path, create=True)
    try:
        _write(workspace, name, **content)
        with ExitStack() as stack:
            if not workspace.folder.is_local:
                stack.enter_context(_renewing(workspace, name, **content))
            yield
    finally:
        _forget(workspace, name)
        del hold


@contextmanager
def _renewing(workspace: Workspace, name: str, **content: object) -> Iterator[None]:
    ended = threading.Event()

    def renew() -> None:
        while not ended.wait(_SECONDS_BETWEEN_RENEWALS):
            with suppress(OSError):
                _write(workspace, name, **content)

    thread = threading.Thread(target=renew, name="lease", daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _live_note(workspace: Workspace, name: str) -> dict[str, Any]:
    """Return what a note says, or nothing if it is absent or its writer has died."""
    note = _read(workspace, name)
    if not note:
        return {}
    if not workspace.folder.is_local and note["holder"] != _me(workspace):
        return note if _is_fresh(note) else {}
    path = _lock_path(workspace, name)
    with if_unused(path) as is_unused:
        return {} if is_unused or not path.exists() else note


def _uses(workspace: Workspace) -> list[str]:
    names = _notes(workspace).names()
    return [x.removesuffix(".json") for x in names if x.startswith("use-") and x.endswith(".json")]


def _is_fresh(note: dict[str, Any]) -> bool:
    return bool(time.time() - note["time"] < LEASE_SECONDS)


def _me(workspace: Workspace) -> list[str]:
    """Name the processes among which file locks decide."""
    return [socket.gethostname(), str(workspace.local)]


def _notes(workspace: Workspace) -> Folder:
    return workspace.folder / ".locks"


def _lock_path(workspace: Workspace, name: str) -> Path:
    return workspace.local / ".locks" / f"{name}.lock"


def _read(workspace: Workspace, name: str) -> Any:
    for _ in range(2):  # an object that is replaced while it is read comes cut short
        with suppress(ValueError):
            return json.loads(_notes(workspace).read(f"{name}.json") or "{}")
    return {}


def _write(workspace: Workspace, name: str, **content: object) -> None:
    note = {"holder": _me(workspace), "time": time.time(), **content}
    _notes(workspace).write(f"{name}.json", json.dumps(note).encode())


def _withdraw(workspace: Workspace, name: str) -> None:
    with suppress(OSError):
        _notes(workspace).delete(f"{name}.json")


def _forget(workspace: Workspace, name: str) -> None:
    with suppress(OSError):
        _lock_path(workspace, name).unlink()
    _withdraw(workspace, name)
