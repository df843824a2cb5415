"""A sweep: search, confirm, test, report. Each step runs only what is missing."""

import json
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache
from pathlib import Path

import ray

from raven_data.prepared import Dataset
from raven_platform.evaluation import recorded_test
from raven_platform.execution.deadline import Deadline
from raven_platform.execution.placement import Placement
from raven_platform.execution.session import ray_session
from raven_platform.execution.trainables import score_test
from raven_platform.execution.tuning import run_campaign
from raven_platform.search.campaign import Context
from raven_platform.search.confirmation import Confirmation
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.search.search import Search, check_against_earlier_trials
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_reports.schema import Row
from raven_reports.study import StudyRecord


class Sweep:
    def __init__(self, study: Study, dataset: Dataset, workspace: Workspace) -> None:
        self.study, self.dataset, self.workspace = study, dataset, workspace
        self.study_id = study.identify(dataset)
        self.ledger = Ledger(workspace.results, self.study_id, study.name)
        self.exhausted = self.has_given_up = False

    def run(
        self,
        placement: Placement,
        on_change: Callable[[Trial], None],
        on_loss: Callable[[Trial], None],
    ) -> StudyRecord:
        context = Context(self.study, self.dataset, self.workspace, self.ledger, on_change, on_loss)
        deadline = Deadline(self.study.resources.hours)
        check_against_earlier_trials(self.study, self.ledger)
        self._declare()
        with ExitStack() as stack:

            @cache
            def started_ray() -> Path:
                return stack.enter_context(ray_session(placement))

            search = Search(context)
            if search.has_work():
                run_campaign(search, placement, started_ray(), deadline)
            self.exhausted, self.has_given_up = search.exhausted, search.has_given_up
            confirmation = Confirmation(context)
            if confirmation.has_work():
                run_campaign(confirmation, placement, started_ray(), deadline)
            chosen = confirmation.choose()
            row = self._declare(chosen_arm=chosen)  # on record before any test score exists
            if chosen and (runs := self._untested(confirmation.complete_trials(chosen))):
                started_ray()
                task = score_test.options(num_cpus=placement.cpus, num_gpus=placement.gpus)
                scoring = task.remote(self.workspace, runs, self.dataset, placement)
                while not ray.wait([scoring], timeout=1)[0]:
                    deadline.check()
                ray.get(scoring)
        return StudyRecord.load(self.workspace.results, row)

    def _declare(self, **changes: str | None) -> Row:
        results = self.workspace.results
        first = {
            "study_id": self.study_id,
            "study": self.study.name,
            "dataset": self.dataset.name,
            "chosen_arm": None,
        }
        row = results.one("studies", self.study_id) or {**first, "created": datetime.now(UTC)}
        row |= {"declaration": json.dumps(self.study.declaration(self.dataset)), **changes}
        results.put("studies", self.study_id, [row])
        return row

    def _untested(self, trials: list[Trial]) -> list[Row]:
        return [
            run
            for trial in trials
            if not recorded_test(self.workspace, trial.run_id, self.dataset)
            for run in self.workspace.results.get("runs", trial.run_id)
        ]
