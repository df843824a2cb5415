"""Define the time limits of one trial, and the errors of a run that passes them.

A failed run's error states the limit that was in force. That is how a later launch knows whether
the run could now get further.
"""

import re
from dataclasses import dataclass

DEFAULT_STALL_MINUTES = 5.0

_STALLED = re.compile(r"stalled: .* raise resources\.stall_minutes above ([\d.e+-]+) ")
_TIMED_OUT = re.compile(r"timed out: .* resources\.trial_hours=([\d.e+-]+)\. ")


@dataclass(frozen=True, kw_only=True)
class Limits:
    """These are the `resources` settings of the same names."""

    stall_minutes: float = DEFAULT_STALL_MINUTES
    trial_hours: float | None = None

    def stall_error(self, seconds: float) -> str:
        span = f"{seconds / 60:.0f} minutes" if seconds >= 120 else f"{seconds:.0f} seconds"
        return (
            f"stalled: the run finished no batch for {span}, and was stopped. If it was only slow, "
            f"or the cause has passed, raise resources.stall_minutes above {self.stall_minutes} "
            "to go on from its last checkpoint."
        )

    def timeout_error(self) -> str:
        return (
            f"timed out: the run used up resources.trial_hours={self.trial_hours}. "
            "Raise that limit to go on from its last checkpoint."
        )

    def would_stop_again(self, error: str) -> bool:
        """Return whether a limit caused this error and has not been raised since."""
        if stalled := _STALLED.search(error):
            return self.stall_minutes <= float(stalled[1])
        if timed_out := _TIMED_OUT.search(error):
            return self.trial_hours is not None and self.trial_hours <= float(timed_out[1])
        return False


def is_timeout(error: str) -> bool:
    return bool(_TIMED_OUT.search(error))


def passed_a_limit(error: str) -> bool:
    return is_timeout(error) or bool(_STALLED.search(error))
