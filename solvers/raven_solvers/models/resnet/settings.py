"""Define the settings of ResNet and of ResNet with DRT. The defaults are the published sizes."""

from pydantic import Field

from raven_data.families.layouts import Layout
from raven_solvers.layers.resnet_settings import BackboneSettings
from raven_solvers.models.baselines.rule_bits import RuleBitSettings
from raven_solvers.settings import Integer


class ResNetSettings(RuleBitSettings, BackboneSettings):
    """Holds the sizes of the ResNet, its dropout and the weights of its further losses."""

    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout before the last layer."""
    structure_weight: float = Field(0.0, ge=0)
    """Weight of the loss on which nodes the layout's tree has."""
    shuffle_options: bool = False
    """Train on the options in a random order, since each place has weights of its own."""

    def check_layout(self, layout: Layout) -> None:
        super().check_layout(layout)
        if self.structure_weight and not layout.structure:
            raise ValueError("model.structure_weight must be 0 on PGM, which has no layout trees")


class DRTSettings(ResNetSettings):
    """Holds the ResNet's settings, and the size of the vectors that name the tree's nodes."""

    label_dim: Integer = Field(300, ge=1, le=8192)
    """Length of the fixed vector that stands for a node's label."""

    def check_layout(self, layout: Layout) -> None:
        if not layout.structure:
            raise ValueError("DRT follows a layout's tree, and PGM has none; use resnet")
        super().check_layout(layout)
