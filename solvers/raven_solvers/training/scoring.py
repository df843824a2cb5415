"""Score a model on prepared problems."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from raven_data.layouts import LAYOUTS
from raven_data.prepared import Part
from raven_data.records import Records
from raven_solvers.interface import Batch, Model
from raven_solvers.team import ALONE, Team
from raven_solvers.training.batches import to_ink
from raven_solvers.training.heartbeat import beat

_BATCH_SIZE = 64

Tallies = dict[str, Tensor]


@dataclass(frozen=True)
class Answers:
    """The option chosen for each problem of one part."""

    part: Part
    problems: Records  # their numbers, targets and rules alone
    choices: NDArray[np.int64]
    correct: NDArray[np.bool_]
    measures: dict[str, float]  # the model's own


@dataclass(frozen=True)
class Scoring:
    answers: list[Answers]
    metrics: dict[str, float]  # accuracy and loss over all problems, then the model's own


@torch.no_grad()
def score(model: Model, parts: Sequence[Part], device: torch.device, team: Team = ALONE) -> Scoring:
    """The workers of a team divide the problems among them, and each returns the whole result."""
    model.eval()
    answers, tallies = [], []
    loss = 0.0
    for part in parts:
        records, rows = part.open(), range(part.count)[team.part(part.count)]
        own = [
            _assess(model, part, records[first : min(first + _BATCH_SIZE, rows.stop)], device)
            for first in rows[::_BATCH_SIZE]
        ]
        batches = list(chain.from_iterable(team.collected(own)))
        tallies.append(_added(batch_tallies for _, _, batch_tallies in batches))
        problems = np.concatenate([batch_problems for batch_problems, _, _ in batches])
        scores = torch.cat([batch_scores for _, batch_scores, _ in batches])
        targets = torch.from_numpy(problems["target"].copy())
        loss += F.cross_entropy(scores, targets, reduction="sum").item()
        choices = scores.argmax(1)
        correct, measures = (choices == targets).numpy(), model.summarise(tallies[-1])
        answers.append(Answers(part, problems, choices.numpy(), correct, measures))
    count = sum(part.count for part in parts)
    accuracy = sum(int(each.correct.sum()) for each in answers) / count
    measures = model.summarise(_added(tallies))
    return Scoring(answers, {"accuracy": accuracy, "loss": loss / count, **measures})


def count_flops(model: Model, parts: Sequence[Part], device: torch.device) -> int:
    """Of the matrix products and convolutions that answer one problem, averaged over layouts."""
    model.eval()
    # The counter does not see into the CPU's fused attention.
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        for part in parts:
            _assess(model, part, part.open()[:1], device)
    return counter.get_total_flops() // len(parts)


def _added(tallies: Iterable[Tallies]) -> Tallies:
    total: Tallies = {}
    for each in tallies:
        total |= {name: total.get(name, 0) + tally for name, tally in each.items()}
    return total


def _assess(
    model: Model, part: Part, records: Records, device: torch.device
) -> tuple[Records, Tensor, Tallies]:
    scores, tallies = model.assess(
        Batch(
            panels=to_ink(torch.from_numpy(records["panels"].copy()).to(device)),
            targets=torch.from_numpy(records["target"].copy()).to(device),
            records=list(records),
            layouts=[LAYOUTS[part.layout]] * len(records),
        )
    )
    beat()
    problems = repack_fields(records[["number", "target", "rule_matrix", "meaningful"]])
    return problems, scores.cpu(), {name: tally.cpu() for name, tally in tallies.items()}
