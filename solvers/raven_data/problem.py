"""What one problem is, whichever source it comes from."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np
from numpy.typing import NDArray
from PIL import Image

N_CONTEXT = 8
N_OPTIONS = 8
N_PANELS = N_CONTEXT + N_OPTIONS
FULL_SIZE = 160

Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = get_args(Split)

# The columns of the datasets' `meta_matrix`, which has four rows per component.
RULES = ("Constant", "Progression", "Arithmetic", "Distribute_Three")
ATTRIBUTES = ("Number", "Position", "Type", "Size", "Color")
ROWS_PER_COMPONENT = 4
RULE_MATRIX_SHAPE = (2 * ROWS_PER_COMPONENT, len(RULES) + len(ATTRIBUTES))

Bytes = NDArray[np.uint8]


class DataError(ValueError):
    """The data asked for is absent or unusable. The message names the cause."""


@dataclass(frozen=True)
class Problem:
    panels: Bytes  # (16, size, size): the context row by row, then the options; 255 is white
    target: int
    rule_matrix: Bytes  # all zero where the source has no rule labels


def resize(panel: Bytes, size: int) -> Bytes:
    # Averaging over areas keeps thin outlines, which sampling would drop.
    return np.asarray(Image.fromarray(panel).resize((size, size), Image.Resampling.BOX))


def rule_labels(rule_matrix: Bytes) -> list[str]:
    """Spell out each rule as `component:attribute:rule`, such as `0:Size:Arithmetic`."""
    labels = []
    for row, bits in enumerate(rule_matrix):
        rules = [name for name, bit in zip(RULES, bits[: len(RULES)], strict=True) if bit]
        governed = [name for name, bit in zip(ATTRIBUTES, bits[len(RULES) :], strict=True) if bit]
        labels += [f"{row // ROWS_PER_COMPONENT}:{'/'.join(governed)}:{rule}" for rule in rules]
    return labels
