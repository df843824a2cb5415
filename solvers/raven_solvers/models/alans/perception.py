"""Implement the object CNN, which maps a slot's crop to log-probabilities of its attributes."""

from collections.abc import Collection, Sequence
from itertools import pairwise

import torch
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.model import Panels
from raven_solvers.models.alans.attributes import N_CLASSES, PRESENCE, LogChances
from raven_solvers.models.alans.cases import Group
from raven_solvers.models.alans.crops import crops_of
from raven_solvers.models.alans.settings import AlansSettings

_LENET_SIDE, _LENET_FEATURES = 32, 84
# The logit of presence starts at -6 for a blank crop, and at 6 if any pixel is 40% ink.
_INK_THRESHOLD, _INK_GAIN = 0.2, 30.0


def _lenet() -> nn.Sequential:
    """Build the authors' network, without its last layer."""
    return nn.Sequential(
        *(
            layer
            for inputs, outputs in pairwise((1, 6, 16))
            for layer in (
                nn.Conv2d(inputs, outputs, 5),
                nn.BatchNorm2d(outputs),
                nn.Softplus(),
                nn.MaxPool2d(2),
            )
        ),
        nn.Flatten(),
        nn.Linear(16 * 5 * 5, 120),
        nn.Softplus(),
        nn.Linear(120, _LENET_FEATURES),
        nn.Softplus(),
    )


def _strided(width: int, side: int) -> nn.Sequential:
    """Build a CNN that halves the crop three times, and then gives 8 * width features."""
    channels = (1, width, 2 * width, 2 * width)
    return nn.Sequential(
        *(
            layer
            for kernel, (inputs, outputs) in zip((6, 4, 4), pairwise(channels), strict=True)
            for layer in (
                nn.Conv2d(inputs, outputs, kernel, stride=2, padding=kernel // 2 - 1, bias=False),
                nn.BatchNorm2d(outputs),
                nn.ReLU(inplace=True),
            )
        ),
        nn.Flatten(),
        nn.Linear(channels[-1] * (side // 8) ** 2, 8 * width, bias=False),
        nn.BatchNorm1d(8 * width),
        nn.ReLU(inplace=True),
    )


class ObjectNetwork(nn.Module):
    """Classifies the presence, type, size and colour of the object in each slot."""

    def __init__(self, settings: AlansSettings) -> None:
        super().__init__()
        self.settings = settings
        self._side = _LENET_SIDE if settings.network == "separate" else settings.crop_size
        if settings.network == "separate":
            n_features, trunks = _LENET_FEATURES, {name: _lenet() for name in N_CLASSES}
        else:
            n_features, trunks = (
                8 * settings.width,
                {"shared": _strided(settings.width, settings.crop_size)},
            )
        self._served = {name: [name] if name in N_CLASSES else list(N_CLASSES) for name in trunks}
        # The suffixes are needed because every module has a method named `type`.
        self.trunks = nn.ModuleDict({f"{name}_trunk": each for name, each in trunks.items()})
        self.heads = nn.ModuleDict(
            {f"{name}_head": nn.Linear(n_features, count) for name, count in N_CLASSES.items()}
        )
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(
        self, panels: Panels, groups: Sequence[Group], learning: Collection[str] = ()
    ) -> list[LogChances]:
        """Return each group's log-probabilities.

        Only the attributes in `learning` pass gradients back.
        """
        crops = [
            torch.cat(
                [
                    crops_of(panels[problems], layout, component, self._side)
                    for layout, component, problems in group.shares
                ]
            )
            for group in groups
        ]
        # All crops go in one pass, so that batch norm sees the mix of layouts that it will keep.
        found = self._classify(torch.cat([each.flatten(0, 2) for each in crops]), learning)
        shapes = [each.shape[:3] for each in crops]
        counts = [shape.numel() for shape in shapes]
        return [
            {name: each.split(counts)[index].unflatten(0, shape) for name, each in found.items()}
            for index, shape in enumerate(shapes)
        ]

    def _classify(
        self, crops: Float[Tensor, "crop side side"], learning: Collection[str]
    ) -> dict[str, Tensor]:
        logits = {}
        for trunk, names in self._served.items():
            with torch.set_grad_enabled(any(name in learning for name in names)):
                features = self.trunks[f"{trunk}_trunk"](crops[:, None])
            for name in names:
                with torch.set_grad_enabled(name in learning):
                    logits[name] = self.heads[f"{name}_head"](features)
        if self.settings.ink_prior:
            inked = _INK_GAIN * (crops.amax((1, 2)) - _INK_THRESHOLD).clamp(max=_INK_THRESHOLD)
            logits[PRESENCE] = logits[PRESENCE] + torch.stack([torch.zeros_like(inked), inked], 1)
        return {name: each.log_softmax(1) for name, each in logits.items()}
