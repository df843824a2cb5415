"""A study's cap on the hours of one launch."""

import time

from raven_platform.errors import WorkError


class Deadline:
    def __init__(self, hours: float | None) -> None:
        self._hours, self._started = hours, time.monotonic()

    def check(self) -> None:
        if self._hours and time.monotonic() - self._started > 3600 * self._hours:
            raise WorkError(
                f"stopped at the cap of resources.hours={self._hours:g}. Repeat the command to go "
                "on from the last checkpoints; with fewer --trials it confirms what it has."
            )
