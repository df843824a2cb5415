"""Build the optimiser that the training settings ask for."""

from typing import Any

import torch
from torch import nn

from raven_solvers.settings import TrainSettings
from raven_solvers.training.muon import Muon


class Optimizer:
    """Applies AdamW to a whole model, or Muon to its linear maps and AdamW to the rest."""

    def __init__(self, model: nn.Module, settings: TrainSettings) -> None:
        self._clip_norm = settings.clip_norm
        self._parameters = [each for each in model.parameters() if each.requires_grad]
        linear = {each.weight for each in model.modules() if isinstance(each, nn.Linear)}
        orthogonalised = linear if settings.optimizer == "muon" else set()
        rest = [each for each in self._parameters if each not in orthogonalised]
        decay = settings.weight_decay
        groups = [
            {"params": [each for each in rest if each.ndim > 1], "weight_decay": decay},
            {"params": [each for each in rest if each.ndim <= 1], "weight_decay": 0},
        ]
        self._parts: dict[str, torch.optim.Optimizer] = {
            "adamw": torch.optim.AdamW(groups, fused=True)
        }
        if orthogonalised:
            matrices = [each for each in self._parameters if each in orthogonalised]
            self._parts["muon"] = Muon(matrices, decay)

    def step(self, rate: float) -> None:
        """Apply the gradients, and clear them."""
        if self._clip_norm:
            nn.utils.clip_grad_norm_(self._parameters, self._clip_norm, foreach=True)
        for part in self._parts.values():
            for group in part.param_groups:
                group["lr"] = rate
            part.step()
            part.zero_grad()

    def state_dict(self) -> dict[str, Any]:
        return {name: part.state_dict() for name, part in self._parts.items()}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        for name, part in self._parts.items():
            part.load_state_dict(state[name])
