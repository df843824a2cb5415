"""Define the settings of models that have a ViT for an encoder and token mixers in the reasoner."""

from typing import Literal, get_args

from pydantic import Field, model_validator

from raven_solvers.settings import Integer, ModelSettings

Mixer = Literal["attention", "spin", "straw", "aggexc"]
Stage = Literal["encoder", "reasoner"]

N_FILTERS = 64  # in the first layer of the pyramid's network
_PYRAMID = ("levels", "window", "window_features", "symmetric_filters")


class MixerSettings(ModelSettings):
    """Holds the settings of the stem, the encoder and the reasoner's token mixers."""

    patch: Integer = Field(20, ge=1)
    """Side of a patch in pixels. A panel has a token for each patch."""
    stem: Literal["patches", "pyramid"] = "patches"
    """Make each token from its patch, as in the papers, or all from windows of several sizes."""
    levels: Integer = Field(4, ge=1, le=4)
    """Sizes of the pyramid's windows: the whole panel, then halves, thirds and sixths."""
    window: Integer = Field(12, ge=2, le=160, multiple_of=2)
    """Side in pixels to which the pyramid resizes each window."""
    window_features: Integer = Field(24, ge=1, le=8192)
    """Length of the vector that the pyramid makes of each window."""
    symmetric_filters: Integer = Field(0, ge=0, lt=N_FILTERS)
    """How many of the pyramid's 64 filters read only edges, and ignore flips and quarter turns."""
    width: Integer = Field(128, ge=2, le=8192)
    """Token width d."""
    heads: Integer = Field(4, ge=1)
    """Attention heads; they must divide the width."""
    encoder_depth: Integer = Field(3, ge=1, le=128)
    """Layers of the encoder, and of any decoder. All but the last may be Spin layers."""
    reasoner_depth: Integer = Field(3, ge=1, le=128)
    """Layers of each transformer in the reasoner."""
    mixer: Mixer = "attention"
    """How tokens exchange information: attention, spin, straw or aggexc."""
    mixer_in: Stage | Literal["both"] = "encoder"
    """Where the mixer takes the place of attention: encoder, reasoner or both."""
    location_dim: Integer = Field(4, ge=0, le=1024)
    """Length of AggExc's fixed location vectors, its only sign of a token's place."""
    representation_dim: Integer = Field(128, ge=1, le=8192)
    """Length of the vector that AggExc averages over the tokens."""

    def mixer_of(self, stage: Stage) -> Mixer:
        """Return the mixer that the stage really uses.

        Spin and Straw end in an ordinary layer, so at depth 1 they are plain attention.
        """
        acts = self.mixer == "aggexc" or self.depth_of(stage) > 1
        return self.mixer if acts and self.mixer_in in (stage, "both") else "attention"

    def depth_of(self, stage: Stage) -> int:
        return self.encoder_depth if stage == "encoder" else self.reasoner_depth

    @model_validator(mode="after")
    def _check_heads(self) -> "MixerSettings":
        if self.width % self.heads and "heads" not in self.idle():
            raise ValueError(f"heads must divide width, got {self.heads} and {self.width}")
        return self

    def check_panel_size(self, size: int) -> None:
        if size % self.patch:
            raise ValueError(f"model.patch must divide data.size, got {self.patch} and {size}")

    def idle(self) -> dict[str, str]:
        idle: dict[str, str] = {}
        if self.stem == "patches":
            idle |= dict.fromkeys(_PYRAMID, "model.stem is patches")
        if self.mixer == "attention":
            idle["mixer_in"] = "model.mixer is attention"
        elif all(self.mixer_of(stage) == "attention" for stage in get_args(Stage)):
            cause = f"the depth is 1, which leaves no {self.mixer} layer"
            idle |= dict.fromkeys(("mixer", "mixer_in"), cause)
        if self.mixer != "aggexc":
            idle |= dict.fromkeys(
                ("location_dim", "representation_dim"), f"model.mixer is {self.mixer}"
            )
        elif self.mixer_in == "both":
            idle["heads"] = "AggExc has replaced all attention"
        return idle
