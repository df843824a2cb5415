"""Name the tensors that pass between the training loop and a model.

A model is any `torch.nn.Module`. hooks.py says what else the loop looks for in one.
"""

from collections.abc import Callable
from typing import NamedTuple

from jaxtyping import Bool, Float, Int
from torch import Tensor

from raven_data.families.layouts import Layout
from raven_data.problem import Bytes
from raven_data.records import Records

# Ink from 0 (white) to 1 (black): eight context panels, then the options. There are eight of those
# too, except in the training of a model whose settings hide some.
Panels = Float[Tensor, "batch panel size size"]
ContextPanels = Float[Tensor, "batch 8 size size"]
Targets = Int[Tensor, " batch"]
Scores = Float[Tensor, "batch option"]
Scalar = Float[Tensor, ""]
AnswerLoss = Callable[[Scores, Targets], Scalar]

Rules = Float[Tensor, "batch rule bit"]  # the datasets' `meta_matrix`
Meaningful = Bool[Tensor, "batch rule"]  # the rows of it that are known to hold
RuleParameters = Int[Tensor, "batch rule"]
# The levels of type, size and colour, or -1 where a slot is empty.
ObjectLevels = Int[Tensor, "batch 16 component slot trait"]


class Batch(NamedTuple):
    """Holds the panels, answers and labels of some problems."""

    panels: Panels
    targets: Targets
    records: Records  # each problem's number and labels, in the host's memory
    layouts: list[Layout]


class Explanation(NamedTuple):
    """Says how a model reached its answer to one problem."""

    findings: list[str]  # short lines, for people
    panel: Bytes  # the ninth panel that it expects
