"""Define the base of all settings, and the settings of the training loop.

A run's name leaves out every setting that has its class default. So a default never changes,
and a new setting's default must mean "as before". Values worth retuning belong in presets.
"""

import re
from typing import Annotated, Any, ClassVar, Literal

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from raven_data.families.layouts import Layout
from raven_data.records import Label


def _read_exponent(value: object) -> object:
    return float(str(value)) if re.fullmatch(r"[0-9.]+[eE]\+?[0-9]+", str(value)) else value


Integer = Annotated[int, BeforeValidator(_read_exponent)]  # also reads 1e4


def _check_group_rate(text: str) -> str:
    if not (match := re.fullmatch(r"([\w.]+) *= *([0-9]*\.?[0-9]+(?:[eE][-+]?[0-9]{1,2})?)", text)):
        raise ValueError("must be a part of the model and a factor, such as encoder=0.1")
    return f"{match[1]}={float(match[2])}"


def _check_run_id(text: str) -> str:
    if text and not re.fullmatch(r"[0-9a-f]{16}", text):
        raise ValueError("must be a run's whole id, which has 16 characters")
    return text


class Settings(BaseModel):
    """Holds frozen, validated values, each described by the docstring below it."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    def __hash__(self) -> int:
        return hash(self.model_dump_json(warnings=False))  # pydantic's own fails on a list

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

    def reads_pixels(self) -> bool:
        """Return whether the model looks at the panels. If not, they are never augmented."""
        return True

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
    epochs: float = Field(0.0, ge=0, le=10**6)
    """Passes over the training problems, in place of `steps`; 0 leaves it to `steps`."""
    batch_size: Integer = Field(500, ge=1, le=65_536)
    """Problems per step."""
    optimizer: Literal["adamw", "muon", "adam", "sgd"] = "adamw"
    """Muon takes the linear maps, and leaves the rest to AdamW."""
    momentum: float = Field(0.9, ge=0, lt=1)
    """Momentum of SGD."""
    lr: float = Field(1e-3, gt=0)
    """Peak learning rate."""
    group_rates: tuple[Annotated[str, AfterValidator(_check_group_rate)], ...] = ()
    """Parts of the model that take a multiple of the rate, such as encoder=0.1."""
    weight_decay: float = Field(0.0, ge=0)
    """Decoupled, and on matrices alone. In Adam and SGD, an L2 term on all parameters."""
    warmup: float = Field(0.0, ge=0, lt=1)
    """Share of the steps over which the rate rises from zero."""
    hold: float = Field(0.0, ge=0, lt=1)
    """Share of the remaining steps for which the rate then stays at its peak."""
    decay: Literal["exponential", "cosine", "linear", "step", "plateau"] = "exponential"
    """How the rate falls after that: smoothly, at `milestones`, or when validation stalls."""
    final_lr_share: float = Field(0.018, gt=0, le=1)
    """The last step's rate as a share of the peak."""
    milestones: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.5, 0.75)
    """Shares of the steps at which a `step` decay lowers the rate."""
    decay_patience: Integer = Field(3, ge=1)
    """Validations without a better accuracy after which a `plateau` decay lowers the rate."""
    decay_factor: float = Field(0.1, gt=0, lt=1)
    """What a `step` or `plateau` decay multiplies the rate by each time."""
    patience: Integer = Field(0, ge=0)
    """Validations without a better accuracy after which a run ends; 0 takes all its steps."""
    loss: Literal["cross_entropy", "binary"] = "cross_entropy"
    """The loss on the answer: one choice among the options, or right or wrong for each."""
    average: float = Field(0.0, ge=0, lt=1)
    """Decay per step of a moving average of the weights, which is then scored; 0 keeps none."""
    start_from: Annotated[str, AfterValidator(_check_run_id)] = ""
    """A complete run in the workspace, whose best weights this run starts with."""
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

    @property
    def group_factors(self) -> dict[str, float]:
        """Return the multiple of the rate that each part in `group_rates` takes."""
        pairs = (each.split("=") for each in self.group_rates)
        return {name: float(factor) for name, factor in pairs}

    def idle(self) -> dict[str, str]:
        is_stepwise, decay = self.decay in ("step", "plateau"), f"train.decay is {self.decay}"
        causes = {
            "steps": self.epochs and "train.epochs is set",
            "momentum": self.optimizer != "sgd" and f"train.optimizer is {self.optimizer}",
            "hold": is_stepwise and decay,
            "final_lr_share": is_stepwise and decay,
            "milestones": self.decay != "step" and decay,
            "decay_patience": self.decay != "plateau" and decay,
            "decay_factor": not is_stepwise and decay,
        }
        return {name: cause for name, cause in causes.items() if cause}

    def in_steps(self, n_problems: int) -> "TrainSettings":
        """Return the settings with any `epochs` turned into steps over so many problems."""
        if not self.epochs:
            return self
        steps = max(2, round(self.epochs * n_problems / self.batch_size))
        return self.model_copy(update={"steps": steps, "epochs": 0.0})
