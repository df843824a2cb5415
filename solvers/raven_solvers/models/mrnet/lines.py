"""Encode the lines of a problem at three scales, for MRNet and RS-CNN.

A *line* is a row or a column of the 3 x 3 matrix. At 80 pixels the scales have 20 x 20, 5 x 5 and
1 x 1 places.
"""

from typing import NamedTuple

from einops import rearrange
from jaxtyping import Float
from torch import Tensor, nn

from raven_solvers.layers.convolutions import conv_unit, normed_conv, unpadded_unit
from raven_solvers.layers.matrices import Lines
from raven_solvers.layers.resnet import BasicBlock
from raven_solvers.model import Panels
from raven_solvers.models.baselines.layers import as_images
from raven_solvers.models.baselines.settings import halved
from raven_solvers.models.mrnet.settings import ScaleSettings

# The two given lines, and then the third as each option completes it. The channel is last, as it
# is in memory throughout, which makes the convolutions quicker.
LineMaps = Float[Tensor, "batch direction line _y _x _channel"]


class Scale(NamedTuple):
    """Describes the maps of one scale."""

    channels: int
    kernel: int  # 1 where a map has a single place


def scales(settings: ScaleSettings) -> list[Scale]:
    """Return the three scales, finest first."""
    channels = settings.channels
    return [Scale(channels, 3), Scale(2 * channels, 3), Scale(4 * channels, 1)]


def stacked(maps: Float[Tensor, "*batch y x channel"]) -> Float[Tensor, "map channel y x"]:
    """Flatten the leading axes and put the channel first, as a convolution expects."""
    return maps.flatten(0, -4).permute(0, 3, 1, 2)


class LineNetwork(nn.Module):
    """Fuses the maps of each line's three panels at one scale.

    Rows and columns share all but the last layer.
    """

    def __init__(self, scale: Scale, settings: ScaleSettings, *, bias: bool) -> None:
        super().__init__()
        channels, kernel = scale
        self.lines = Lines(columns=settings.columns)
        self.shared = nn.Sequential(
            nn.Conv2d(3 * channels, channels, kernel, padding=kernel // 2, bias=False),
            *(BasicBlock(channels, channels, kernel) for _ in range(settings.line_depth)),
        )
        self.directions = nn.ModuleList()
        for _ in range(self.lines.n_directions):
            layer = normed_conv(channels, channels, kernel)
            if not bias:
                layer[1].register_parameter("bias", None)
            self.directions.append(layer)

    def forward(self, maps: Float[Tensor, "batch panel y x channel"]) -> LineMaps:
        joined = rearrange(
            self.lines(maps),
            "batch direction line cell y x channel -> direction batch line y x (cell channel)",
        )
        # Both directions pass together, so that batch norm treats them in training as in scoring.
        shared = self.shared(stacked(joined)).chunk(len(self.directions))
        lines = [
            rearrange(
                layer(own), "(batch line) channel y x -> batch line y x channel", batch=len(maps)
            )
            for layer, own in zip(self.directions, shared, strict=True)
        ]
        return rearrange(lines, "direction batch ... -> batch direction ...")


class LineEncoder(nn.Module):
    """Encodes each panel alone at three scales, and then each line at each scale.

    `bias` says whether the last batch norm of a line has one.
    """

    def __init__(self, settings: ScaleSettings, size: int, *, bias: bool) -> None:
        super().__init__()
        fine, middle, coarse = (scale.channels for scale in scales(settings))
        # The last kernel covers what is left of the map, which is the authors' 3 x 3 at 80 pixels.
        side = halved(size, 5, padding=1)
        self.stages = nn.ModuleList(
            [
                nn.Sequential(conv_unit(1, fine // 2, 7, 2), conv_unit(fine // 2, fine, 3, 2)),
                nn.Sequential(conv_unit(fine, fine, 3, 2), conv_unit(fine, middle, 3, 2)),
                nn.Sequential(
                    conv_unit(middle, middle, 3, 2), unpadded_unit(middle, coarse, (side, side))
                ),
            ]
        )
        self.networks = nn.ModuleList(
            LineNetwork(scale, settings, bias=bias) for scale in scales(settings)
        )

    def forward(self, panels: Panels) -> list[LineMaps]:
        maps, by_scale = as_images(panels), []
        for stage, network in zip(self.stages, self.networks, strict=True):
            maps = stage(maps)
            by_scale.append(network(maps.permute(0, 2, 3, 1).unflatten(0, panels.shape[:2])))
        return by_scale
