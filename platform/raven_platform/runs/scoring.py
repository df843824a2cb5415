"""Score a trained run. Every scoring goes on record, and the first one's answers never change."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Self

import torch

from raven_data.cache.dataset import Dataset
from raven_data.problem import Split
from raven_data.records import direction_labels, rule_labels
from raven_platform.errors import WorkError
from raven_platform.runs.job import Job
from raven_platform.runs.loading import model_of
from raven_platform.watchdog.limits import DEFAULT_STALL_MINUTES, Limits, passed_a_limit
from raven_platform.watchdog.watchdog import Watchdog
from raven_platform.workspace.lock import using
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import (
    Outcome,
    Prediction,
    Results,
    Run,
    Scored,
    ScoreMismatchError,
    has_validation_answers,
    has_whole_scoring,
    record_scoring,
    record_validation_answers,
)
from raven_solvers.composing import NearestToComposed
from raven_solvers.training.checkpoints import final_name
from raven_solvers.training.scoring import Answers, NotFiniteError, score
from raven_solvers.training.streams import seeded_globals, stream_seed


class ScoringError(WorkError):
    """One run cannot be scored. Others still can."""


@dataclass(frozen=True)
class ScoringJob:
    """Scores a run on a held-out split, unless that score is already stored."""

    job: Job  # brings a plug-in's code to the node that scores, and can train lost weights again
    dataset: Dataset  # marked with the problems that the job trains on
    split: Split = "test"

    @property
    def scored(self) -> Scored:
        return Scored(self.job.spec.run_id, self.dataset.name, self.split)

    def is_stored(self, results: Results) -> bool:
        return has_whole_scoring(results, self.scored, self.dataset.n_left_out(self.split))

    def run(self, device: torch.device) -> None:
        if not self.is_stored(self.job.workspace.results):
            with using(self.job.workspace, self.job.spec.run_id):
                *_, run = self.job.run(device)
                self._score(run, device)

    def _score(self, run: Run, device: torch.device) -> None:
        score_split(self.job.workspace, run, self.dataset, self.split, device)


class ValidationJob(ScoringJob):
    """Stores a run's answers to its own validation problems, for error analysis."""

    @classmethod
    def of(cls, job: Job) -> Self:
        return cls(job, replace(job.data, parts=job.data.split("val")), "val")

    def is_stored(self, results: Results) -> bool:
        """Pass over a run whose weights are gone, which is not trained again for this alone."""
        weights = self.job.workspace.checkpoints.size(final_name(self.job.spec.run_id))
        composes = self.job.spec.model.composes()
        return weights is None or has_validation_answers(results, self.scored, composed=composes)

    def _score(self, run: Run, device: torch.device) -> None:
        workspace, composes = self.job.workspace, self.job.spec.model.composes()
        fresh, _, n_composed = _answered(workspace, run, self.dataset, self.split, device, composes)
        record_validation_answers(workspace.results, fresh, n_composed)


def score_all(
    jobs: Iterable[ScoringJob], device: torch.device, stall_minutes: float = DEFAULT_STALL_MINUTES
) -> list[str]:
    """Score every run that can be scored, and return what is wrong with each of the others."""
    faults = []
    for each in jobs:
        spec = each.job.spec
        try:
            with Watchdog(Limits(stall_minutes=stall_minutes), compiles=spec.train.compile):
                each.run(device)
        except ScoringError as error:
            faults.append(str(error))
        except WorkError as error:
            if not passed_a_limit(str(error)):
                raise
            faults.append(f"scoring run {spec.run_id} {error}")
    return faults


def score_split(
    workspace: Workspace,
    run: Run,
    dataset: Dataset,
    split: Split,
    device: torch.device,
    *,
    is_marked: bool = True,
    composed: bool = False,
) -> Outcome:
    """Score the run's best weights, and store whatever its first scoring on these problems lacks.

    `is_marked` says whether the dataset is marked with the problems that the run trained on.
    With `composed`, the option nearest to the run's composed panel is scored too.
    """
    fresh, measures, n_composed = _answered(workspace, run, dataset, split, device, composed)
    if not is_marked:
        fresh = [replace(row, trained_on=None) for row in fresh]
    try:
        return record_scoring(workspace.results, run, fresh, measures, n_composed)
    except ScoreMismatchError as error:
        raise ScoringError(str(error)) from error


def _answered(
    workspace: Workspace,
    run: Run,
    dataset: Dataset,
    split: Split,
    device: torch.device,
    composed: bool,
) -> tuple[list[Prediction], dict[str, dict[str, float]], dict[str, int]]:
    """Return the predictions, and by layout the run's measures and its right composed answers."""
    scored, model = Scored(run.run_id, dataset.name, split), model_of(workspace, run, device)
    answers = answers_of(model, run, dataset, split, device)
    nearest = answers_of(NearestToComposed(model), run, dataset, split, device) if composed else []
    return (
        [row for each in answers for row in _predictions(scored, each)],
        {each.part.layout: each.measures for each in answers},
        {each.part.layout: each.counts[1] for each in nearest},
    )


def answers_of(
    model: torch.nn.Module, run: Run, dataset: Dataset, split: Split, device: torch.device
) -> list[Answers]:
    """Return the model's answers on each layout of the split."""
    with as_scoring(run):
        return score(model, dataset.split(split), device).answers


@contextmanager
def as_scoring(run: Run) -> Iterator[None]:
    """Seed whatever a model samples in eval mode, and name the run if its scores are not finite."""
    try:
        with seeded_globals(stream_seed(run.seed, "scoring")):
            yield
    except NotFiniteError as error:
        raise ScoringError(f"run {run.run_id} cannot be scored: {error}") from error


def _predictions(scored: Scored, answers: Answers) -> list[Prediction]:
    return [
        Prediction(
            **scored._asdict(),
            layout=answers.part.layout,
            problem=int(record["number"]),
            choice=int(choice),
            correct=bool(correct),
            rules=[*rule_labels(record), *direction_labels(record)],
            trained_on=bool(trained_on),
            target=int(record["target"]),
            scores=scores.tolist(),
        )
        for record, scores, choice, correct, trained_on in zip(
            answers.problems,
            answers.scores,
            answers.choices,
            answers.correct,
            answers.part.trained_on,
            strict=True,
        )
    ]
