"""Define the events by which work in progress speaks to its caller, since it never prints."""

from collections.abc import Callable
from dataclasses import dataclass

from raven_reports.store import Trial


@dataclass(frozen=True)
class Notice:
    """Carries a line of text for the user. With a label, it states a fact such as the dataset."""

    text: str
    label: str = ""


@dataclass(frozen=True)
class Preparing:
    """Says how many chunks of problems have been read or generated."""

    description: str
    done: int
    total: int


@dataclass(frozen=True)
class Validated:
    """Says that a single run has reached a step, and gives the metrics that it logged there."""

    step: int
    steps: int
    metrics: dict[str, float]


@dataclass(frozen=True, kw_only=True)
class TrialChanged:
    """Says that a trial has started, been validated or ended, and how far its phase has come."""

    trial: Trial
    name: str
    share: float  # of the trial's steps that are done
    cause: str  # of its failure
    n_ended: int
    n_trials: int
    seconds_left: float | None  # for the whole study, once the pace is known
    at_once: float = 1  # the mean number of trials that will run during that time
    best: list[Trial]  # of the search so far


Event = Notice | Preparing | Validated | TrialChanged
OnEvent = Callable[[Event], object]


def ignore(event: Event) -> None:
    """Do nothing with an event."""
