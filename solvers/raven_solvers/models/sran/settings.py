"""Define SRAN's settings. The defaults are the published sizes."""

from pydantic import Field

from raven_solvers.layers.resnet_settings import BackboneSettings
from raven_solvers.models.baselines.rule_bits import RuleBitSettings


class SRANSettings(RuleBitSettings, BackboneSettings):
    """Holds the sizes of the three ResNets, the dropout and the weight of the rule loss."""

    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout before the last layer of a rule vector."""

    def idle(self) -> dict[str, str]:
        return {} if self.rule_weight else {"rule_labels": "model.rule_weight is 0"}
