"""Implement CoPINet.

It is from Zhang, Jia, Gao, Zhu, Lu and Zhu, "Learning Perceptual Inference by Contrasting".

Each option is scored by how its matrix differs from those of all the options together.
"""

import torch
from einops import rearrange, repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT, N_OPTIONS
from raven_solvers.hooks import binary_cross_entropy
from raven_solvers.model import Panels, Scalar, Scores, Targets
from raven_solvers.models.baselines.layers import as_images, mlp
from raven_solvers.models.baselines.settings import CoPINetSettings

# Panels of the two given lines, and the two that an option completes. They are slices because a
# GPU would have to wait for a list of indices to be copied to it.
_ROWS = (slice(0, 3), slice(3, 6), slice(6, 8))
_COLUMNS = tuple(slice(column, N_CONTEXT, 3) for column in range(3))


def _normed_conv(inputs: int, outputs: int, kernel: int = 3, stride: int = 1) -> nn.Sequential:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, padding=kernel // 2, bias=False),
        nn.BatchNorm2d(outputs),
    )


def _on_each(layer: nn.Module, maps: Tensor) -> Tensor:
    """Apply a 2-d layer to maps that have two leading axes."""
    return layer(maps.flatten(0, 1)).unflatten(0, maps.shape[:2])


class LineEncoder(nn.Module):
    """Computes a feature map for each row and column, blind to the order of its panels."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.stem = nn.Sequential(
            _normed_conv(1, channels, kernel=7, stride=2), nn.ReLU(), nn.MaxPool2d(3, 2, padding=1)
        )
        self.directions = nn.ModuleList(_normed_conv(channels, channels) for _ in range(2))

    def forward(self, panels: Panels) -> Float[Tensor, "batch line channel y x"]:
        """Encode the two given rows, then a third for each option present, each plus its column."""
        maps = self.stem(as_images(panels)).unflatten(0, panels.shape[:2])
        encoded = []
        for lines, layer in zip((_ROWS, _COLUMNS), self.directions, strict=True):
            *given, start = (maps[:, line].sum(1, keepdim=True) for line in lines)
            sums = torch.cat([*given, start + maps[:, N_CONTEXT:]], 1)
            encoded.append(_on_each(layer, sums).relu())
        rows, columns = encoded
        return rows + columns


class ContrastStage(nn.Module):
    """Takes away what the options have in common, then halves the maps in a residual block."""

    def __init__(self, channels: int, rule_dim: int) -> None:
        super().__init__()
        self.read_rule = mlp(rule_dim, rule_dim, rule_dim)
        self.common = _normed_conv(channels + rule_dim, channels)
        self.body = nn.Sequential(
            _normed_conv(channels, 2 * channels, stride=2),
            nn.ReLU(),
            _normed_conv(2 * channels, 2 * channels),
        )
        self.skip = _normed_conv(channels, 2 * channels, kernel=1, stride=2)

    def forward(
        self,
        maps: Float[Tensor, "batch option channel side side"],
        rule: Float[Tensor, "batch dim"],
    ) -> Float[Tensor, "batch option doubled halved halved"]:
        side = maps.shape[-1]
        rule_map = repeat(self.read_rule(rule), "batch dim -> batch dim y x", y=side, x=side)
        contrasts = maps - self.common(torch.cat([maps.sum(1), rule_map], 1))[:, None]
        return (_on_each(self.body, contrasts) + _on_each(self.skip, contrasts)).relu()


class CoPINet(nn.Module):
    """Infers the rules from the context, and scores the options through two contrast stages."""

    static_graph = True

    def __init__(self, settings: CoPINetSettings, size: int) -> None:
        super().__init__()
        channels = settings.channels
        self.encoder = LineEncoder(channels)
        self.rule_encoder = LineEncoder(channels)
        self.rule_logits = nn.Linear(channels, settings.attributes * settings.rules)
        self.rule_basis = nn.Linear(settings.rules, channels, bias=False)
        self.stages = nn.ModuleList(ContrastStage(each * channels, channels) for each in (1, 2))
        self.head = mlp(4 * channels, 4 * channels, 1)

    def forward(self, panels: Panels) -> Scores:
        summary = self.rule_encoder(panels[:, :N_CONTEXT]).sum(1).mean((2, 3))
        logits = rearrange(
            self.rule_logits(summary),
            "batch (attribute rule) -> batch attribute rule",
            rule=self.rule_basis.in_features,
        )
        rule = self.rule_basis(logits.softmax(2)).sum(1)

        given, completed = self.encoder(panels).split([2, N_OPTIONS], 1)
        maps = given.sum(1, keepdim=True) + completed
        for stage in self.stages:
            maps = stage(maps, rule)
        return self.head(maps.mean((3, 4))).squeeze(2)

    def losses(self, panels: Panels, targets: Targets) -> dict[str, Scalar]:
        return {"total": binary_cross_entropy(self(panels), targets)}
