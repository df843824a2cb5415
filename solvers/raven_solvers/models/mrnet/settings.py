"""Define the settings of MRNet and RS-CNN. The defaults are the authors' for RAVEN."""

from pydantic import Field

from raven_solvers.settings import Integer, ModelSettings


class ScaleSettings(ModelSettings):
    """Holds the sizes that MRNet and RS-CNN share."""

    channels: Integer = Field(64, ge=2)
    """Channels at the finest of the three scales. Each coarser one has twice as many."""
    line_depth: Integer = Field(2, ge=0, le=12)
    """Residual blocks of each scale's line network."""
    width: Integer = Field(128, ge=1)
    """Values to which each scale is reduced."""
    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""


class MRNetSettings(ScaleSettings):
    """Holds MRNet's sizes, and says how its loss combines the scales."""

    columns: bool = True
    """Reason along columns as well as rows, as PGM needs."""
    weigh_scales: bool = False
    """Weight each scale's loss by how right its head is, as the authors' second phase does."""


class RSCNNSettings(ScaleSettings):
    """Holds RS-CNN's sizes and its temperature."""

    temperature: float = Field(0.2, gt=0)
    """The number by which similarities are divided, to give scores."""
