"""Classify two pattern vectors by their combination of rules, for rule supervision (ℓ5, eq. 33).

Each has its own *head*: a component in RAVEN, shapes or lines in PGM. A combination takes one
rule for each attribute, and has a learned vector.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from einops import einsum
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.model import Scalar
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.training.transfer import sent

Rules = list[list[str]]  # each problem's `rule_labels`

N_HEADS = 2
_UNKNOWN = -1


@dataclass(frozen=True)
class _Vocabulary:
    heads: tuple[str, str]
    attributes: tuple[tuple[str, ...], ...]  # the labels that each may have
    unstated: int  # what an attribute without a label is taken to have

    @cached_property
    def _places(self) -> dict[str, tuple[int, int, int]]:
        return {
            f"{name}:{label}": (head, attribute, choice)
            for head, name in enumerate(self.heads)
            for attribute, labels in enumerate(self.attributes)
            for choice, label in enumerate(labels)
        }

    def choices(self, labels: list[str]) -> list[list[int]]:
        """Return the index of the stated rule, by head and attribute."""
        choices = [[self.unstated] * len(self.attributes) for _ in self.heads]
        for label in labels:
            if label not in self._places:
                raise ValueError(f"the data has a rule that ℓ5 does not know: {label}")
            head, attribute, choice = self._places[label]
            choices[head][attribute] = choice
        return choices


def _labels(attribute: str, rules: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{attribute}:{rule}" for rule in rules)


_CHANGES = ("Progression", "Arithmetic", "Distribute_Three")
_RELATIONS = ("none", "progression", "XOR", "OR", "AND", "consistent_union")
_VOCABULARIES = {
    "raven": _Vocabulary(
        heads=("0", "1"),
        attributes=(
            (
                "Number/Position:Constant",
                *_labels("Number", _CHANGES),
                *_labels("Position", _CHANGES),
            ),
            *(_labels(each, ("Constant", *_CHANGES)) for each in ("Type", "Size", "Color")),
        ),
        unstated=_UNKNOWN,  # an absent component, or a Constant that says nothing
    ),
    "pgm": _Vocabulary(
        heads=("shape", "line"),
        attributes=tuple(
            _labels(each, _RELATIONS) for each in ("color", "number", "position", "size", "type")
        ),
        unstated=_RELATIONS.index("none"),
    ),
}


class RuleHeads(nn.Module):
    """Computes ℓ5 from the cosines between patterns and the vectors of rule combinations."""

    combinations: Int[Tensor, "combination attribute"]

    def __init__(self, settings: JohnnySettings) -> None:
        super().__init__()
        self.vocabulary = _VOCABULARIES[settings.rule_labels]
        ranges = (torch.arange(len(labels)) for labels in self.vocabulary.attributes)
        self.register_buffer("combinations", torch.cartesian_prod(*ranges), persistent=False)
        self.vectors = nn.Parameter(
            F.normalize(torch.randn(N_HEADS, len(self.combinations), settings.width), dim=-1)
        )
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.rule_temperature)))

    def forward(self, patterns: Float[Tensor, "batch 2 dim"], rules: Rules) -> Scalar:
        """Return the cross-entropy against all combinations that the labels allow, over both heads.

        The heads' terms are summed. An unknown attribute is summed out, and an absent component
        costs nothing.
        """
        cosines = einsum(
            F.normalize(patterns, dim=-1),
            F.normalize(self.vectors, dim=-1),
            "batch head dim, head combination dim -> batch head combination",
        )
        logits = cosines / self.log_temperature.exp()
        allowed = logits.masked_fill(~self._allowed(rules), -math.inf)
        return (logits.logsumexp(-1) - allowed.logsumexp(-1)).sum(1).mean()

    def _allowed(self, rules: Rules) -> Bool[Tensor, "batch head combination"]:
        choices = torch.tensor(list(map(self.vocabulary.choices, rules)))
        stated = sent(choices, self.combinations.device)[:, :, None]
        return ((stated == self.combinations) | (stated == _UNKNOWN)).all(-1)
