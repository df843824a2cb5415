"""Run the driver in a process of its own, on this machine or on a cluster's head.

The caller may have imported Ray with other settings, and must keep its environment and signal
handlers. The driver writes each event to its output as a line of JSON, and the caller reads them.
"""

import os
import signal
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from raven_platform.datasets.remote import publish
from raven_platform.driver.plain import from_json, to_json
from raven_platform.driver.plan import Plan, prepare_plan
from raven_platform.driver.run import Finished, run_plan
from raven_platform.environment import bypass_proxies, python_path
from raven_platform.errors import InputError, WorkError, translated_errors, unshortened
from raven_platform.events import Event, Notice, OnEvent, Preparing, TrialChanged
from raven_platform.execution.resources import Placement
from raven_platform.study.study import Study
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training.spec import content_name

# On a head, the launch comes as a file in this package, since it may hold a plug-in's files.
LAUNCH_PACKAGE, LAUNCH_FILE = "raven_launch", "launch.json"
MODULE = "raven_platform.driver.process"

_MARK = "raven-platform event "
_N_LINES_KEPT = 40
_SECONDS_BETWEEN_UPDATES = 5  # on a head, since a client fetches the job's whole log each time


@dataclass(frozen=True)
class Launch:
    """Holds all that a driver is given. Without a plan, it prepares the data itself."""

    study: Study
    placement: Placement
    workspace: str
    plan: Plan | None = None

    @property
    def key(self) -> str:
        """A name that is the same for a repeated command, however many nodes are up by then."""
        data = self.plan and [each.name for each in self.plan.datasets]
        return content_name(repr((self.study, self.workspace, data)))

    def packed(self) -> str:
        """Return one line of JSON. It is read once, by the same code, and never stored."""
        return to_json(self)

    @staticmethod
    def unpacked(text: str) -> Any:
        return from_json(text)


class _Failed(NamedTuple):
    is_input: bool
    message: str


_KINDS = {kind.__name__: kind for kind in (Notice, Preparing, TrialChanged, Finished, _Failed)}
_ADAPTERS = {name: TypeAdapter[Any](kind) for name, kind in _KINDS.items()}


def run_in_child(launch: Launch, on_event: OnEvent) -> Finished:
    """Run the driver in a child process, which stops when its input closes, and so with us."""
    with subprocess.Popen(
        [sys.executable, "-P", "-u", "-m", MODULE],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        env=os.environ | python_path() | {"PYTHONIOENCODING": "utf-8"},
        encoding="utf-8",
        errors="replace",
    ) as child:
        assert child.stdin
        try:
            with suppress(BrokenPipeError):  # its output says why it has ended
                child.stdin.write(f"{launch.packed()}\n")
                child.stdin.flush()
            return read_events(child.stdout or (), on_event)
        finally:
            try:
                child.communicate()
            finally:  # a second Ctrl-C does not wait for Ray to shut down
                child.kill()


def read_events(lines: Iterable[str], on_event: OnEvent) -> Finished:
    """Pass on the events in a driver's output until that ends, and raise the driver's error."""
    ending: Finished | _Failed | None = None
    others: deque[str] = deque(maxlen=_N_LINES_KEPT)
    has_started = False  # on a head, Ray's own lines come first
    for line in lines:
        text, _, rest = line.rstrip("\n").partition(_MARK)
        kind, _, content = rest.partition(" ")
        try:
            event = _ADAPTERS[kind].validate_json(content)
        except (KeyError, ValueError):  # other output, or an event that it has cut in two
            text, event = line.rstrip("\n"), None
        if text or not event:
            others.append(text)
            if has_started and not ending:
                on_event(Notice(text))
        if isinstance(event, Finished | _Failed):
            ending = event
        elif event:
            has_started = True
            on_event(event)
    if isinstance(ending, _Failed):
        raise unshortened(InputError if ending.is_input else WorkError, ending.message)
    if ending is None:
        lost = "the study's driver was lost. Repeat the command to go on."
        raise WorkError("\n".join([lost, *(["Its last output:", *others] if others else [])]))
    return ending


def _write(event: Any) -> None:
    content = _ADAPTERS[type(event).__name__].dump_json(event).decode()
    sys.stdout.buffer.write(f"{_MARK}{type(event).__name__} {content}\n".encode())
    sys.stdout.flush()


def _drive(launch: Launch) -> None:
    written = 0.0

    def on_event(event: Event) -> None:
        nonlocal written
        is_update = isinstance(event, Preparing) and event.done < event.total
        is_update |= isinstance(event, TrialChanged) and event.trial.state == "running"
        if is_update and launch.placement.on_cluster:
            if time.monotonic() - written < _SECONDS_BETWEEN_UPDATES:
                return
            written = time.monotonic()
        _write(event)

    workspace = Workspace.create(launch.workspace)
    plan = launch.plan or prepare_plan(launch.study, on_event)
    for dataset in [] if launch.plan else plan.datasets:
        publish(dataset, workspace)
    _write(run_plan(plan, workspace, launch.placement, on_event))


def _stop_with_caller() -> None:
    """Leave Ctrl-C to the caller, and stop in good order once it closes our input."""

    def wait() -> None:
        while os.read(sys.stdin.fileno(), 1):
            pass
        os.kill(os.getpid(), signal.SIGTERM)

    def stop(*_: object) -> None:
        signal.signal(signal.SIGTERM, lambda *_: None)  # a second must not cut the clean-up short
        raise KeyboardInterrupt

    signal.signal(signal.SIGINT, lambda *_: None)
    signal.signal(signal.SIGTERM, stop)
    threading.Thread(target=wait, name="caller", daemon=True).start()


def main() -> None:
    bypass_proxies()
    if LAUNCH_PACKAGE in sys.argv:
        packed = (files(LAUNCH_PACKAGE) / LAUNCH_FILE).read_text()
    else:
        packed = sys.stdin.readline()
        _stop_with_caller()
    _write(Notice(""))
    try:
        with suppress(KeyboardInterrupt), translated_errors():
            _drive(Launch.unpacked(packed))
    except (InputError, WorkError) as error:
        _write(_Failed(isinstance(error, InputError), str(error)))
        raise


if __name__ == "__main__":
    main()
