"""Compute self-attention, with a quick path for the very short sequences that reasoners have."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

# Tokens come first, so that each one is a contiguous block for the whole batch.
Sequences = Float[Tensor, "token batch dim"]
Queries = Float[Tensor, "query batch head dim"]
Keys = Float[Tensor, "key batch head dim"]
Weights = Float[Tensor, "key query batch head 1"]

_FEW_TOKENS = 9  # at 16, the fused kernel wins
_MOST_SEQUENCES = 2**15  # in one call; some of CUDA's attention kernels refuse 65,536


class SelfAttention(nn.Module):
    """Applies multi-head self-attention.

    The first `n_unseen` tokens attend to the others, and no token attends to them.
    """

    def __init__(self, width: int, n_heads: int, n_unseen: int = 0) -> None:
        super().__init__()
        self.n_heads, self.n_unseen = n_heads, n_unseen
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Sequences) -> Sequences:
        seen = tokens[self.n_unseen :] if self.n_unseen else tokens
        query, key, value = self.project.weight.chunk(3)
        if self.n_heads == 1:  # then four maps of each token fold into two
            queries = F.linear(tokens, key.T @ query)
            seen = seen.to(queries.dtype)
            mixed = self._attend(queries, seen, seen)
            return F.linear(mixed, self.merge.weight @ value, self.merge.bias)
        return self.merge(
            self._attend(F.linear(tokens, query), F.linear(seen, key), F.linear(seen, value))
        )

    def _attend(self, *roles: Tensor) -> Sequences:
        query, key, value = (role.unflatten(-1, (self.n_heads, -1)) for role in roles)
        if len(key) > _FEW_TOKENS:
            mixed = _fused(*(role.movedim(0, 2) for role in (query, key, value))).movedim(2, 0)
        elif key.device.type == "cpu" and not torch.compiler.is_compiling():
            mixed = _TokenByToken.apply(query, key, value)
        else:  # a GPU's fused kernel would pad these few tokens to 128, and a compiler fuses this
            dots = (key[:, None] * query).sum(-1, keepdim=True) / query.shape[-1] ** 0.5
            mixed = (dots.softmax(0) * value[:, None]).sum(0)
        return mixed.flatten(2)


def _fused(*roles: Float[Tensor, "batch head _token dim"]) -> Float[Tensor, "batch head query dim"]:
    query, key, value = roles
    if len(query) <= _MOST_SEQUENCES:
        return F.scaled_dot_product_attention(query, key, value)
    parts = zip(*(role.split(_MOST_SEQUENCES) for role in roles), strict=True)
    return torch.cat([_fused(*part) for part in parts])


def _dots(queries: Queries, keys: Keys) -> Weights:
    """Return each query's dot product with each key.

    A product with ones adds up a short axis faster than `sum` does.
    """
    ones = queries.new_ones(queries.shape[-1], 1)
    return torch.stack([(queries * key) @ ones for key in keys])


def _blend(weights: Weights, tokens: Keys) -> Queries:
    """Return Σ_j weights[j] tokens[j], with no tensor as large as all the terms together."""
    total = weights[0] * tokens[0]
    for weight, token in zip(weights[1:], tokens[1:], strict=True):
        total.addcmul_(weight, token)
    return total


class _TokenByToken(torch.autograd.Function):
    """Computes attention and its gradient one key at a time.

    With so few tokens on a CPU, both the fused kernel and autograd spend most of their time on
    bookkeeping.
    """

    @staticmethod
    def forward(context: Any, query: Queries, key: Keys, value: Keys) -> Queries:
        weights = (_dots(query, key) / query.shape[-1] ** 0.5).softmax(0)
        context.save_for_backward(query, key, value, weights)
        return _blend(weights, value)

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        query, key, value, weights = context.saved_tensors
        gradient = gradients[0]
        of_weights = _dots(gradient, value)
        of_dots = weights * (of_weights - (weights * of_weights).sum(0)) / query.shape[-1] ** 0.5
        return (
            _blend(of_dots, key),
            _blend(of_dots.transpose(0, 1), query),
            _blend(weights.transpose(0, 1), gradient),
        )
