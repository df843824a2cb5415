"""Keep a moving average of a model's weights, which is then validated and scored in their place."""

import torch
from torch import Tensor, nn

Weights = dict[str, Tensor]


def weights_of(model: nn.Module) -> Weights:
    """Return a copy of the model's parameters and buffers on the CPU."""
    return {name: each.to("cpu", copy=True) for name, each in model.state_dict().items()}


class Average:
    """Follows the model's parameters and buffers with an exponential moving average."""

    def __init__(self, model: nn.Module, decay: float, stored: Weights) -> None:
        self._model, self._decay = model, decay
        self.weights = {
            name: stored.get(name, each).to(each.device, copy=True)
            for name, each in model.state_dict().items()
        }

    @torch.no_grad()
    def update(self, step: int) -> None:
        # A short memory at first keeps the random start out of a short run's average.
        decay = min(self._decay, (1 + step) / (10 + step))
        averages, latest = [], []
        for name, each in self._model.state_dict().items():
            if each.is_floating_point():
                averages.append(self.weights[name])
                latest.append(each)
            else:
                self.weights[name].copy_(each)
        torch._foreach_lerp_(averages, latest, 1 - decay)
