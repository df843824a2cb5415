"""Implement the reasoning module (eq. 6).

A *pair* is one position of one problem. A *line* is a row or a column of the 3 x 3 matrix.
A *deduction* strikes out one cell and keeps the lines that avoid it; their places are its *slots*.
"""

from typing import Any

import torch
from einops import reduce, repeat
from jaxtyping import Float
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from raven_solvers.layers.blocks import Bottleneck, pick
from raven_solvers.layers.mixers.mixer import TokenMixer
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.training.transfer import card_memory

Context = Float[Tensor, "pair 8 dim"]
Candidates = Float[Tensor, "pair candidate dim"]
TokenScores = Float[Tensor, "pair candidate"]

_ROWS = [(0, 1, 2), (3, 4, 5), (6, 7, 8)]
_COLUMNS = [(0, 3, 6), (1, 4, 7), (2, 5, 8)]
_NINTH = 8
# Above this many activations per layer, pairs go in chunks that the backward pass recomputes.
CHUNK_ACTIVATIONS = 2**24
# A GPU takes larger chunks if they fit into a quarter of its memory, which four trials may share.
_SHARE_OF_A_CARD = 1 / 4
_BYTES_PER_ACTIVATION = 350  # over all layers, in fp32 at the paper's size


def _chunk_activations(device: torch.device) -> int:
    if device.type == "cpu":
        return CHUNK_ACTIVATIONS
    return max(
        CHUNK_ACTIVATIONS, int(_SHARE_OF_A_CARD * card_memory(device) / _BYTES_PER_ACTIVATION)
    )


class Reasoner(nn.Module):
    """Scores candidates for the ninth cell at one token position."""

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
        per_pair = candidates.shape[1] * self.activations_per_candidate
        n_pairs = max(1, _chunk_activations(context.device) // per_pair)
        if len(context) <= n_pairs:
            return self._score(context, candidates)
        chunks = zip(context.split(n_pairs), candidates.split(n_pairs), strict=True)
        scores = [checkpoint(self._score_chunk, *chunk, use_reentrant=False) for chunk in chunks]
        return torch.cat(scores)

    def compile(self, **options: Any) -> None:
        """Compile one chunk, or the graph would hold them all.

        Chunks take no CUDA graphs: they are too large for launches to matter, and are run twice.
        """
        score = self._score
        without_graphs: dict[str, Any] = options | {"mode": None}
        self._score = torch.compile(score, **options)  # type: ignore[method-assign]
        self._score_chunk = torch.compile(score, **without_graphs)  # type: ignore[method-assign]

    def _score_chunk(self, context: Context, candidates: Candidates) -> TokenScores:
        return self._score(context, candidates)

    def given_pattern(self, context: Context) -> Float[Tensor, "pair slot dim"]:
        """Return the pattern of the deduction that strikes out the ninth cell."""
        return self.extract_pattern(self._given_lines(context))

    def _given_lines(self, context: Context) -> Float[Tensor, "pair line dim"]:
        return self.fuse_line(pick(context, 1, self.given_cells).flatten(2))

    def _score(self, context: Context, candidates: Candidates) -> TokenScores:
        """Score the candidates.

        Tokens lead every shape here, as they do within a mixer, which saves the mixer a copy.
        """

        def per_candidate(shared: Tensor) -> Tensor:
            return repeat(shared, "pair token dim -> token pair n dim", n=candidates.shape[1])

        given = self._given_lines(context)
        starts = pick(context, 1, self.open_cells).flatten(2).transpose(0, 1)
        completed = self.fuse_line.of_parts(starts[:, :, None], candidates)
        lines = torch.cat([per_candidate(given), completed])  # line pair candidate dim

        kept = pick(lines, 0, self.deductions.T)  # slot deduction pair candidate dim
        patterns = _mixed(self.extract_pattern, kept).transpose(0, 1)
        by_slot = torch.cat([patterns, per_candidate(self.extract_pattern(given))[None]])
        scores = self.head(_mixed(self.compare, by_slot)).to(context.dtype)
        return reduce(scores, "deduction slot pair candidate 1 -> pair candidate", "mean")


def _mixed(mixer: TokenMixer, tokens: Tensor) -> Tensor:
    """Mix the tokens along the first axis."""
    return mixer(tokens.flatten(1, -2).transpose(0, 1)).transpose(0, 1).view(tokens.shape)
