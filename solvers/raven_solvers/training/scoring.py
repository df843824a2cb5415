"""Score a model on prepared problems."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from raven_data.prepared import Part
from raven_data.problem import Bytes
from raven_solvers.interface import Model
from raven_solvers.team import ALONE, Team
from raven_solvers.training.batches import to_ink

_BATCH_SIZE = 64


@dataclass(frozen=True)
class Answers:
    """The option chosen for each problem of one part."""

    part: Part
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
        records = part.open()
        panels = records["panels"][team.part(part.count)]
        own = [
            _assess(model, panels[first : first + _BATCH_SIZE], device)
            for first in range(0, len(panels), _BATCH_SIZE)
        ]
        batches = list(chain.from_iterable(team.collected(own)))
        for _, batch_tallies in batches:
            tallies = {name: tallies.get(name, 0) + tally for name, tally in batch_tallies.items()}
        scores = torch.cat([batch_scores for batch_scores, _ in batches])
        targets = torch.from_numpy(records["target"].copy())
        loss += F.cross_entropy(scores, targets, reduction="sum").item()
        choices = scores.argmax(1)
        answers.append(Answers(part, choices.numpy(), (choices == targets).numpy()))
    count = sum(part.count for part in parts)
    accuracy = sum(int(each.correct.sum()) for each in answers) / count
    return Scoring(
        answers, {"accuracy": accuracy, "loss": loss / count, **model.summarise(tallies)}
    )


def _assess(model: Model, pixels: Bytes, device: torch.device) -> tuple[Tensor, dict[str, Tensor]]:
    scores, tallies = model.assess(to_ink(torch.from_numpy(pixels.copy()).to(device)))
    return scores.cpu(), {name: tally.cpu() for name, tally in tallies.items()}
