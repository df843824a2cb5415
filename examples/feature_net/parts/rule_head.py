"""Predict a problem's rule labels."""

from torch import Tensor, nn
from torch.nn import functional as F

N_BITS = 8 * 9  # of RAVEN's rule matrix. PGM's has fewer, and a mesh's rules are cut off


class RuleHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.linear = nn.Linear(width, N_BITS)

    def forward(self, summaries: Tensor, rules: Tensor) -> tuple[Tensor, Tensor]:
        """Return the loss, and the share of the bits that are right."""
        bits = rules.flatten(1)[:, :N_BITS]
        logits = self.linear(summaries)[:, : bits.shape[1]]
        right = ((logits > 0) == bits.bool()).float().mean()
        return F.binary_cross_entropy_with_logits(logits, bits), right
