"""Finds the rule of each feature on its own, with a loss on the rule labels."""

import torch
from parts import Encoder, Reasoner, RuleHead
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers import ModelSettings


class Settings(ModelSettings):
    channels: tuple[int, ...] = Field((8, 16), min_length=1)
    """Of each convolution of the encoder, which halves the panel's side."""
    features: int = Field(32, ge=1)
    """Numbers that describe a panel."""
    rule_weight: float = Field(1.0, ge=0)
    """Weight of the rule loss. At 0, the model needs no labels and its tables have no mark."""

    def labels_needed(self) -> set[str]:
        return {"rules"} if self.rule_weight else set()


class Model(nn.Module):
    def __init__(self, settings: Settings, size: int) -> None:
        super().__init__()
        self.rule_weight = settings.rule_weight
        self.encoder = Encoder(settings.channels, settings.features, size)
        self.reasoner = Reasoner(settings.features)
        self.rule_head = RuleHead(self.reasoner.width)

    def forward(self, panels: Tensor) -> Tensor:
        scores, _ = self.reasoner(self.encoder(panels))
        return scores

    def losses(
        self, panels: Tensor, targets: Tensor, rules: Tensor | None, progress: float
    ) -> dict[str, Tensor]:
        scores, summaries = self.reasoner(self.encoder(panels))
        answer = F.cross_entropy(scores, targets)
        if rules is None:
            return {"total": answer}
        of_answers = summaries.take_along_dim(targets[:, None, None], 1).squeeze(1)
        of_rules, bits_right = self.rule_head(of_answers, rules)
        # The labels show the way at first, and the answer alone counts at the end.
        total = answer + self.rule_weight * (1 - progress) * of_rules
        return {"total": total, "answer": answer, "rules": of_rules, "bits_right": bits_right}

    def configure_optimizers(self, train):
        """Give the encoder half the rate. The platform's schedule scales both groups."""
        rest = [*self.reasoner.parameters(), *self.rule_head.parameters()]
        groups = [{"params": rest}, {"params": self.encoder.parameters(), "lr": train.lr / 2}]
        return torch.optim.AdamW(groups, lr=train.lr, weight_decay=train.weight_decay)
