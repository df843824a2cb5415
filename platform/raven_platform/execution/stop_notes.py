"""Carry the reason why a watchdog killed a worker to the driver, which sees only the death.

The notes go through the workspace, since that is what all the nodes of a cluster share.
"""

from contextlib import suppress
from dataclasses import dataclass

from raven_reports.store import Folder


@dataclass(frozen=True)
class StopNotes:
    folder: Folder
    attempt: str  # another study may be training the same run

    def write(self, rank: int, error: str) -> None:
        self.folder.write(self._name(rank), error.encode())

    def collect(self, n_workers: int) -> str | None:
        """Remove the notes, and return their error with each worker's stack, if there are any."""
        errors = {}
        with suppress(OSError):  # the trial's own error tells of a workspace that cannot be used
            for rank in range(n_workers):
                if note := self.folder.read(self._name(rank)):
                    errors[rank] = note.decode()
                    self.folder.delete(self._name(rank))
        if not errors or n_workers == 1:
            return errors.get(0)
        parts = {rank: error.partition("\n\n") for rank, error in errors.items()}
        stacks = (f"Worker {rank}: {stack}" for rank, (_, _, stack) in parts.items() if stack)
        return "\n\n".join([parts[min(parts)][0], *stacks])

    def _name(self, rank: int) -> str:
        return f"stopped-{self.attempt}-{rank}.txt"
