"""Define RS-Tran's settings."""

from pydantic import Field

from raven_solvers.layers.mixers.settings import MixerSettings


class RSTranSettings(MixerSettings):
    """Holds settings whose defaults are the authors' for RAVEN."""

    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout on the line vectors as they enter the reasoner."""
