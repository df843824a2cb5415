"""Implement Muon, with updates scaled to AdamW's size, so that one rate serves both.

Muon is from Jordan et al., "Muon: An optimizer for hidden layers in neural networks", and the
scaling from Liu et al., "Muon is Scalable for LLM Training".

`torch.optim.Muon` takes one matrix at a time, in bfloat16. On a CPU without bfloat16 arithmetic,
that costs a small model half as much as the rest of its step.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

_MOMENTUM = 0.95
_QUINTIC = (3.4445, -4.7750, 2.0315)
_N_ITERATIONS = 5
_ADAMW_RMS = 0.2

Matrices = Float[Tensor, "matrix row column"]


def _orthogonalised(matrices: Matrices) -> Matrices:
    """Take the matrices' singular values close to 1 by Newton-Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalised(matrices.mT).mT
    linear, cubic, quintic = _QUINTIC
    matrices = F.normalize(matrices, dim=(1, 2), eps=1e-7)  # type: ignore[arg-type]
    for _ in range(_N_ITERATIONS):
        gram = matrices @ matrices.mT
        factor = gram.baddbmm(gram, gram, beta=cubic, alpha=quintic)
        matrices = matrices.baddbmm(factor, matrices, beta=linear)
    return matrices


class Muon(torch.optim.Optimizer):
    """Updates each matrix, which comes with its rate, by its orthogonalised momentum."""

    def __init__(self, matrices: Iterable[tuple[nn.Parameter, float]], weight_decay: float) -> None:
        by_kind = defaultdict(list)
        for matrix, rate in matrices:
            by_kind[matrix.shape, rate].append(matrix)
        groups = [{"params": alike, "lr": rate} for (_, rate), alike in by_kind.items()]
        super().__init__(groups, {"weight_decay": weight_decay})

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]  # no closure
        for group in self.param_groups:
            if alike := [each for each in group["params"] if each.grad is not None]:
                self._update(alike, group["lr"], group["weight_decay"])

    def _update(self, alike: list[Tensor], rate: float, weight_decay: float) -> None:
        """Step matrices of one shape together, since a GPU waits for each call's launch."""
        for matrix in alike:
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
        gradients = [each.grad for each in alike if each.grad is not None]
        momenta = [self.state[each]["momentum"] for each in alike]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, _MOMENTUM)  # Nesterov's momentum
        updates = _orthogonalised(torch.stack(ahead)).contiguous().unbind()
        torch._foreach_mul_(alike, 1 - rate * weight_decay)
        torch._foreach_sub_(alike, updates, alpha=rate * _ADAMW_RMS * max(alike[0].shape) ** 0.5)
