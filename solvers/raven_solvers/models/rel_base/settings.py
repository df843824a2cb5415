"""Define Rel-Base's settings."""

from pydantic import Field, field_validator

from raven_solvers.settings import Integer, ModelSettings


class RelBaseSettings(ModelSettings):
    """Holds settings whose defaults are the authors'."""

    channels: Integer = Field(64, ge=1)
    """Channels of the encoder's first three layers."""
    features: Integer = Field(16, ge=4)
    """Channels of its last layer, whose map is a sixteenth of the panel's side."""
    kernel: Integer = Field(7, ge=1)
    """Side of the encoder's kernels, which is odd."""
    reasoner_channels: Integer = Field(64, ge=1)
    """Channels of the reasoner's first and last layers. The two between have twice as many."""
    reasoner_kernel: Integer = Field(7, ge=1)
    """Length of the reasoner's kernels, which is odd."""
    pooled: Integer = Field(16, ge=1)
    """Length to which each of the reasoner's channels is averaged for the head."""
    width: Integer = Field(512, ge=1)
    """Hidden layer of the head."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout of whole channels in the encoder, and of whole places in the reasoner."""
    head_dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout before the last layer."""

    @field_validator("kernel", "reasoner_kernel")
    @classmethod
    def _check_odd(cls, kernel: int) -> int:
        if kernel % 2 == 0:
            raise ValueError(f"a kernel must be odd, so that it has a middle, got {kernel}")
        return kernel
