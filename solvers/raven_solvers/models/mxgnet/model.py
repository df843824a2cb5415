"""Assemble MXGNet from a CNN, a graph and a residual network for each line, and one head."""

from typing import Any

import torch
from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.problem import N_OPTIONS
from raven_solvers.layers.matrices import Lines
from raven_solvers.layers.resnet import BasicBlock
from raven_solvers.model import AnswerLoss, Panels, Rules, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import (
    as_images,
    halving_convolutions,
    mlp,
    rule_bit_loss,
    with_shuffled_options,
)
from raven_solvers.models.baselines.settings import halved
from raven_solvers.models.mxgnet.graph import MultiplexGraph
from raven_solvers.models.mxgnet.settings import MXGNetSettings


class MXGNet(nn.Module):
    """Describes each of the ten lines by a map, and scores all options from the stack of maps."""

    static_graph = True

    def __init__(self, settings: MXGNetSettings, size: int) -> None:
        super().__init__()
        self.settings, channels = settings, settings.channels
        self.side = halved(size, settings.convolutions, padding=1)
        self.lines = Lines(columns=settings.columns)
        self.to_maps = halving_convolutions([1] + [channels] * (settings.convolutions - 1), 1)
        self.to_nodes = halving_convolutions([channels, channels], 1)
        self.graph = MultiplexGraph(channels, self.side**2)
        self.of_line = nn.Sequential(
            BasicBlock(3 * channels + self.graph.n_outputs, 4 * channels, 3, stride=2),
            BasicBlock(4 * channels, 2 * channels, 3),
        )
        stacked = self.lines.n_directions * self.lines.n_lines * 2 * channels
        self.compare = BasicBlock(stacked, 8 * channels, 3)
        self.head = mlp(8 * channels, 8 * channels, N_OPTIONS + settings.n_rule_bits)

    def forward(self, panels: Panels) -> Scores:
        return self._outputs(panels)[:, :N_OPTIONS]

    def compile(self, **options: Any) -> None:
        self._outputs = torch.compile(self._outputs, **options)  # type: ignore[method-assign]

    def losses(
        self,
        panels: Panels,
        targets: Targets,
        answer_loss: AnswerLoss,
        rules: Rules | None,
        rng: torch.Generator,
    ) -> dict[str, Scalar]:
        if self.settings.shuffle_options:
            panels, targets = with_shuffled_options(panels, targets, rng)
        scores, logits = self._outputs(panels).tensor_split([N_OPTIONS], 1)
        answer = answer_loss(scores, targets)
        if rules is None:
            return {"total": answer}
        of_rules = rule_bit_loss(logits, rules)
        total = answer + self.settings.rule_weight * of_rules
        return {"total": total, "answer": answer, "rules": of_rules}

    def _outputs(self, panels: Panels) -> Float[Tensor, "batch output"]:
        """Return the scores, followed by the logits of the rule bits."""
        maps = self.to_maps(as_images(panels))
        maps, nodes = (
            self.lines(each.unflatten(0, panels.shape[:2])).flatten(0, 2)  # line cell channel y x
            for each in (maps, self.to_nodes(maps))
        )
        edges = self.graph(rearrange(nodes, "line cell channel y x -> line cell (y x) channel"))
        edges = rearrange(edges, "line (y x) channel -> line channel y x", y=self.side)
        joined = torch.cat([maps.flatten(1, 2), F.interpolate(edges, maps.shape[-2:])], 1)
        lines = self.of_line(joined.contiguous(memory_format=torch.channels_last))
        stack = rearrange(lines, "(batch line) dim y x -> batch (line dim) y x", batch=len(panels))
        return self.head(self.compare(stack).mean((2, 3)))
