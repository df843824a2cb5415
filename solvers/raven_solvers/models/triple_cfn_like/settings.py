"""Define the settings of the stand-in for Triple-CFN."""

from pydantic import Field

from raven_solvers.models.rs_tran.settings import RSTranSettings
from raven_solvers.settings import Integer


class TripleCFNLikeSettings(RSTranSettings):
    """Holds RS-Tran's settings, the number of concepts, and the weight of decorrelation."""

    concepts: Integer = Field(2, ge=1, le=64)
    """Learned tokens that read the given lines from each viewpoint."""
    decorrelation_weight: float = Field(1 / 200, ge=0)
    """Weight of the loss on the covariances between the features of the line vectors."""

    def idle(self) -> dict[str, str]:
        # The cross-attention has heads, whatever the mixers are.
        return {key: reason for key, reason in super().idle().items() if key != "heads"}
