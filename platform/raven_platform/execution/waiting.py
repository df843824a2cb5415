"""Tell why a cluster's workers do not come, and give up on them after a time.

The driver does this on the head, so that a study also ends when nobody is attached.
"""

import re
import time
from typing import Any

import ray

from raven_platform.errors import WorkError, shortened
from raven_platform.events import Notice, OnEvent
from raven_platform.execution.ray_internals import autoscaler_log, autoscaler_report
from raven_platform.execution.resources import Placement

_SECONDS_BETWEEN_LOOKS, _SECONDS_BETWEEN_REMINDERS = 5, 300
_WAITING = "Waiting for workers to join; on a cloud that can take ten minutes."
_FAILED_SET_UP = re.compile(r"and ip (\S+)\. \(launch failed\)")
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
        self._n_logged: int | None = None  # bytes of its log, which tell of earlier failures

    def __call__(self) -> None:
        if (now := time.monotonic()) < self._next_look:
            return
        self._next_look = now + _SECONDS_BETWEEN_LOOKS
        for kind, cause in (_refusals(autoscaler_report()) | self._failed_set_ups()).items():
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
                "Nothing is lost: mend that, and repeat the command.",
            ]
            raise WorkError("\n".join(lines))
        if now >= self._next_reminder:
            self._next_reminder = now + _SECONDS_BETWEEN_REMINDERS
            self._on_event(Notice(_WAITING))

    def _has_workers(self) -> bool:
        offered, placement = ray.cluster_resources(), self._placement
        needed = placement.resources.items()
        return all(offered.get(name, 0) >= each * placement.workers for name, each in needed)

    def _failed_set_ups(self) -> dict[str, str]:
        """Look in the autoscaler's log, since its report leaves such workers out."""
        text, size = autoscaler_log("monitor.log", self._n_logged)
        is_first_look, self._n_logged = self._n_logged is None, size
        if is_first_look or not (addresses := _FAILED_SET_UP.findall(text)):
            return {}
        output = _RAYS_OWN.sub("", autoscaler_log("monitor.out")[0]).splitlines()
        last = [x.strip() for x in output if x.strip()][-_N_LINES:]
        lines = [
            f"The worker at {addresses[-1]} failed in its set-up. `ray monitor CLUSTER_FILE` shows "
            "all that the set-up printed, which ends:",
            *(f"  {shortened(line, 300)}" for line in last),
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
