"""Score a run on a held-out split, unless that score is already stored."""

from collections.abc import Iterable
from dataclasses import dataclass

import torch

from raven_data.cache.dataset import Dataset
from raven_data.problem import Split
from raven_platform.errors import WorkError
from raven_platform.evaluation import ScoringError, evaluate, first_scoring, key_of
from raven_platform.execution.limits import DEFAULT_STALL_MINUTES, Limits, passed_a_limit
from raven_platform.execution.watchdog import Watchdog
from raven_platform.job import Job
from raven_reports.store.schema import Row


@dataclass(frozen=True)
class Exam:
    job: Job  # brings a plug-in's code to the node that scores, and can train lost weights again
    dataset: Dataset  # marked with the problems that the job trains on
    split: Split = "test"

    @property
    def key(self) -> str:
        return key_of(self.job.spec.run_id, self.dataset, self.split)

    def recorded(self) -> list[Row]:
        """Return the rows of the first such scoring, or none if there is still work to do."""
        results = self.job.workspace.results
        rows = first_scoring(results, self.key)
        if not (rows and results.has("predictions", self.key)):
            return []
        if rows[0]["left_out"] is not None:
            return rows
        # Format 1 counted problems that were trained on, and let a later scoring overwrite answers.
        answers = results.get("predictions", self.key, ["correct"])
        agree = sum(each["correct"] for each in answers) == sum(row["correct"] for row in rows)
        return rows if agree and not self.dataset.n_left_out(self.split) else []

    def sit(self, device: torch.device) -> list[Row]:
        if not self.recorded():
            *_, run = self.job.run(device)
            evaluate(self.job.workspace, run, self.dataset, self.split, device)
        return self.recorded()


def sit_all(
    exams: Iterable[Exam], device: torch.device, stall_minutes: float = DEFAULT_STALL_MINUTES
) -> list[str]:
    """Score every run that can be scored, and return what is wrong with each of the others."""
    faults = []
    for exam in exams:
        spec = exam.job.spec
        try:
            with Watchdog(Limits(stall_minutes=stall_minutes), compiles=spec.train.compile):
                exam.sit(device)
        except ScoringError as error:
            faults.append(str(error))
        except WorkError as error:
            if not passed_a_limit(str(error)):
                raise
            faults.append(f"scoring run {spec.run_id} {error}")
    return faults
