"""Self-attention, with a quick path for the very short sequences that reasoners have."""

from typing import Any

import torch
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

# Tokens come first, so that each one is a contiguous block for the whole batch.
Sequences = Float[Tensor, "token batch dim"]
Heads = Float[Tensor, "token batch head dim"]

_FEW_TOKENS = 4


class SelfAttention(nn.Module):
    def __init__(self, width: int, n_heads: int) -> None:
        super().__init__()
        self.n_heads = n_heads
        self.project = nn.Linear(width, 3 * width, bias=False)
        self.merge = nn.Linear(width, width)

    def forward(self, tokens: Sequences) -> Sequences:
        roles = [
            F.linear(tokens, weight).unflatten(-1, (self.n_heads, -1))
            for weight in self.project.weight.chunk(3)
        ]
        if len(tokens) <= _FEW_TOKENS and tokens.device.type == "cpu":
            mixed = _TokenByToken.apply(*roles)
        else:
            tokens_third = (role.movedim(0, 2) for role in roles)
            mixed = F.scaled_dot_product_attention(*tokens_third).movedim(2, 0)
        return self.merge(mixed.flatten(2))


def _dots(queries: Heads, keys: Heads) -> Float[Tensor, "token token batch head 1"]:
    """By key, then query. A product with ones adds up a short axis faster than `sum` does."""
    ones = queries.new_ones(queries.shape[-1], 1)
    return torch.stack([(queries * key) @ ones for key in keys])


def _blend(weights: Float[Tensor, "token token batch head 1"], tokens: Heads) -> Heads:
    """Σ_j weights[j] tokens[j], with no tensor as large as all the terms together."""
    total = weights[0] * tokens[0]
    for weight, token in zip(weights[1:], tokens[1:], strict=True):
        total.addcmul_(weight, token)
    return total


class _TokenByToken(torch.autograd.Function):
    """On a CPU, both the fused kernel and autograd spend most of their time on bookkeeping here."""

    @staticmethod
    def forward(context: Any, query: Heads, key: Heads, value: Heads) -> Heads:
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
