"""Score a model on prepared problems."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from raven_data.prepared import Part
from raven_solvers.interface import Model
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
def score(model: Model, parts: Sequence[Part], device: torch.device) -> Scoring:
    model.eval()
    answers = []
    loss = 0.0
    tallies: dict[str, Tensor] = {}
    for part in parts:
        records = part.open()
        batches = []
        for first in range(0, part.count, _BATCH_SIZE):
            pixels = torch.from_numpy(records["panels"][first : first + _BATCH_SIZE].copy())
            batch_scores, batch_tallies = model.assess(to_ink(pixels.to(device)))
            batches.append(batch_scores)
            tallies = {name: tallies.get(name, 0) + tally for name, tally in batch_tallies.items()}
        scores, targets = torch.cat(batches).cpu(), torch.from_numpy(records["target"].copy())
        loss += F.cross_entropy(scores, targets, reduction="sum").item()
        choices = scores.argmax(1)
        answers.append(Answers(part, choices.numpy(), (choices == targets).numpy()))
    count = sum(part.count for part in parts)
    accuracy = sum(int(each.correct.sum()) for each in answers) / count
    return Scoring(
        answers, {"accuracy": accuracy, "loss": loss / count, **model.summarise(tallies)}
    )
