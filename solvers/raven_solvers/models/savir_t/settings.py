"""Define SAViR-T's settings. The defaults are the published sizes."""

from pydantic import Field

from raven_solvers.layers.resnet_settings import BackboneSettings
from raven_solvers.settings import Integer

_LAYER_DROPOUT_SHARE = 0.2


class SAViRTSettings(BackboneSettings):
    """Holds the sizes of the ResNet and of the transformer layer, and the dropout."""

    heads: Integer = Field(5, ge=1, le=64)
    """Attention heads."""
    head_dim: Integer = Field(64, ge=1, le=1024)
    """Width of each head."""
    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout before the last layer of a rule vector. The transformer layer has a fifth of it."""

    @property
    def layer_dropout(self) -> float:
        return _LAYER_DROPOUT_SHARE * self.dropout
