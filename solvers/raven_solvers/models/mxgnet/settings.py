"""Define MXGNet's settings. The defaults are the published sizes, where those are known."""

from pydantic import Field

from raven_solvers.models.baselines.rule_bits import RuleBitSettings
from raven_solvers.settings import Integer


class MXGNetSettings(RuleBitSettings):
    """Holds the sizes of MXGNet, and the weight of its rule loss."""

    rule_weight: float = Field(10.0, ge=0)
    """Weight of the loss on the rule labels; at 0, none are needed."""
    convolutions: Integer = Field(4, ge=2, le=6)
    """Layers of the CNN. Each halves the panel's side, and the last map's cells are the nodes."""
    channels: Integer = Field(32, ge=4, multiple_of=4)
    """Features of a node. The widths of all other layers are in proportion."""
    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""
    shuffle_options: bool = False
    """Train on the options in a random order, since each place has weights of its own."""

    def check_panel_size(self, size: int) -> None:
        # With one node, the head's batch norm meets a single value in a batch of one.
        if size <= 2**self.convolutions:
            raise ValueError(
                f"with model.convolutions={self.convolutions}, data.size must be at least "
                f"{2**self.convolutions + 1}, got {size}"
            )
