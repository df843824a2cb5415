"""Define Johnny's settings."""

from typing import ClassVar, Literal

from pydantic import Field, model_validator

from raven_data.families.family import family_of
from raven_data.families.layouts import Layout
from raven_data.records import Label
from raven_solvers.layers.mixers.settings import MixerSettings
from raven_solvers.settings import Integer

_ENUMERATION = ("temperature", "enumeration_share")
_CODEBOOK = (
    "commitment_weight",
    "codebook_weight",
    "reconstruction_weight",
    "reconstruction_share",
    "reduction",
    "codebook_update",
    "codebook_warmup",
    "reseed_after",
)


class JohnnySettings(MixerSettings):
    """Holds settings whose defaults are ACT3 as the paper prints it."""

    late: ClassVar[frozenset[str]] = frozenset(
        {"enumeration_weight", "synthetic_options", *_ENUMERATION}
    )
    takes_fewer_options: ClassVar[bool] = True

    columns: bool = True
    """Reason along columns as well as rows. RAVEN's rules need rows only."""

    codebook_size: Integer = Field(256, ge=0, le=65_536)
    """K, the vectors in the representation space; 0 for none (ACT1)."""
    commitment_weight: float = Field(1.0, ge=0)
    """Weight of ℓ1, which pulls tokens towards their vectors."""
    codebook_weight: float = Field(0.25, ge=0)
    """λ, the weight of ℓ2, which pulls vectors towards their tokens."""
    reconstruction_weight: float = Field(1.0, ge=0)
    """Weight of ℓ3, the error of panels rebuilt from their vectors."""
    reconstruction_share: float = Field(1.0, gt=0, le=1)
    """Share of a batch's panels that ℓ3 samples; 1 is exact."""
    reduction: Literal["sum", "mean"] = "sum"
    """Whether ℓ1 to ℓ4 are summed within a problem, as printed, or averaged."""
    codebook_update: Literal["gradient", "moving_average"] = "gradient"
    """Train the vectors by ℓ2 and ℓ3, or keep each at a moving average of its tokens."""
    codebook_warmup: float = Field(0.0, ge=0, le=1)
    """Share of the steps over which ℓ1 to ℓ3 rise to their weights."""
    reseed_after: Integer = Field(0, ge=0)
    """Steps a vector may go unused before a live token replaces it; 0 for never."""

    enumeration_weight: float = Field(1.0, ge=0)
    """Weight of ℓ4, sub-enumeration, in the late stage; 0 for none (ACT2)."""
    temperature: float = Field(0.01, gt=0)
    """τ, which divides the scores in ℓ4."""
    enumeration_share: float = Field(1.0, gt=0, le=1)
    """Share of a batch's (problem, position) pairs that ℓ4 samples; 1 is exact."""
    synthetic_options: Integer = Field(0, ge=0, le=1024)
    """Wrong options made of codebook vectors, which join the real ones in the late stage."""

    rule_labels: Literal["none", "raven", "pgm"] = "none"
    """The data's kind of rule labels, raven or pgm, to train on them (ℓ5); or none."""
    rule_weight: float = Field(1.0, gt=0)
    """Weight of ℓ5, rule supervision."""
    rule_temperature: float = Field(0.1, gt=0)
    """Where the learned temperature of ℓ5 starts."""

    @model_validator(mode="after")
    def _check_combination(self) -> "JohnnySettings":
        if self.enumeration_weight and self.codebook_size < 2:
            raise ValueError(
                f"sub-enumeration needs a codebook_size of at least 2, got {self.codebook_size}; "
                "raise it, or set enumeration_weight to 0"
            )
        if self.synthetic_options and self.codebook_size < 2:
            raise ValueError(
                f"synthetic options need a codebook_size of at least 2, got {self.codebook_size}; "
                "raise it, or set synthetic_options to 0"
            )
        return self

    def labels_needed(self) -> set[Label]:
        return set() if self.rule_labels == "none" else {"rules"}

    def composes(self) -> bool:
        return self.codebook_size > 0

    def check_layout(self, layout: Layout) -> None:
        kind = family_of(layout).rule_labels
        if self.rule_labels not in ("none", kind):
            raise ValueError(
                f"model.rule_labels is {self.rule_labels}, but {layout.name} has another kind; "
                f"set it to {kind}"
            )

    def idle(self) -> dict[str, str]:
        idle = super().idle()
        if not self.enumeration_weight:
            idle |= dict.fromkeys(_ENUMERATION, "model.enumeration_weight is 0")
        if self.codebook_update == "moving_average":
            idle["codebook_weight"] = "model.codebook_update is moving_average"
        if not self.reconstruction_weight:
            idle["reconstruction_share"] = "model.reconstruction_weight is 0"
        if not self.codebook_size:
            idle |= dict.fromkeys(_CODEBOOK, "model.codebook_size is 0")
        if self.rule_labels == "none":
            idle |= dict.fromkeys(("rule_weight", "rule_temperature"), "model.rule_labels is none")
        return idle
