"""Implement WReN.

It is from Barrett, Hill, Santoro, Morcos and Lillicrap, "Measuring Abstract Reasoning in Neural
Networks".
"""

from typing import Any

import torch
from einops import repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.families.family import PGM
from raven_data.problem import N_CONTEXT, N_OPTIONS
from raven_solvers.model import AnswerLoss, Panels, Rules, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import PanelCNN, cell_tags, mlp, rule_bit_loss
from raven_solvers.models.baselines.settings import WReNSettings

_N_CELLS = N_CONTEXT + 1
_N_RULE_BITS = len(PGM.rule_columns)  # RAVEN's nine use the first of them


class WReN(nn.Module):
    """Applies a relation network to the pairs of panels in each completed matrix."""

    static_graph = True
    cell_tags: Tensor

    def __init__(self, settings: WReNSettings, size: int) -> None:
        super().__init__()
        self.register_buffer("cell_tags", cell_tags(), persistent=False)
        self.rule_weight = settings.rule_weight
        width = settings.width
        self.cnn = PanelCNN([settings.channels] * settings.convolutions, size, padding=0)
        self.embed = nn.Linear(settings.channels * self.cnn.n_places + _N_CELLS, width)
        self.relate = nn.Sequential(mlp(*[2 * width] * 4, width), nn.ReLU())
        self.head = nn.Sequential(
            mlp(width, width, width),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(width, 1 + _N_RULE_BITS),
        )

    def forward(self, panels: Panels) -> Scores:
        return self._outputs(panels)[..., 0]

    def compile(self, **options: Any) -> None:
        self._outputs = torch.compile(self._outputs, **options)  # type: ignore[method-assign]

    def losses(
        self, panels: Panels, targets: Targets, rules: Rules | None, answer_loss: AnswerLoss
    ) -> dict[str, Scalar]:
        outputs = self._outputs(panels)
        answer = answer_loss(outputs[..., 0], targets)
        if rules is None or not self.rule_weight:
            return {"total": answer}
        # The datasets' `meta_target`: which rules and attributes occur, but not which go together.
        of_rules = rule_bit_loss(outputs[..., 1 : 1 + rules.shape[2]].sum(1), rules)
        return {"total": answer + self.rule_weight * of_rules, "answer": answer, "rules": of_rules}

    def _outputs(self, panels: Panels) -> Float[Tensor, "batch option output"]:
        """Return each option's score, followed by its share of the rule logits."""
        tags = repeat(self.cell_tags, "panel cell -> batch panel cell", batch=len(panels))
        vectors = self.embed(torch.cat([self.cnn(panels).flatten(2), tags], 2))
        context, options = vectors.split([N_CONTEXT, N_OPTIONS], 1)
        # The context's own pairs are in every option's matrix, but pass the pair network once.
        shared = self._pairs(context, context).sum((1, 2))
        own = self._pairs(options, context).sum(2) + self._pairs(context, options).sum(1)
        return self.head(shared[:, None] + own)

    def _pairs(
        self, firsts: Float[Tensor, "batch first dim"], seconds: Float[Tensor, "batch second dim"]
    ) -> Float[Tensor, "batch first second dim"]:
        pairs = torch.broadcast_tensors(firsts[:, :, None], seconds[:, None])
        return self.relate(torch.cat(pairs, 3))
