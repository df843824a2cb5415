"""Define the baselines' settings. The defaults are the published sizes."""

from pydantic import Field, model_validator

from raven_data.records import Label
from raven_solvers.settings import Integer, ModelSettings

_LEAST_COPINET_SIZE = 9  # below it, batch norm meets a single value in a batch of one


def halved(size: int, times: int, padding: int) -> int:
    """Return the side of a map after `times` 3 x 3 convolutions of stride 2."""
    for _ in range(times):
        size = (size + 2 * padding - 1) // 2
    return size


class SCLSettings(ModelSettings):
    """Holds the sizes of the Scattering Compositional Learner."""

    convolutions: Integer = Field(4, ge=1, le=6)
    """Layers of the CNN. Each halves the panel's side."""
    channels: Integer = Field(32, ge=2)
    """Of the CNN's later half, each read as one object; the earlier half has half as many."""
    features: Integer = Field(80, ge=2)
    """Attributes per panel."""
    groups: Integer = Field(10, ge=1)
    """Parts of the features that share the attribute network."""
    experts: Integer = Field(5, ge=2)
    """Relation networks, which all features share."""
    expert_width: Integer = Field(64, ge=2)
    """First hidden layer of a relation network; the second is half as wide."""
    width: Integer = Field(128, ge=1)
    """Hidden layer of the attribute network and of the head."""

    @model_validator(mode="after")
    def _check_groups(self) -> "SCLSettings":
        if self.features % self.groups or self.features == self.groups:
            raise ValueError(
                "model.groups must divide model.features into parts of 2 or more, "
                f"got {self.groups} and {self.features}"
            )
        return self


class CoPINetSettings(ModelSettings):
    """Holds the sizes of CoPINet."""

    channels: Integer = Field(64, ge=1)
    """Of the stem. Each of the two contrast stages doubles them."""
    attributes: Integer = Field(10, ge=1)
    """How many the rule branch infers a rule for."""
    rules: Integer = Field(6, ge=2)
    """How many it chooses among for each attribute."""

    def check_panel_size(self, size: int) -> None:
        if size < _LEAST_COPINET_SIZE:
            raise ValueError(f"data.size must be at least {_LEAST_COPINET_SIZE}, got {size}")


class WReNSettings(ModelSettings):
    """Holds the sizes of WReN, its dropout and the weight of its rule loss."""

    convolutions: Integer = Field(4, ge=1, le=6)
    """Layers of the CNN. Each halves the panel's side."""
    channels: Integer = Field(32, ge=1)
    """Of each layer of the CNN."""
    width: Integer = Field(256, ge=1)
    """Of a panel's vector and of the head; the pair network is twice as wide."""
    dropout: float = Field(0.5, ge=0, lt=1)
    """Dropout before the last layer."""
    rule_weight: float = Field(10.0, ge=0)
    """Weight of the loss on the rule labels; at 0, none are needed."""

    def labels_needed(self) -> set[Label]:
        return {"rules"} if self.rule_weight else set()

    def check_panel_size(self, size: int) -> None:
        if halved(size, self.convolutions, padding=0) < 1:
            raise ValueError(
                f"with model.convolutions={self.convolutions}, data.size must be at least "
                f"{2 ** (self.convolutions + 1) - 1}, got {size}"
            )


class OptionsOnlySettings(ModelSettings):
    """Holds the sizes of the control that sees only the options."""

    convolutions: Integer = Field(4, ge=1, le=6)
    """Layers of the CNN. Each halves the panel's side."""
    channels: Integer = Field(32, ge=1)
    """Of each layer of the CNN."""
    width: Integer = Field(128, ge=1)
    """Of an option's vector and of the head."""
