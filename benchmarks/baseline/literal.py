"""Johnny as one would first write it: batched, with PyTorch's fused attention, and as printed.

It computes with the weights of one of our models, so that the two can be checked against each
other. Every candidate's matrix is scored whole, and ℓ3 and ℓ4 are exact.
"""

import torch
from einops import rearrange, repeat
from torch import Tensor, nn
from torch.nn import functional as F

from raven_solvers.models.johnny.model import Johnny

ROWS, COLUMNS = [(0, 1, 2), (3, 4, 5), (6, 7, 8)], [(0, 3, 6), (1, 4, 7), (2, 5, 8)]


def transformer(mixer: nn.Module, tokens: Tensor) -> Tensor:
    tokens = tokens + mixer.positions
    for layer in mixer.layers:
        norm, attention = layer.mix
        roles = rearrange(
            attention.project(norm(tokens)),
            "batch token (role head dim) -> role batch head token dim",
            role=3,
            head=attention.n_heads,
        )
        if tokens.is_cuda:  # whose kernels take at most 65,535 sequences
            mixed = torch.cat([F.scaled_dot_product_attention(*x) for x in roles.split(2**15, 1)])
        else:
            mixed = F.scaled_dot_product_attention(*roles)
        tokens = tokens + attention.merge(mixed.transpose(1, 2).flatten(2))
        tokens = tokens + layer.feed_forward(tokens)
    return tokens


class Literal(nn.Module):
    def __init__(self, model: Johnny) -> None:
        super().__init__()
        self.model, self.settings = model, model.settings
        lines = ROWS + COLUMNS if self.settings.columns else ROWS
        deductions = [
            [index for index, line in enumerate(lines) if cell not in line]
            for cell in (range(9) if self.settings.columns else (0, 3, 6))
        ]
        self.register_buffer("lines", torch.tensor(lines))
        self.register_buffer("deductions", torch.tensor(deductions))

    def patches(self, panels: Tensor) -> Tensor:
        pattern = "batch panel (row y) (column x) -> (batch panel) (row column) (y x)"
        return rearrange(panels, pattern, y=self.settings.patch, x=self.settings.patch)

    def tokens(self, panels: Tensor) -> Tensor:
        encoder = self.model.encoder
        seen = self.patches(panels) if self.settings.stem == "patches" else panels.flatten(0, 1)
        tokens = transformer(encoder.transformer, encoder.embed(seen))
        return tokens.unflatten(0, panels.shape[:2])

    def token_scores(self, context: Tensor, candidates: Tensor) -> Tensor:
        """Eq. 6, by problem, candidate and position."""
        reasoner, shape = self.model.reasoner, candidates.shape[:3]
        matrices = repeat(context, "b cell p d -> b c cell p d", c=shape[1])
        matrices = torch.cat([matrices, candidates[:, :, None]], 2)
        cells = rearrange(matrices, "b c cell p d -> (b c p) cell d")
        kept = reasoner.fuse_line(cells[:, self.lines].flatten(2))[:, self.deductions]
        patterns = transformer(reasoner.extract_pattern, kept.flatten(0, 1)).view_as(kept)
        compared = transformer(reasoner.compare, patterns.transpose(1, 2).flatten(0, 1))
        return reasoner.head(compared).view(*shape, -1).mean(3)

    def forward(self, panels: Tensor) -> Tensor:
        return self.token_scores(*self.tokens(panels).split(8, 1)).mean(2)

    def loss(self, panels: Tensor, targets: Tensor, late: bool, rng: torch.Generator) -> Tensor:
        """With ℓ1 to ℓ4 as means, as in our `laptop` and `gpu` profiles."""
        settings, tokens = self.settings, self.tokens(panels)
        context, options = tokens.split(8, 1)
        loss = F.cross_entropy(self.token_scores(context, options).mean(2), targets)
        if not settings.codebook_size:
            return loss
        codebook, decoder = self.model.codebook, self.model.decoder
        codebook.maintain(tokens.detach().flatten(0, 2), rng)
        codes = codebook.nearest(tokens)
        vectors = F.embedding(codes, codebook.vectors)
        coded = (vectors + tokens - tokens.detach()).flatten(0, 1)
        rebuilt = decoder.paint(transformer(decoder.transformer, coded))
        loss = (
            loss
            + settings.commitment_weight * F.mse_loss(tokens, vectors.detach())
            + settings.codebook_weight * F.mse_loss(vectors, tokens.detach())
            + settings.reconstruction_weight * F.mse_loss(rebuilt, self.patches(panels))
        )
        if late and settings.enumeration_weight:
            every = repeat(
                codebook.vectors.detach(), "k d -> b k p d", b=len(tokens), p=tokens.shape[2]
            )
            scores = self.token_scores(context, every) / settings.temperature
            answers = codes[torch.arange(len(codes), device=codes.device), 8 + targets]
            loss = loss + settings.enumeration_weight * F.cross_entropy(scores, answers)
        return loss
