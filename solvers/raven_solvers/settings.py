"""Define the base of all settings, and the settings of the training loop.

A run's name leaves out every setting that has its class default. So a default never changes,
and a new setting's default must mean "as before". Values worth retuning belong in presets.
"""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from raven_data.families.layouts import Layout
from raven_data.records import Label


def _read_exponent(value: object) -> object:
    return float(str(value)) if re.fullmatch(r"[0-9.]+[eE]\+?[0-9]+", str(value)) else value


Integer = Annotated[int, BeforeValidator(_read_exponent)]  # also reads 1e4


class Settings(BaseModel):
    """Holds frozen, validated values, each described by the docstring below it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def idle(self) -> dict[str, str]:
        """Return the settings that have no effect given the others, each with the reason."""
        return {}

    def identity(self) -> dict[str, Any]:
        """Return what these settings contribute to the name of a run."""
        return self.model_dump(mode="json", exclude_defaults=True, exclude=set(self.idle()))


class ModelSettings(Settings):
    """Holds a model's settings, and says what the model needs and can do."""

    late: ClassVar[frozenset[str]] = frozenset()
    """Settings that the first stage of training ignores. With none, there is one stage."""
    takes_fewer_options: ClassVar[bool] = False
    """Whether the model can train on problems that have fewer than eight options."""
    compiles: ClassVar[bool] = True
    """Whether `train.compile` can act on the model."""

    def labels_needed(self) -> set[Label]:
        """Return the labels that training reads beyond the answer.

        Data that lacks them is refused beforehand.
        """
        return set()

    def labels_to_score(self) -> set[Label]:
        """Return the labels that the model reads to answer a problem, beyond its pixels."""
        return set()

    def composes(self) -> bool:
        """Return whether the model can make a ninth panel of its own."""
        return False

    def check_layout(self, layout: Layout) -> None:
        """Raise ValueError if the model cannot train on this layout."""

    def check_panel_size(self, size: int) -> None:
        """Raise ValueError if the model cannot take panels of this size."""


class TrainSettings(Settings):
    """Holds the settings of the training loop.

    The defaults follow the protocol of RS-Tran, which Johnny's authors say they share.
    """

    steps: Integer = Field(33_600, ge=2, le=10**9)
    """Optimiser steps in all. Stages, schedules and validations scale with it."""
    batch_size: Integer = Field(500, ge=1, le=65_536)
    """Problems per step."""
    optimizer: Literal["adamw", "muon"] = "adamw"
    """AdamW throughout, or Muon for the linear maps and AdamW for the rest."""
    lr: float = Field(1e-3, gt=0)
    """Peak learning rate."""
    weight_decay: float = Field(0.0, ge=0)
    """Decoupled decay, applied to matrices and not to biases or gains."""
    warmup: float = Field(0.0, ge=0, lt=1)
    """Share of the steps over which the rate rises from zero."""
    hold: float = Field(0.0, ge=0, lt=1)
    """Share of the remaining steps for which the rate then stays at its peak."""
    decay: Literal["exponential", "cosine", "linear"] = "exponential"
    """Shape of the rate's fall after that."""
    final_lr_share: float = Field(0.018, gt=0, le=1)
    """The last step's rate as a share of the peak."""
    clip_norm: float = Field(0.0, ge=0)
    """Largest norm of the gradient; 0 leaves it alone."""
    augment: bool = False
    """Flip and turn panels, in the ways that keep their layout's rules."""
    jitter: float = Field(0.0, ge=0, le=0.5)
    """Vary each problem's contrast by this share, its zoom by half and its place by an eighth."""
    wrong_options: Integer = Field(7, ge=1, le=7)
    """How many of each problem's wrong options training ever sees."""
    precision: Literal["fp32", "tf32", "bf16"] = "fp32"
    """Of a training step's matrix products. Weights and all scoring stay in fp32."""
    compile: bool = False
    """Train through torch.compile, which needs a C++ compiler and repays long runs only."""
    late_start: float = Field(0.8, gt=0, lt=1)
    """Share of the steps in the first stage, for solvers with late settings."""
    validations: Integer = Field(20, ge=1, le=1000)
    """How often a run is validated and checkpointed, evenly spaced."""
