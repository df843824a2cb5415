"""RS-Tran's settings. The defaults are its authors' for RAVEN."""

from pydantic import Field

from raven_solvers.layers.mixers.settings import MixerSettings


class RSTranSettings(MixerSettings):
    columns: bool = False
    """Reason along columns as well as rows, as PGM needs."""
    dropout: float = Field(0.1, ge=0, lt=1)
    """Dropout on the line vectors as they enter the reasoner."""
