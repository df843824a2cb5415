"""Score a model on prepared problems."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from raven_data.cache.dataset import Part
from raven_data.records import DOWN_COLUMNS, Records
from raven_data.scene_records import Rows
from raven_solvers.hooks import Tallies, measured, metrics_of, scores_of
from raven_solvers.model import Batch
from raven_solvers.training.batches import to_ink
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.heartbeat import beat
from raven_solvers.training.precision import allowing_tf32
from raven_solvers.training.problems import Problems

_KEPT = ("number", "target", "rule_matrix", "meaningful", DOWN_COLUMNS)  # of a scored problem
_BATCH_SIZES = {"cpu": 64, "cuda": 256}


class NotFiniteError(ArithmeticError):
    """A model gave an option a score that is NaN or infinite, and so made no choice."""


@dataclass(frozen=True)
class Answers:
    """Holds the option chosen for each problem of one part."""

    part: Part
    problems: Records  # their numbers, targets and rules alone
    scores: NDArray[np.float32]  # (problem, option)
    choices: NDArray[np.int64]
    correct: NDArray[np.bool_]
    measures: dict[str, float]  # the model's own, without the problems that were trained on

    @property
    def counts(self) -> tuple[int, int]:
        """Return how many problems count towards the score, and how many of those are right."""
        counted = self.correct[~self.part.trained_on]
        return len(counted), int(counted.sum())


@dataclass(frozen=True)
class Scoring:
    """Holds a model's answers by part, and its metrics over all the parts."""

    answers: list[Answers]
    # The model's own metrics, and the accuracy and loss, over the problems that count.
    metrics: dict[str, float]


@torch.no_grad()
@allowing_tf32(False)
def score(
    model: nn.Module, parts: Sequence[Part], device: torch.device, team: Team = ALONE
) -> Scoring:
    """Answer every problem, and measure the model on those that it was not trained on.

    The workers of a team divide the problems among them, and each returns the whole result.
    """
    model.eval()
    answers, tallies = [], []
    loss = 0.0
    for part in parts:
        trained_on = part.trained_on
        problems, scores, own_tallies = _assess_part(model, part, device, team)
        check_finite(scores, f"{part.split} problems of {part.layout}")
        tallies.append(own_tallies)
        targets, counted = torch.from_numpy(problems["target"].copy()), torch.tensor(~trained_on)
        loss += F.cross_entropy(scores[counted], targets[counted], reduction="sum").item()
        choices = scores.argmax(1)
        correct, measures = (choices == targets).numpy(), metrics_of(model, own_tallies)
        answers.append(
            Answers(part, problems, scores.float().numpy(), choices.numpy(), correct, measures)
        )
    count, n_correct = map(sum, zip(*(each.counts for each in answers), strict=True))
    if not count:
        return Scoring(answers, {})
    measures = metrics_of(model, _added(tallies))
    return Scoring(answers, {**measures, "accuracy": n_correct / count, "loss": loss / count})


@torch.no_grad()
@allowing_tf32(False)
def sample_accuracy(
    model: nn.Module, parts: Sequence[Part], count: int, device: torch.device
) -> float:
    """Return the share of right answers on about `count` problems from the start of the parts."""
    model.eval()
    right, size = [], _BATCH_SIZES[device.type]
    for part in parts:
        source, rows = Problems(part, device), np.arange(min(part.count, -(-count // len(parts))))
        for first in range(0, len(rows), size):
            batch = _batch(source, rows[first : first + size])
            right.append(scores_of(model, batch).argmax(1) == batch.targets)
            beat()
    return torch.cat(right).double().mean().item()


def scoring_batches(
    parts: Sequence[Part], device: torch.device, size: int | None = None
) -> Iterator[Batch]:
    """Yield the problems that a score counts, by default in the batches that `score` makes."""
    size = size or _BATCH_SIZES[device.type]
    for part in parts:
        source, counts = Problems(part, device), ~part.trained_on
        for first in range(0, part.count, size):
            if len(rows := first + np.flatnonzero(counts[first : first + size])):
                yield _batch(source, rows)


def check_finite(scores: Tensor, problems: str) -> None:
    """Raise NotFiniteError if any score is NaN or infinite.

    `problems` names them in the message.
    """
    if n_faulty := int((~scores.isfinite()).any(1).sum()):
        raise NotFiniteError(
            f"the model's scores are NaN or infinite on {n_faulty:,} of {len(scores):,} {problems}"
        )


def _assess_part(
    model: nn.Module, part: Part, device: torch.device, team: Team
) -> tuple[Records, Tensor, Tallies]:
    source, trained_on = Problems(part, device), part.trained_on
    rows = np.arange(part.count)[team.part(part.count)]
    own = []
    size = _BATCH_SIZES[device.type]
    for first in range(0, len(rows), size):
        batch = rows[first : first + size]
        seen = trained_on[batch]
        # A model tallies a whole batch, so the problems that do not count go in one of their own.
        if not seen.all():
            own.append((batch[~seen], *_assess(model, source, batch[~seen])))
        if seen.any():
            own.append((batch[seen], *_assess(model, source, batch[seen])[:2], {}))
    places, problems, scores, tallies = zip(*chain.from_iterable(team.collected(own)), strict=True)
    order = np.concatenate(places).argsort()
    return np.concatenate(problems)[order], torch.cat(scores)[order], _added(tallies)


def count_flops(model: nn.Module, parts: Sequence[Part], device: torch.device) -> int:
    """Count the FLOPs that answering one problem takes, averaged over layouts.

    Only matrix products and convolutions count.
    """
    model.eval()
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for part in parts:
            _assess(model, Problems(part, device), np.arange(1))
    return counter.get_total_flops() // len(parts)


def _added(tallies: Iterable[Tallies]) -> Tallies:
    total: Tallies = {}
    for each in tallies:
        total |= {name: total.get(name, 0) + tally for name, tally in each.items()}
    return total


def _assess(model: nn.Module, source: Problems, rows: Rows) -> tuple[Records, Tensor, Tallies]:
    batch = _batch(source, rows)
    scores, tallies = measured(model, batch)
    beat()
    problems = repack_fields(
        batch.records[[x for x in source.label_type.names or () if x in _KEPT]]
    )
    return problems, scores.cpu(), {name: tally.cpu() for name, tally in tallies.items()}


def _batch(source: Problems, rows: Rows) -> Batch:
    records, parcel = source.fetch(rows)
    panels = to_ink(source.pixels(parcel))
    targets = torch.tensor(records["target"].tolist(), device=panels.device)
    return Batch(panels, targets, records, [source.layout] * len(rows))
