"""Score all eight options at once, from a ResNet that takes the 16 panels as its channels."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.families.layouts import Layout
from raven_data.problem import N_OPTIONS, N_PANELS
from raven_solvers.layers.resnet import Backbone
from raven_solvers.model import AnswerLoss, Panels, Rules, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import rule_bit_loss, with_shuffled_options
from raven_solvers.models.resnet.settings import DRTSettings, ResNetSettings
from raven_solvers.models.resnet.tree import (
    N_STRUCTURE_BITS,
    ResidualTree,
    Trees,
    structure_bits,
    trees_of,
)


class _Classifier(nn.Module):
    """Holds the layers and losses that the model has with or without a tree."""

    static_graph = True

    def __init__(self, settings: ResNetSettings, size: int) -> None:
        super().__init__()
        self.settings, width = settings, settings.n_features
        self.n_outputs = [N_OPTIONS, settings.n_rule_bits, N_STRUCTURE_BITS]
        self.backbone = Backbone(settings, N_PANELS)
        self.tree: ResidualTree | None = None
        self.head = nn.Sequential(
            nn.Linear(width, width),
            nn.ReLU(),
            nn.Dropout(settings.dropout),
            nn.Linear(width, sum(self.n_outputs)),
        )

    def compile(self, **options: Any) -> None:
        # A list of layouts would be compiled anew for every batch, so it stays outside.
        self._outputs = torch.compile(self._outputs, **options)  # type: ignore[method-assign]

    def losses(
        self,
        panels: Panels,
        targets: Targets,
        answer_loss: AnswerLoss,
        rules: Rules | None,
        layouts: list[Layout],
        rng: torch.Generator,
    ) -> dict[str, Scalar]:
        settings = self.settings
        if settings.shuffle_options:
            panels, targets = with_shuffled_options(panels, targets, rng)
        needs_trees = self.tree is not None or settings.structure_weight
        trees = trees_of(layouts, panels.device) if needs_trees else None
        scores, of_rules, of_structure = self._outputs(panels, trees).split(self.n_outputs, 1)
        total = answer = answer_loss(scores, targets)
        terms = {}
        if rules is not None:
            terms["rules"] = rule_bit_loss(of_rules, rules)
            total = total + settings.rule_weight * terms["rules"]
        if trees is not None and settings.structure_weight:
            bits = structure_bits(trees).to(of_structure.dtype)
            terms["structure"] = F.binary_cross_entropy_with_logits(of_structure, bits)
            total = total + settings.structure_weight * terms["structure"]
        return {"total": total, "answer": answer, **terms} if terms else {"total": total}

    def _outputs(self, panels: Panels, trees: Trees | None) -> Float[Tensor, "batch output"]:
        """Return the scores, followed by the logits of the rule bits and the structure bits."""
        features = self.backbone(panels).mean(1)
        if self.tree is not None:
            features = features + self.tree(features, trees)
        return self.head(features)


class ResNet(_Classifier):
    """Classifies a stack of panels as one image."""

    def forward(self, panels: Panels) -> Scores:
        return self._outputs(panels, None)[:, :N_OPTIONS]


class ResNetDRT(_Classifier):
    """Adds a residual to the ResNet's features, which follows the tree of the problem's layout."""

    def __init__(self, settings: DRTSettings, size: int) -> None:
        super().__init__(settings, size)
        self.tree = ResidualTree(settings.n_features, settings.label_dim)

    def forward(self, panels: Panels, layouts: list[Layout]) -> Scores:
        return self._outputs(panels, trees_of(layouts, panels.device))[:, :N_OPTIONS]
