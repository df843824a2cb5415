"""Implement the representation space: K vectors, and the upkeep that stops it from collapsing."""

import torch
from jaxtyping import Float, Int
from torch import Tensor, nn

from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.training.precision import allowing_tf32
from raven_solvers.training.transfer import sent

_MOVING_AVERAGE_DECAY = 0.99


class Codebook(nn.Module):
    """Holds the K vectors to which tokens are quantised."""

    idle_steps: Tensor

    def __init__(self, settings: JohnnySettings) -> None:
        super().__init__()
        self.reseed_after = settings.reseed_after
        self.averaged = settings.codebook_update == "moving_average"
        vectors = torch.randn(settings.codebook_size, settings.width)
        self.vectors = nn.Parameter(vectors, requires_grad=not self.averaged)
        # Every vector starts overdue, so the first batch seeds them all.
        self.register_buffer("idle_steps", torch.full((len(vectors),), self.reseed_after))

    @torch.no_grad()
    @allowing_tf32(False)
    def nearest(self, tokens: Float[Tensor, "*batch dim"]) -> Int[Tensor, "*batch"]:
        """Return the index of the vector nearest to each token."""
        # |z - T|² without |z|², which is the same for every vector. bf16 cannot tell close ones.
        with torch.autocast("cuda" if tokens.is_cuda else "cpu", enabled=False):
            return (self.vectors.square().sum(-1) - 2 * tokens @ self.vectors.T).argmin(-1)

    def tally(self, codes: Int[Tensor, "*batch"]) -> Int[Tensor, " code"]:
        """Count how often each vector occurs among the codes."""
        codes = codes.flatten()
        return torch.zeros_like(self.idle_steps).index_add_(0, codes, torch.ones_like(codes))

    @torch.no_grad()
    def maintain(self, tokens: Float[Tensor, "token dim"], rng: torch.Generator) -> None:
        """Re-seed idle vectors, and move averaged ones. Call it once in each training step."""
        if self.reseed_after:
            picks = torch.randint(len(tokens), (len(self.vectors),), generator=rng)
            overdue = self.idle_steps >= self.reseed_after
            self.vectors.copy_(
                tokens[sent(picks, tokens.device)].where(overdue[:, None], self.vectors)
            )
            self.idle_steps.masked_fill_(overdue, 0)
        codes = self.nearest(tokens)
        counts = self.tally(codes)
        self.idle_steps.add_(1).masked_fill_(counts > 0, 0)
        if self.averaged:
            sums = torch.zeros_like(self.vectors).index_add_(0, codes, tokens)
            means = (sums / counts[:, None]).where(counts[:, None] > 0, self.vectors)
            self.vectors.lerp_(means, 1 - _MOVING_AVERAGE_DECAY)


def usage_summary(counts: Int[Tensor, " code"]) -> dict[str, float]:
    """Return the share of vectors in use, and the perplexity of their use (1 to K)."""
    entropy = torch.special.entr(counts / counts.sum()).sum()
    return {
        "codebook_usage": (counts > 0).float().mean().item(),
        "codebook_perplexity": entropy.exp().item(),
    }
