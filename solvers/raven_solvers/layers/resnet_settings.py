"""Define the settings of models that see through a ResNet."""

from pydantic import Field

from raven_solvers.settings import Integer, ModelSettings


class BackboneSettings(ModelSettings):
    """Holds the sizes of a ResNet. The defaults are those of ResNet-18."""

    resize: Integer = Field(224, ge=0, le=1024)
    """Side in pixels to which the ResNet first enlarges a panel; 0 leaves it as it is."""
    channels: Integer = Field(64, ge=1, le=1024)
    """Of the first stage. The last stage's channels set the width of all layers that follow."""
    stages: Integer = Field(4, ge=1, le=6)
    """Stages of the ResNet. Each after the first halves the side and doubles the channels."""
    blocks: Integer = Field(2, ge=1, le=32)
    """Residual blocks in each stage."""
    kernel: Integer = Field(7, ge=2, le=15)
    """Side of the first convolution, which together with a max-pool quarters the panel's side."""

    @property
    def n_features(self) -> int:
        return self.channels << (self.stages - 1)

    def check_panel_size(self, size: int) -> None:
        # A last map of one place would leave batch norm a single value in a batch of one, and
        # leave a token nothing to attend to.
        key, side = ("model.resize", self.resize) if self.resize else ("data.size", size)
        if side <= (stride := 2 << self.stages):
            raise ValueError(
                f"with model.stages={self.stages}, {key} must be at least {stride + 1}, got {side}"
            )
