"""Keep MLflow up to date from a process of its own, off the path of the trials.

The process is told which studies have changed, so it reads nothing while none does.
"""

import os
import pickle
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from typing import Self

from raven_platform.environment import configure_environment, python_path
from raven_platform.errors import WorkError
from raven_platform.events import Event, Notice, OnEvent, TrialChanged
from raven_platform.tracking.server import explained
from raven_platform.workspace.workspace import Workspace

REMOVED = "removed"  # in the place of an id, it asks for what was removed to be dropped
_SECONDS_BETWEEN_PASSES = 15


class MirrorProcess:
    """Mirrors studies and runs while its block lasts, and once more at the end.

    Trouble with MLflow must not touch the work, so it only becomes a notice.
    """

    def __init__(self, workspace: Workspace, on_event: OnEvent) -> None:
        self._workspace, self._on_event = workspace, on_event

    def __enter__(self) -> Self:
        self._output = tempfile.TemporaryFile()
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=self._output,
            env=os.environ | python_path(),
            start_new_session=True,  # Ctrl-C is for the caller
        )
        self._send(pickle.dumps(self._workspace.folder))
        return self

    def update(self, identity: str) -> None:
        """Have the study or single run with this id mirrored in the next pass."""
        self._send(f"{identity}\n".encode())

    def on_event(self, event: Event) -> None:
        """Pass an event on, and note the study that it concerns."""
        if isinstance(event, TrialChanged):
            self.update(event.trial.study_id)
        self._on_event(event)

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        with self._output, self._process:
            try:
                if not error or issubclass(error, WorkError):
                    self._process.communicate()
            finally:
                self._process.kill()
            self._output.seek(0)
            trouble = self._output.read().decode(errors="replace").strip().rpartition("\n")[2]
        if self._process.returncode > 0:
            trouble = trouble.removeprefix("RuntimeError: ").rstrip(".")
            text = f"MLflow is behind: {trouble}. Nothing is lost: `platform ui` catches it up."
            self._on_event(Notice(text))

    def _send(self, content: bytes) -> None:
        assert self._process.stdin
        with suppress(BrokenPipeError):
            os.write(self._process.stdin.fileno(), content)


def main() -> None:
    configure_environment()
    workspace, ended = Workspace(pickle.load(sys.stdin.buffer)), threading.Event()
    changed, seen = set[str](), set[str]()

    def listen() -> None:
        for line in sys.stdin.buffer:
            changed.add(line.decode().strip())
            seen.add(line.decode().strip())
        ended.set()

    threading.Thread(target=listen).start()
    from raven_platform.tracking.mirror import Mirror

    while not ended.is_set():
        if ids := [changed.pop() for _ in range(len(changed))]:
            try:
                Mirror(workspace).sync(ids, are_running=True)
            except Exception:  # MLflow passes on the errors of whichever store it talks to
                changed.update(ids)
        ended.wait(_SECONDS_BETWEEN_PASSES)
    try:
        Mirror(workspace).sync(seen)
    except Exception as error:
        raise RuntimeError(explained(error, workspace)) from None


if __name__ == "__main__":
    main()
