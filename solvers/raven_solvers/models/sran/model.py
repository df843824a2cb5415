"""Assemble SRAN from three ResNets, which see single panels, lines, and pairs of lines."""

from typing import Any

import torch
from torch import nn

from raven_solvers.layers.matrices import Lines
from raven_solvers.layers.resnet import Backbone
from raven_solvers.model import AnswerLoss, Panels, Rules, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import rule_bit_loss
from raven_solvers.models.sran.fusion import Fusion, RuleVectors, agreements, in_both_orders
from raven_solvers.models.sran.settings import SRANSettings


class SRAN(nn.Module):
    """Prefers the option whose line shares with each given line the rule that those two share."""

    static_graph = True

    def __init__(self, settings: SRANSettings, size: int) -> None:
        super().__init__()
        width = settings.n_features
        self.lines = Lines(columns=settings.columns)
        self.see_panel, self.see_line, self.see_pair = (Backbone(settings, n) for n in (1, 3, 6))
        self.fusion = Fusion(width, settings.dropout)
        self.rule_weight = settings.rule_weight
        # The authors always build this layer, though without the rule loss it never trains.
        self.rule_head = (
            nn.Linear(self.lines.n_directions * width, settings.n_rule_bits)
            if settings.rule_weight
            else None
        )

    def forward(self, panels: Panels) -> Scores:
        return agreements(self._rule_vectors(panels)).sum(1)

    def compile(self, **options: Any) -> None:
        compiled = torch.compile(self._rule_vectors, **options)
        self._rule_vectors = compiled  # type: ignore[method-assign]

    def losses(
        self, panels: Panels, targets: Targets, answer_loss: AnswerLoss, rules: Rules | None
    ) -> dict[str, Scalar]:
        vectors = self._rule_vectors(panels)
        answer = answer_loss(agreements(vectors).sum(1), targets)
        if self.rule_head is None or rules is None:
            return {"total": answer}
        of_rules = rule_bit_loss(self.rule_head(vectors[:, 0]), rules)
        return {"total": answer + self.rule_weight * of_rules, "answer": answer, "rules": of_rules}

    def _rule_vectors(self, panels: Panels) -> RuleVectors:
        lines = self.lines(panels)  # batch direction line cell y x, so the cells are channels
        pairs = in_both_orders(self.fusion.pairs(lines))
        return self.fusion(
            self.lines(self.see_panel(panels[:, :, None]).mean(-2)),
            self.see_line(lines).mean(-2),
            self.see_pair(pairs).mean(-2).sum(0),
        )
