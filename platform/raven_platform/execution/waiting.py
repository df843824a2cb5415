"""Tell why a cluster's workers do not come, and give up on them after a time.

The driver does this on the head, so that a study also ends when nobody is attached.
"""

import re
import time
from typing import Any

import ray

from raven_platform.errors import WorkError, shortened
from raven_platform.events import Notice, OnEvent
from raven_platform.execution.ray_internals import autoscaler_report, set_up_output
from raven_platform.execution.resources import Placement

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_REMINDERS = 5, 300
_WAITING = "Waiting for workers to join; on a cloud that can take ten minutes."
# Among a set-up's output stand colours, the autoscaler's own records, and its tracebacks.
_RAYS_OWN = re.compile(
    r"\x1b\[[0-9;]*m|^Shared connection to .*"
    r"|^\d{4}-\d\d-\d\d [\d:,]+\t(?:.*Traceback .*\n(?: .*\n)+)?.*",
    re.MULTILINE,
)
_N_LINES = 8


class WorkerWatch:
    """Looks at the cluster each time it is called, but no more often than every few seconds."""

    def __init__(self, placement: Placement, minutes: float, on_event: OnEvent) -> None:
        self._placement, self._minutes, self._on_event = placement, minutes, on_event
        self._waiting_since: float | None = None
        self._next_look = self._next_reminder = 0.0
        self._causes: dict[str, str] = {}  # the autoscaler forgets them, as it tries again

    def __call__(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        for kind, cause in (
            _refusals(autoscaler_report()) | _failed_set_up(set_up_output())
        ).items():
            if kind not in self._causes:
                self._on_event(Notice(cause))
            self._causes[kind] = cause
        if self._has_workers():
            self._waiting_since = None
            return
        self._waiting_since = self._waiting_since or now
        if now - self._waiting_since > 60 * self._minutes:
            lines = [
                f"no worker with {self._placement.reservation} has come within "
                f"resources.wait_minutes={self._minutes:g}.",
                *(self._causes.values() or ["The autoscaler names no cause."]),
                "Nothing is lost. Repeat the command once workers can start.",
            ]
            raise WorkError("\n".join(lines))
        if now >= self._next_reminder:
            self._next_reminder = now + _SECONDS_BETWEEN_REMINDERS
            self._on_event(Notice(_WAITING))

    def _has_workers(self) -> bool:
        offered, placement = ray.cluster_resources(), self._placement
        needed = placement.resources.items()
        return all(offered.get(name, 0) >= each * placement.workers for name, each in needed)


def _failed_set_up(output: str) -> dict[str, str]:
    """Tell of the last worker's set-up if it has failed. Ray's report leaves that out."""
    before, _, after = output.rpartition("update-failed")
    if not before or "up-to-date" in after:
        return {}
    printed = [line.strip() for line in _RAYS_OWN.sub("", before).splitlines() if line.strip()]
    lines = [
        "A worker failed in its set-up; mend that, and run `ray up` again. "
        "`ray monitor CLUSTER_FILE` shows all that it printed, which ends:",
        *(f"  {shortened(line, 300)}" for line in printed[-_N_LINES:]),
    ]
    return {"set-up": "\n".join(lines)}


def _refusals(report: dict[str, Any]) -> dict[str, str]:
    """Return why the cloud has refused workers, by a name that stays the same over retries."""
    causes = {}
    kinds = (report.get("node_availability_summary") or {}).get("node_availabilities", {})
    for kind, record in kinds.items():
        if refusal := record.get("unavailable_node_information"):
            code, text = refusal["category"], shortened(refusal["description"], 600)
            causes[f"{kind} {code}"] = f"Workers of type {kind} were refused ({code}): {text}"
    return causes
