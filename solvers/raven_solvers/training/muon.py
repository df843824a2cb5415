"""Implement Muon, with updates scaled to AdamW's size, so that one rate serves both.

Muon is from Jordan et al., "Muon: An optimizer for hidden layers in neural networks", and the
scaling from Liu et al., "Muon is Scalable for LLM Training".

`torch.optim.Muon` takes one matrix at a time, in bfloat16. On a CPU without bfloat16 arithmetic,
that costs a small model half as much as the rest of its step.
"""

import math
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
_ROWS_ALIKE, _COLUMNS_ALIKE = 128, 1024  # the most padding that a matrix gets on a GPU

Matrices = Float[Tensor, "matrix row column"]
ByWeight = dict[Tensor, Tensor]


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


def _orthogonalised_alike(matrices: ByWeight) -> ByWeight:
    updates = _orthogonalised(torch.stack(list(matrices.values()))).contiguous()
    return dict(zip(matrices, updates.unbind(), strict=True))


def orthogonalised_together(matrices: ByWeight) -> ByWeight:
    """Orthogonalise matrices of similar shapes in one batch, by padding them with zeros.

    Zeros change no singular value. A GPU saves more on launches than it spends on them.
    """
    bundles: dict[tuple[int, int], ByWeight] = defaultdict(dict)
    for weight, matrix in matrices.items():
        wide = matrix.T if len(matrix) > matrix.shape[1] else matrix
        rows, columns = wide.shape
        bundles[math.ceil(rows / _ROWS_ALIKE), math.ceil(columns / _COLUMNS_ALIKE)][weight] = wide
    updates = {}
    for bundle in bundles.values():
        wides = list(bundle.values())
        largest = map(max, zip(*(each.shape for each in wides), strict=True))
        padded = wides[0].new_zeros(len(wides), *largest)
        for place, wide in zip(padded, wides, strict=True):
            place[: len(wide), : wide.shape[1]] = wide
        for (weight, wide), result in zip(bundle.items(), _orthogonalised(padded), strict=True):
            update = result[: len(wide), : wide.shape[1]]
            updates[weight] = update if wide is matrices[weight] else update.T
    return updates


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
        """Step all the matrices in a few calls, since a GPU waits for each call's launch."""
        matrices = [x for group in self.param_groups for x in group["params"] if x.grad is not None]
        if not matrices:
            return
        for matrix in matrices:
            if not self.state[matrix]:
                self.state[matrix]["momentum"] = torch.zeros_like(matrix)
        gradients = [each.grad for each in matrices]
        momenta = [self.state[each]["momentum"] for each in matrices]
        torch._foreach_lerp_(momenta, gradients, 1 - _MOMENTUM)
        ahead = torch._foreach_lerp(gradients, momenta, _MOMENTUM)  # Nesterov's momentum
        by_matrix = dict(zip(matrices, ahead, strict=True))
        padded = {} if matrices[0].is_cpu else orthogonalised_together(by_matrix)
        for group in self.param_groups:
            if alike := [each for each in group["params"] if each.grad is not None]:
                updates = padded or _orthogonalised_alike({x: by_matrix[x] for x in alike})
                size = group["lr"] * _ADAMW_RMS * max(alike[0].shape) ** 0.5
                torch._foreach_mul_(alike, 1 - group["lr"] * group["weight_decay"])
                torch._foreach_sub_(alike, [updates[each] for each in alike], alpha=size)
