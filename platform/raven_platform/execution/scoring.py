"""The Ray task that scores trained runs."""

from dataclasses import replace

import ray

from raven_platform.exam import Exam, sit_all
from raven_platform.execution.placement import Placement
from raven_platform.execution.trainables import take_reservation
from raven_platform.sharing import fetched


@ray.remote(max_retries=10)
def sit_exams(exams: list[Exam], placement: Placement) -> list[str]:
    device = take_reservation(placement)
    at_hand = map(_on_this_node, exams) if placement.on_cluster else exams
    return sit_all(at_hand, device, placement.limits.stall_minutes)


def _on_this_node(exam: Exam) -> Exam:
    job = exam.job
    if not job.has_weights():
        job = replace(job, data=fetched(job.data, job.workspace))
    return replace(exam, job=job, dataset=fetched(exam.dataset, job.workspace))
