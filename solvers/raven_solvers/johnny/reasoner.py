"""The reasoning module (eq. 6): scores candidates for the ninth cell at one token position.

A *pair* is one position of one problem. A *line* is a row or a column of the 3 x 3 matrix.
A *deduction* strikes out one cell and keeps the lines that avoid it; their places are its *slots*.
"""

import torch
from einops import rearrange, reduce
from jaxtyping import Float
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from raven_solvers.johnny.settings import JohnnySettings
from raven_solvers.layers import Bottleneck, pick
from raven_solvers.mixers.mixer import TokenMixer

Context = Float[Tensor, "pair 8 dim"]
Candidates = Float[Tensor, "pair candidate dim"]
TokenScores = Float[Tensor, "pair candidate"]

_ROWS = [(0, 1, 2), (3, 4, 5), (6, 7, 8)]
_COLUMNS = [(0, 3, 6), (1, 4, 7), (2, 5, 8)]
_NINTH = 8
# Above this many activations per layer, pairs go in chunks that the backward pass recomputes.
CHUNK_ACTIVATIONS = 2**24


class Reasoner(nn.Module):
    given_cells: Tensor
    open_cells: Tensor
    deductions: Tensor

    def __init__(self, settings: JohnnySettings) -> None:
        super().__init__()
        lines = _ROWS + _COLUMNS if settings.columns else _ROWS
        given = [line for line in lines if _NINTH not in line]
        open_lines = [line for line in lines if _NINTH in line]
        # With rows alone, the three cells of a row give the same deduction. The last deduction
        # strikes out the ninth cell, so it is made of the given lines and needs no candidate.
        deductions = [
            [(given + open_lines).index(line) for line in lines if cell not in line]
            for cell in (range(9) if settings.columns else (2, 5, 8))
        ]
        for name, indices in (
            ("given_cells", given),
            ("open_cells", [line[:2] for line in open_lines]),
            ("deductions", deductions[:-1]),
        ):
            self.register_buffer(name, torch.tensor(indices), persistent=False)

        width = settings.width
        self.fuse_line = Bottleneck(3 * width, 2 * width, width)
        self.extract_pattern = TokenMixer(settings, "reasoner", len(given))
        self.compare = TokenMixer(settings, "reasoner", len(deductions))
        self.head = Bottleneck(width, width // 2, 1)
        self.activations_per_candidate = len(given) * len(deductions) * width

    def forward(self, context: Context, candidates: Candidates) -> TokenScores:
        n_pairs = max(
            1, CHUNK_ACTIVATIONS // (candidates.shape[1] * self.activations_per_candidate)
        )
        if len(context) <= n_pairs:
            return self._score(context, candidates)
        chunks = zip(context.split(n_pairs), candidates.split(n_pairs), strict=True)
        return torch.cat([checkpoint(self._score, *chunk, use_reentrant=False) for chunk in chunks])

    def given_pattern(self, context: Context) -> Float[Tensor, "pair slot dim"]:
        """Of the deduction that strikes out the ninth cell."""
        return self.extract_pattern(self._given_lines(context))

    def _given_lines(self, context: Context) -> Float[Tensor, "pair line dim"]:
        return self.fuse_line(pick(context, 1, self.given_cells).flatten(2))

    def _score(self, context: Context, candidates: Candidates) -> TokenScores:
        n_pairs, n_candidates, _ = candidates.shape

        def per_candidate(shared: Tensor) -> Tensor:
            return shared[:, None].expand(-1, n_candidates, *shared.shape[1:])

        given = self._given_lines(context)
        starts = per_candidate(pick(context, 1, self.open_cells).flatten(2))
        ends = candidates[:, :, None].expand(-1, -1, len(self.open_cells), -1)
        completed = self.fuse_line(torch.cat([starts, ends], dim=-1))  # pair candidate line dim
        lines = torch.cat([per_candidate(given), completed], dim=2)

        kept = pick(lines, 2, self.deductions)  # pair candidate deduction slot dim
        patterns = self.extract_pattern(kept.flatten(0, 2)).view_as(kept)
        given_pattern = per_candidate(self.extract_pattern(given)[:, None])
        by_slot = rearrange(
            torch.cat([patterns, given_pattern], dim=2),
            "pair candidate deduction slot dim -> (pair candidate slot) deduction dim",
        )
        return reduce(
            self.head(self.compare(by_slot)),
            "(pair candidate slot) deduction 1 -> pair candidate",
            "mean",
            pair=n_pairs,
            candidate=n_candidates,
        )
