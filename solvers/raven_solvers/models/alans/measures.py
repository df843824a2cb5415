"""Measure how often ALANS perceives each attribute rightly, and picks the right operator."""

import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from raven_solvers.models.alans.attributes import PRESENCE, TRAITS, Objects
from raven_solvers.models.alans.cases import Group
from raven_solvers.models.alans.labels import object_levels, true_operators
from raven_solvers.models.alans.reasoner import Finding


def perception_tallies(objects: Objects, group: Group) -> dict[str, Tensor]:
    """Count each attribute's (true value, perceived value) pairs."""
    levels = object_levels(group).to(objects.presence.device)
    present = levels[..., 0] >= 0
    tallies = {
        f"perception/{name}": _confusion(truth, objects.traits[name].argmax(-1), present, count)
        for (name, count), truth in zip(TRAITS.items(), levels.unbind(-1), strict=True)
    }
    if levels.shape[2] > 1:
        is_labelled = present.any(2, keepdim=True).expand_as(present)
        seen = (objects.presence > 0.5).long()
        tallies[f"perception/{PRESENCE}"] = _confusion(present.long(), seen, is_labelled, 2)
    return tallies


def reasoning_tallies(findings: dict[str, Finding], group: Group) -> dict[str, Tensor]:
    """Count, by attribute, the cases whose heaviest operator is true, and those that have one."""
    tallies = {}
    for name, finding in findings.items():
        chosen = finding.log_weights.argmax(1, keepdim=True)
        truth = true_operators(group, name).to(chosen.device)
        tallies[f"reasoning/{name}"] = torch.stack(
            [truth.gather(1, chosen).sum(), truth.any(1).sum()]
        )
    return tallies


def accuracies(tallies: dict[str, Tensor], *, match_values: bool) -> dict[str, float]:
    """Turn the tallies into accuracies.

    Rules fix no value's name: reversed shades obey the same ones. So a network that never saw
    object labels is judged with `match_values`, under the best one-to-one naming of its values.
    """
    found = {}
    for name, tally in tallies.items():
        kind, _, attribute = name.partition("/")
        if kind == "reasoning":
            right, count = tally
        elif match_values and attribute in TRAITS:
            right, count = tally[linear_sum_assignment(tally, maximize=True)].sum(), tally.sum()
        else:
            right, count = tally.trace(), tally.sum()
        if count:
            found[name] = int(right) / int(count)
    return found


def _confusion(truth: Tensor, seen: Tensor, counted: Tensor, n_values: int) -> Tensor:
    cells = F.one_hot(truth.clamp(min=0) * n_values + seen, n_values**2) * counted[..., None]
    return cells.sum((0, 1, 2)).view(n_values, n_values)
