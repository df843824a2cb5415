"""Define the sizes, splits and errors common to all problems."""

from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

N_CONTEXT = 8
N_OPTIONS = 8
N_PANELS = N_CONTEXT + N_OPTIONS
FULL_SIZE = 160
LEAST_SIZE = 8

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

Bytes = NDArray[np.uint8]


class DataError(ValueError):
    """The data asked for is absent or unusable. The message names the cause."""


def refuse_damaged(faults: list[str]) -> None:
    """Raise a DataError that lists the faults, if there are any."""
    if faults:
        lines = [f"replace or remove {len(faults)} damaged file(s):", *faults]
        raise DataError("\n  ".join(lines))


def shrunk(panels: Bytes, size: int, name: object) -> Bytes:
    """Resize a problem's panels. Raise DataError, naming it, if they are smaller already."""
    if (own := panels.shape[-1]) < size:
        raise DataError(
            f"{name} has panels of {own} px, and data.size is {size}; "
            f"set data.size to at most {own}, or give the original files"
        )
    return np.stack([resize(panel, size) for panel in panels])


def resize(panel: Bytes, size: int) -> Bytes:
    # Averaging over areas keeps thin outlines, which sampling would drop.
    return np.asarray(Image.fromarray(panel).resize((size, size), Image.Resampling.BOX))
