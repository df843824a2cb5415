"""Classify two pattern vectors by their combination of rules, for rule supervision (ℓ5, eq. 33).

Each has its own *head*: a component in RAVEN, shapes or lines in PGM. A combination takes one
rule for each attribute, and has a learned vector.
"""

import math
import re
from dataclasses import dataclass

import torch
from einops import einsum
from jaxtyping import Bool, Float, Int
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.families.family import PGM, RAVEN
from raven_solvers.model import Meaningful, Rules, Scalar
from raven_solvers.models.johnny.settings import JohnnySettings

N_HEADS = 2


@dataclass(frozen=True)
class _Vocabulary:
    heads: tuple[str, str]
    attributes: tuple[tuple[str, ...], ...]  # the labels that each may have
    columns: tuple[str, ...]  # of the rule matrix

    def rows(self) -> Float[Tensor, "head label bit"]:
        """Return the row of the rule matrix that states each label, attribute after attribute."""
        labels = [re.split("[:/]", each) for labels in self.attributes for each in labels]
        return torch.tensor(
            [
                [[float(column in (head, *words)) for column in self.columns] for words in labels]
                for head in self.heads
            ]
        )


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
        columns=RAVEN.rule_columns,
    ),
    "pgm": _Vocabulary(
        heads=("shape", "line"),
        attributes=tuple(
            _labels(each, _RELATIONS) for each in ("color", "number", "position", "size", "type")
        ),
        columns=PGM.rule_columns,
    ),
}


class RuleHeads(nn.Module):
    """Computes ℓ5 from the cosines between patterns and the vectors of rule combinations."""

    combinations: Int[Tensor, "combination attribute"]
    label_rows: Float[Tensor, "head label bit"]

    def __init__(self, settings: JohnnySettings) -> None:
        super().__init__()
        self.vocabulary = _VOCABULARIES[settings.rule_labels]
        ranges = (torch.arange(len(labels)) for labels in self.vocabulary.attributes)
        self.register_buffer("combinations", torch.cartesian_prod(*ranges), persistent=False)
        self.register_buffer("label_rows", self.vocabulary.rows(), persistent=False)
        self.is_pgm = settings.rule_labels == "pgm"
        self.vectors = nn.Parameter(
            F.normalize(torch.randn(N_HEADS, len(self.combinations), settings.width), dim=-1)
        )
        self.log_temperature = nn.Parameter(torch.tensor(math.log(settings.rule_temperature)))

    def forward(
        self, patterns: Float[Tensor, "batch 2 dim"], rules: Rules, meaningful: Meaningful
    ) -> Scalar:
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
        allowed = logits.masked_fill(~self._allowed(rules, meaningful), -math.inf)
        return (logits.logsumexp(-1) - allowed.logsumexp(-1)).sum(1).mean()

    def _allowed(
        self, rules: Rules, meaningful: Meaningful
    ) -> Bool[Tensor, "batch head combination"]:
        # A mesh's rules come last, and have no head.
        rules, meaningful = rules[:, : RAVEN.n_rule_rows], meaningful[:, : RAVEN.n_rule_rows]
        # batch rule head label
        states = (rules[:, :, None, None] == self.label_rows).all(-1) & meaningful[..., None, None]
        if not self.is_pgm:  # each half of the rows is about one component
            heads = torch.arange(N_HEADS, device=rules.device)
            of_rows = heads[:, None].expand(-1, rules.shape[1] // N_HEADS).flatten()
            states = states & (of_rows[:, None] == heads)[..., None]
        is_known = (states.flatten(2).any(2) == meaningful).all()
        torch._assert_async(is_known, "the data has a rule that ℓ5 does not know")
        allowed = []
        by_attribute = states.any(1).split(list(map(len, self.vocabulary.attributes)), -1)
        for stated, choices in zip(by_attribute, self.combinations.T, strict=True):
            # Without a label, PGM has no relation, which comes first. RAVEN's rule is unknown: the
            # component is absent, or its Constant says nothing.
            is_unstated = ~stated.any(-1, keepdim=True)
            is_implied = is_unstated & (choices == 0) if self.is_pgm else is_unstated
            allowed.append(stated.index_select(-1, choices) | is_implied)
        return torch.stack(allowed).all(0)
