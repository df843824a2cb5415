"""Run a study's trials one after another in the driver's own process, without Ray."""

import torch

from raven_platform.exam import Exam, sit_all
from raven_platform.execution.session import Session
from raven_platform.execution.watchdog import Watchdog
from raven_platform.search.campaign import Campaign
from raven_platform.search.ledger import Trial


class InlineSession(Session):
    def work_through(self, campaign: Campaign) -> None:
        while trial := campaign.take():
            self._train(campaign, trial)
            campaign.end(trial, crash=None)

    def _train(self, campaign: Campaign, trial: Trial) -> None:
        job = campaign.job(trial)
        with Watchdog(
            self.placement.limits,
            job.record_failure,
            spent_seconds=job.seconds_trained(),
            compiles=job.spec.train.compile,
        ) as watchdog:
            for index, run in enumerate(job.run(self._take_device())):
                with watchdog.paused():
                    if not campaign.follow(trial):
                        return
                    if run["status"] == "partial":
                        self._deadline.check()
                if index == 0 or run["steps"] == job.spec.late_step:
                    watchdog.expect_new_pace()

    def _score(self, exams: list[Exam]) -> list[str]:
        return sit_all(exams, self._take_device(), self.placement.limits.stall_minutes)

    def _take_device(self) -> torch.device:
        torch.set_num_threads(self.placement.cpus)
        return torch.device("cuda" if self.placement.gpus else "cpu")
