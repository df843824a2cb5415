"""Call a model's optional methods, and fill their parameters by name.

This is the whole interface between the loop and a model, ours or a user's. docs/plugins.md is its
manual.
"""

import inspect
from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.parameter import is_lazy

from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.scene import RULED
from raven_data.problem import N_PANELS
from raven_data.records import Label, label_type
from raven_solvers.model import AnswerLoss, Batch, Explanation, Scalar, Scores, Targets
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.transfer import sent

Tallies = dict[str, Tensor]

# By parameter: the kind of label, the field of the records, and the tensor's type.
_LABELS: dict[str, tuple[Label, str, Any]] = {
    "rules": ("rules", "rule_matrix", np.float32),
    "meaningful": ("rules", "meaningful", np.bool_),
    "objects": ("objects", "objects", np.int64),
    "rule_parameters": ("objects", "rule_parameters", np.int64),
}
_EVERY_LABEL: tuple[Label, ...] = ("rules", "objects")
# By hook: how many parameters it takes by position, and the names that may follow them.
PARAMETERS = {
    "forward": (1, ("layouts", "objects")),
    "losses": (2, (*_LABELS, "layouts", "progress", "answer_loss", "late", "rng", "team")),
    "configure_optimizers": (1, ()),
    "forward_with_metrics": (1, (*_LABELS, "layouts")),
    "reduce_metrics": (1, ()),
    "explain_answer": (1, ("layouts", "objects")),
}


def binary_cross_entropy(scores: Scores, targets: Targets) -> Scalar:
    """Return the loss of classing each option as right or wrong on its own."""
    is_answer = F.one_hot(targets, scores.shape[1]).to(scores)
    return F.binary_cross_entropy_with_logits(scores, is_answer)


ANSWER_LOSSES: dict[str, AnswerLoss] = {
    "cross_entropy": F.cross_entropy,
    "binary": binary_cross_entropy,
}


@dataclass(frozen=True)
class Moment:
    """Holds what `losses` may ask for at one step, apart from the batch."""

    progress: float  # the share of all steps done
    late: bool
    rng: torch.Generator  # on the CPU, for any sampling that a loss does
    team: Team = ALONE  # `losses` is given this worker's part of the batch
    answer_loss: AnswerLoss = F.cross_entropy
    labels: Collection[Label] = _EVERY_LABEL  # any other is given as None


def has_hook(model: nn.Module | type[nn.Module], hook: str) -> bool:
    """Return whether the model's class defines the method. A layer of that name does not count."""
    return callable(getattr(model if isinstance(model, type) else type(model), hook, None))


@cache
def further_parameters(model: type, hook: str) -> tuple[inspect.Parameter, ...]:
    """Return the hook's named parameters after those that it takes by position."""
    if not has_hook(model, hook):
        return ()
    has_self = not isinstance(inspect.getattr_static(model, hook), staticmethod | classmethod)
    parameters = list(inspect.signature(getattr(model, hook)).parameters.values())
    further = parameters[has_self + PARAMETERS[hook][0] :]
    return tuple(x for x in further if x.kind in (x.POSITIONAL_OR_KEYWORD, x.KEYWORD_ONLY))


@cache
def asked_for(model: type, hook: str) -> tuple[str, ...]:
    """Return the names of the hook's parameters that the loop fills."""
    names = (each.name for each in further_parameters(model, hook))
    return tuple(name for name in names if name in PARAMETERS[hook][1])


def labels_asked_for(model: type, hook: str) -> set[Label]:
    return {_LABELS[name][0] for name in asked_for(model, hook) if name in _LABELS}


def scores_of(model: nn.Module, batch: Batch) -> Scores:
    """Return a score for each option. The highest is the model's answer."""
    return model(batch.panels, **_arguments(model, "forward", batch))


def losses_of(model: nn.Module, batch: Batch, moment: Moment) -> dict[str, Scalar]:
    """Return named terms to log. The one named `total` is minimised."""
    if (own := _method(model, "losses")) is None:
        return {"total": moment.answer_loss(scores_of(model, batch), batch.targets)}
    terms: dict[str, Scalar] = own(
        batch.panels, batch.targets, **_arguments(model, "losses", batch, moment)
    )
    return terms


def measured(model: nn.Module, batch: Batch) -> tuple[Scores, Tallies]:
    """Return the scores, and tallies that are added up over a split for `metrics_of`."""
    hook = "forward_with_metrics"
    if not has_hook(model, hook):
        return scores_of(model, batch), {}
    scores, tallies = getattr(model, hook)(batch.panels, **_arguments(model, hook, batch))
    if has_hook(model, "reduce_metrics"):
        return scores, tallies
    # Each holds a value per problem, so a sum and a count give its mean.
    count = torch.tensor(float(len(scores)), dtype=torch.double)
    if unfit := [name for name, each in tallies.items() if each.shape != scores.shape[:1]]:
        raise ValueError(f"the metric {unfit[0]} must hold one value for each problem")
    return scores, {
        name: torch.stack([each.cpu().double().sum(), count]) for name, each in tallies.items()
    }


def metrics_of(model: nn.Module, tallies: Tallies) -> dict[str, float]:
    """Turn the summed tallies of `measured` into the model's own metrics."""
    if tallies and has_hook(model, hook := "reduce_metrics"):
        return {name: float(each) for name, each in getattr(model, hook)(tallies).items()}
    return {name: float(total / count) for name, (total, count) in tallies.items()}


def explanation_of(model: nn.Module, batch: Batch) -> Explanation | None:
    """Explain the answer to a batch of one problem for `platform solve`, if the model can."""
    if not has_hook(model, hook := "explain_answer"):
        return None
    return Explanation(*getattr(model, hook)(batch.panels, **_arguments(model, hook, batch)))


def has_static_graph(model: nn.Module) -> bool:
    """Return whether every step uses every parameter, and no output outlives its step.

    DDP then need not look for unused parameters, and a compiled part can run as a CUDA graph.
    """
    return getattr(model, "static_graph", False) is True


def with_lazy_layers_sized(model: nn.Module, size: int) -> nn.Module:
    """Run the model once if it has layers such as LazyLinear, which get their sizes then."""
    if any(map(is_lazy, chain(model.parameters(), model.buffers()))):
        layout = RAVEN_LAYOUTS["center_single"]
        panels, targets = torch.zeros(1, N_PANELS, size, size), torch.zeros(1, dtype=torch.long)
        with torch.no_grad():
            scores_of(
                model.eval(), Batch(panels, targets, np.zeros(1, label_type(layout)), [layout])
            )
        model.train()
    return model


def _method(model: nn.Module, name: str) -> Callable[..., Any] | None:
    found = getattr(model, name, None)
    return found if callable(found) else None


def _arguments(
    model: nn.Module, hook: str, batch: Batch, moment: Moment | None = None
) -> dict[str, object]:
    def value(name: str) -> object:
        if name not in _LABELS:
            return batch.layouts if name == "layouts" else getattr(moment, name)
        is_withheld = moment and _LABELS[name][0] not in moment.labels
        return None if is_withheld else _label(batch, name)

    kind: type = type(model)
    return {name: value(name) for name in asked_for(kind, hook)}


def _label(batch: Batch, name: str) -> Tensor | None:
    _, field, kind = _LABELS[name]
    if field not in (batch.records.dtype.names or ()):
        return None  # PGM has no object labels
    values = batch.records[field]
    if name == "objects":
        values = values[..., : len(RULED)]  # no rule governs the angle, and flips change it
    return sent(torch.from_numpy(values.astype(kind)), batch.panels.device)
