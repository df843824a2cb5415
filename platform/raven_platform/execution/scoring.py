"""The Ray task that scores trained runs."""

from dataclasses import replace

import ray

from raven_platform.exam import Exam
from raven_platform.execution.placement import Placement
from raven_platform.execution.trainables import take_reservation
from raven_platform.sharing import fetched
from raven_platform.workspace import Workspace


@ray.remote(max_retries=10)
def sit_exams(workspace: Workspace, exams: list[Exam], placement: Placement) -> None:
    device = take_reservation(placement)
    for exam in exams:
        if placement.on_cluster:
            exam = replace(exam, dataset=fetched(exam.dataset, workspace))
        exam.sit(workspace, device)
