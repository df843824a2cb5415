"""Define LEN's settings. The defaults are the published sizes."""

from pydantic import Field

from raven_solvers.models.baselines.settings import halved
from raven_solvers.settings import Integer, ModelSettings


class LENSettings(ModelSettings):
    """Holds the sizes of the Logic Embedding Network."""

    convolutions: Integer = Field(4, ge=1, le=6)
    """Layers of each of the two CNNs. Each halves the panel's side."""
    channels: Integer = Field(32, ge=1)
    """Of each layer of the CNNs."""
    width: Integer = Field(256, ge=1)
    """Of a panel's vector and of the head; the triple networks are four to two times as wide."""

    def check_panel_size(self, size: int) -> None:
        # With one place left, the global CNN's batch norm meets a single value in a batch of one.
        if halved(size, self.convolutions, padding=0) < 2:
            raise ValueError(
                f"with model.convolutions={self.convolutions}, data.size must be at least "
                f"{3 * 2**self.convolutions - 1}, got {size}"
            )
