"""Score a model on prepared problems."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.lib.recfunctions import repack_fields
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from raven_data.prepared import Part
from raven_data.records import Records
from raven_solvers.interface import Model
from raven_solvers.team import ALONE, Team
from raven_solvers.training.batches import to_ink

_BATCH_SIZE = 64


@dataclass(frozen=True)
class Answers:
    """The option chosen for each problem of one part."""

    part: Part
    problems: Records  # their numbers, targets and rules alone
    choices: NDArray[np.int64]
    correct: NDArray[np.bool_]


@dataclass(frozen=True)
class Scoring:
    answers: list[Answers]
    metrics: dict[str, float]  # accuracy and loss over all problems, then the model's own


@torch.no_grad()
def score(model: Model, parts: Sequence[Part], device: torch.device, team: Team = ALONE) -> Scoring:
    """The workers of a team divide the problems among them, and each returns the whole result."""
    model.eval()
    answers = []
    loss = 0.0
    tallies: dict[str, Tensor] = {}
    for part in parts:
        records, rows = part.open(), range(part.count)[team.part(part.count)]
        own = [
            _assess(model, records[first : min(first + _BATCH_SIZE, rows.stop)], device)
            for first in rows[::_BATCH_SIZE]
        ]
        batches = list(chain.from_iterable(team.collected(own)))
        for _, _, batch_tallies in batches:
            tallies = {name: tallies.get(name, 0) + tally for name, tally in batch_tallies.items()}
        problems = np.concatenate([batch_problems for batch_problems, _, _ in batches])
        scores = torch.cat([batch_scores for _, batch_scores, _ in batches])
        targets = torch.from_numpy(problems["target"].copy())
        loss += F.cross_entropy(scores, targets, reduction="sum").item()
        choices = scores.argmax(1)
        answers.append(Answers(part, problems, choices.numpy(), (choices == targets).numpy()))
    count = sum(part.count for part in parts)
    accuracy = sum(int(each.correct.sum()) for each in answers) / count
    return Scoring(
        answers, {"accuracy": accuracy, "loss": loss / count, **model.summarise(tallies)}
    )


def _assess(
    model: Model, records: Records, device: torch.device
) -> tuple[Records, Tensor, dict[str, Tensor]]:
    scores, tallies = model.assess(to_ink(torch.from_numpy(records["panels"].copy()).to(device)))
    problems = repack_fields(records[["number", "target", "rule_matrix", "meaningful"]])
    return problems, scores.cpu(), {name: tally.cpu() for name, tally in tallies.items()}
