"""Decide from a process's progress whether it has stalled or run out of time."""

from enum import IntEnum
from typing import NamedTuple

from raven_platform.watchdog.limits import Limits

TICK_SECONDS = 0.5

_PACE_FACTOR = 10  # a batch may take this many times as long as the slowest before it
_WARM_UP_FACTOR = 3
_LEAST_WARM_UP_SECONDS = 60  # PyTorch imports much of itself on first use
_COMPILE_FACTOR = 4
_STORAGE_FACTOR = 12
_LEAST_STORAGE_SECONDS = 3600


class Activity(IntEnum):
    COMPUTING = 0
    STORAGE = 1  # reading or writing the workspace
    PAUSED = 2  # waiting for another process, which is not this one's fault


class Pulse(NamedTuple):
    n_beats: int
    warm_at: int  # the pace is unknown until `n_beats` reaches this
    activity: Activity


class Stopwatch:
    """Time the gaps between a run's batches, and the run as a whole."""

    def __init__(
        self, limits: Limits, start: Pulse, *, spent_seconds: float = 0, compiles: bool = False
    ) -> None:
        self._limits, self._spent = limits, spent_seconds
        self._position = start.n_beats, start.warm_at
        self._floor = 60 * limits.stall_minutes
        self._warm_up = max(_WARM_UP_FACTOR * self._floor, _LEAST_WARM_UP_SECONDS)
        self._warm_up *= _COMPILE_FACTOR if compiles else 1
        self._gap = self._storage = self._slowest = 0.0
        self._has_started = False

    def tick(self, seconds: float, news: list[Pulse]) -> str | None:
        """Take in what the process sent since the last tick. Return an error if it must stop."""
        # A tick that comes late means that the machine was suspended, and the run with it.
        seconds = min(seconds, 2 * TICK_SECONDS)
        # A process that sends nothing is in code that holds the GIL, whatever it did before.
        activity = news[-1].activity if news else Activity.COMPUTING
        if activity == Activity.COMPUTING:
            self._gap += seconds
        elif activity == Activity.STORAGE:
            self._storage += seconds
        if activity != Activity.PAUSED:
            self._spent += seconds
        for progress in news:
            self._advance(progress)

        if self._gap > self._longest_gap():
            return self._limits.stall_error(self._gap)
        if self._storage > max(_STORAGE_FACTOR * self._floor, _LEAST_STORAGE_SECONDS):
            return self._limits.stall_error(self._storage)
        hours = self._limits.trial_hours
        # A checkpoint that is being written is allowed to finish, so that its steps are kept.
        if hours and self._spent > 3600 * hours and activity == Activity.COMPUTING:
            return self._limits.timeout_error()
        return None

    def _advance(self, progress: Pulse) -> None:
        # Two threads send progress, so an older message may follow a newer one.
        n_beats, warm_at = self._position
        position = max(n_beats, progress.n_beats), max(warm_at, progress.warm_at)
        if position != self._position:
            if self._has_started:  # the time to build the model says nothing of the pace
                self._slowest = max(self._slowest, self._gap)
            self._position, self._has_started = position, True
            self._gap = self._storage = 0.0

    def _longest_gap(self) -> float:
        n_beats, warm_at = self._position
        return max(
            self._warm_up if n_beats < warm_at else self._floor, _PACE_FACTOR * self._slowest
        )
