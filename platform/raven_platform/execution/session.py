"""What a driver asks of its executor, whether that is Ray or the driver's own process."""

from abc import abstractmethod
from contextlib import ExitStack

from raven_platform.errors import WorkError
from raven_platform.exam import Exam
from raven_platform.execution.deadline import Deadline
from raven_platform.execution.placement import Placement
from raven_platform.search.campaign import Campaign


class Session(ExitStack):
    def __init__(self, placement: Placement, hours: float | None) -> None:
        super().__init__()
        self.placement, self._deadline = placement, Deadline(hours)

    @abstractmethod
    def work_through(self, campaign: Campaign) -> None:
        """Train the campaign's trials until it has none left."""

    def score(self, exams: list[Exam]) -> None:
        if faults := self._score([exam for exam in exams if not exam.recorded()]):
            others = "All other scores are stored, and `platform report` shows them."
            raise WorkError("\n".join([*faults, others]))

    @abstractmethod
    def _score(self, exams: list[Exam]) -> list[str]:
        """Score the runs, and return what is wrong with each that cannot be scored."""
