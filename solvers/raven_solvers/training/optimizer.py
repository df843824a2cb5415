"""Build the optimiser that the model or else the training settings ask for, and step it."""

from collections import defaultdict
from typing import Any

import numpy as np
import torch
from torch import nn
from torch.optim.lr_scheduler import LRScheduler, ReduceLROnPlateau
from torch.utils._pytree import tree_map_only

from raven_solvers.hooks import has_hook
from raven_solvers.settings import TrainSettings
from raven_solvers.training.muon import Muon

Parts = dict[str, torch.optim.Optimizer]


class OptimizerError(ValueError):
    """The model and its settings give no usable optimiser."""


class Optimizer:
    """Steps a model's optimisers. Each group of parameters keeps its share of the rate."""

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        self._clip_norm = settings.clip_norm
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        self.scheduler: LRScheduler | None = None
        if has_hook(model, hook := "configure_optimizers"):
            own, self.scheduler = _checked(getattr(model, hook)(settings))
            self.parts: Parts = {"own": own}
        else:
            self.parts = _from_settings(model, settings)
        self._shares = [] if self.scheduler else [x["lr"] / settings.lr for x in self._groups]

    @property
    def _groups(self) -> list[dict[str, Any]]:
        return [group for part in self.parts.values() for group in part.param_groups]

    def step(self, rate: float) -> float:
        """Apply the gradients and clear them. Return the rate that the first group had.

        `rate` is the schedule's, which a scheduler of the model's own overrules.
        """
        if self._clip_norm:
            nn.utils.clip_grad_norm_(self._parameters, self._clip_norm, foreach=True)
        for group, share in zip(self._groups, self._shares, strict=False):
            group["lr"] = rate * share
        used = float(self._groups[0]["lr"])
        for part in self.parts.values():
            part.step()
        for parameter in self._parameters:  # also any that the model's own optimiser leaves out
            parameter.grad = None
        if "own" in self.parts:
            self.parts["own"].zero_grad()  # it may hold parameters that were frozen at the start
        if self.scheduler and not isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step()
        return used

    def validated(self, metrics: dict[str, float]) -> None:
        """Tell a scheduler that waits for a plateau of the validation's accuracy or loss."""
        if isinstance(self.scheduler, ReduceLROnPlateau):
            self.scheduler.step(metrics["accuracy" if self.scheduler.mode == "max" else "loss"])

    def state_dict(self) -> dict[str, Any]:
        state = {name: part.state_dict() for name, part in self._with_scheduler().items()}
        # A checkpoint loads no NumPy type, and a schedule that is written with NumPy leaves some.
        plain: dict[str, Any] = tree_map_only(np.generic, lambda each: each.item(), state)
        return plain

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._with_scheduler().items():
            part.load_state_dict(state[name])

    def _with_scheduler(self) -> dict[str, torch.optim.Optimizer | LRScheduler]:
        return {**self.parts, **({"scheduler": self.scheduler} if self.scheduler else {})}


def _checked(returned: object) -> tuple[torch.optim.Optimizer, LRScheduler | None]:
    match returned:
        case torch.optim.Optimizer():
            return returned, None
        case (torch.optim.Optimizer() as own, LRScheduler() as scheduler):
            return own, scheduler
    raise OptimizerError(
        "configure_optimizers must return a torch optimiser, or a pair of one and its scheduler; "
        f"got a value of type {type(returned).__name__}"
    )


def _from_settings(model: nn.Module, settings: TrainSettings) -> Parts:
    by_rate = _by_rate(model, settings)
    decay = settings.weight_decay
    if settings.optimizer in ("sgd", "adam"):
        groups = [{"params": each, "lr": rate} for rate, each in by_rate.items()]
        if settings.optimizer == "sgd":
            return {"sgd": torch.optim.SGD(groups, momentum=settings.momentum, weight_decay=decay)}
        return {"adam": torch.optim.Adam(groups, weight_decay=decay, fused=True)}
    linear = {each.weight for each in model.modules() if isinstance(each, nn.Linear)}
    orthogonalised = linear if settings.optimizer == "muon" else set()
    groups, matrices = [], []
    for rate, parameters in by_rate.items():
        rest = [each for each in parameters if each not in orthogonalised]
        groups += [
            {"params": [x for x in rest if x.ndim > 1], "lr": rate, "weight_decay": decay},
            {"params": [x for x in rest if x.ndim <= 1], "lr": rate, "weight_decay": 0},
        ]
        matrices += [(each, rate) for each in parameters if each in orthogonalised]
    parts: Parts = {"adamw": torch.optim.AdamW(groups, fused=True)}
    return parts | ({"muon": Muon(matrices, decay)} if matrices else {})


def _by_rate(model: nn.Module, settings: TrainSettings) -> dict[float, list[nn.Parameter]]:
    """Sort the trainable parameters by their peak rate. The longest name that fits one counts."""
    factors = settings.group_factors
    by_rate: dict[float, list[nn.Parameter]] = defaultdict(list, {settings.lr: []})
    unused = set(factors)
    for name, parameter in model.named_parameters():
        groups = [group for group in factors if f"{name}.".startswith(f"{group}.")]
        unused.difference_update(groups)
        if parameter.requires_grad:
            factor = factors[max(groups, key=len)] if groups else 1.0
            by_rate[settings.lr * factor].append(parameter)
    if unused:
        names = dict.fromkeys(name.partition(".")[0] for name, _ in model.named_parameters())
        raise OptimizerError(
            f"train.group_rates names {min(unused)}, which is no part of the model; "
            f"its parts are {', '.join(names)}"
        )
    return by_rate
