"""Define PredRNet's settings."""

from pydantic import Field

from raven_solvers.settings import Integer, ModelSettings


class PredRNetSettings(ModelSettings):
    """Holds settings whose defaults are the authors' for RAVEN."""

    encoder_depth: Integer = Field(4, ge=1, le=6)
    """Residual blocks of the encoder. Each halves the panel's side."""
    channels: Integer = Field(32, ge=1)
    """Channels of the encoder's first block. Each later block adds as many."""
    features: Integer = Field(32, ge=1)
    """Channels that the reasoner reads. Its blocks are four times as wide inside."""
    reasoner_depth: Integer = Field(3, ge=1, le=12)
    """Predictive blocks."""
    pooled: Integer = Field(1024, ge=1)
    """Values to which a matrix's features are averaged for the head."""
    width: Integer = Field(256, ge=1)
    """Hidden layer of the head."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout in each block."""
    head_dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout before the last layer."""
    columns: bool = False
    """Add the score of the transposed matrix, as the authors do on PGM."""
