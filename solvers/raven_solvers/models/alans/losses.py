"""Compute ALANS's losses on labels beyond the answer."""

from collections import defaultdict
from collections.abc import Sequence

import torch
from jaxtyping import Bool, Float, Int
from torch import Tensor

from raven_solvers.model import Scalar
from raven_solvers.models.alans.attributes import PRESENCE, TRAITS, LogChances
from raven_solvers.models.alans.cases import Group
from raven_solvers.models.alans.labels import may_be_mixed, named_operators, object_levels
from raven_solvers.models.alans.reasoner import Finding

# These keep logs finite. An untrained network's trust is a product of nine small chances.
_LEAST_RULED, _LEAST_UNRULED = 1e-30, 1e-8


def rule_loss(groups: Sequence[Group], findings: Sequence[dict[str, Finding]]) -> Scalar:
    """Return minus the log of the true operators' weight, summed over attributes.

    Each attribute's term is averaged over the cases in which a rule governs it, if there are any.
    """
    by_attribute = defaultdict(list)
    for group, own in zip(groups, findings, strict=True):
        for attribute, finding in own.items():
            truth = named_operators(group, attribute).to(finding.trust.device)
            is_governed = truth.any(1)
            surprise = _negative_log_weight(finding, truth | ~is_governed[:, None])
            if attribute in TRAITS:
                may_mix = may_be_mixed(group, attribute).to(truth.device)
                surprise = _with_no_rule(surprise, finding.trust, may_mix)
            by_attribute[attribute].append(torch.stack([surprise * is_governed, is_governed]))
    sums = (torch.cat(each, 1).sum(1) for each in by_attribute.values())
    return torch.stack([total / count.clamp(min=1) for total, count in sums]).sum().float()


def _negative_log_weight(
    finding: Finding, truth: Bool[Tensor, "case operator"]
) -> Float[Tensor, " case"]:
    return -finding.log_weights.masked_fill(~truth, -torch.inf).logsumexp(1)


def _with_no_rule(
    surprise: Float[Tensor, " case"], trust: Float[Tensor, " case"], may_mix: Bool[Tensor, " case"]
) -> Float[Tensor, " case"]:
    """Return a trait's loss when its operators share the weight `trust` and "no rule" the rest."""
    ruled, unruled = (trust + _LEAST_RULED).log() - surprise, (1 - trust + _LEAST_UNRULED).log()
    return -torch.where(may_mix, torch.logaddexp(ruled, unruled), ruled)


def object_loss(groups: Sequence[Group], perceived: Sequence[LogChances]) -> Scalar:
    """Return the cross-entropy of presence over a grid's slots, and of each trait over objects.

    Of a grid's slots in their order and in reverse, the better fit is taken. A crop says nothing of
    the opposite slot, so no network can learn to fit the wrong one.
    """
    by_case = []
    for group, log_chances in zip(groups, perceived, strict=True):
        levels = object_levels(group).to(log_chances[PRESENCE].device)
        upright, turned = (_cross_entropy(log_chances, each) for each in (levels, levels.flip(2)))
        by_case.append(torch.minimum(upright, turned))
    return torch.cat(by_case).mean()


def _cross_entropy(
    log_chances: LogChances, levels: Int[Tensor, "case panel slot trait"]
) -> Float[Tensor, " case"]:
    def of_truth(name: str, values: Tensor) -> Tensor:
        return log_chances[name].gather(-1, values[..., None]).squeeze(-1)

    present = levels[..., 0] >= 0
    traits = torch.stack(list(map(of_truth, TRAITS, levels.clamp(min=0).unbind(-1)))).sum(0)
    loss = -(traits * present).sum((1, 2)) / present.sum((1, 2))
    if levels.shape[2] == 1:
        return loss
    return loss - of_truth(PRESENCE, present.long()).mean((1, 2))
