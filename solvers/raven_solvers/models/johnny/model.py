"""Assemble Johnny: an encoder, a reasoner that reads one token position at a time, and six losses.

Equation numbers are those of Song and Yuan, "Johnny: Structuring Representation Space to Enhance
Machine Abstract Reasoning Ability".
"""

from typing import Any

import torch
from einops import rearrange, reduce
from jaxtyping import Float
from torch import Tensor, nn
from torch.nn import functional as F

from raven_data.problem import N_CONTEXT
from raven_solvers.layers.vit import Decoder, Encoder, PanelTokens
from raven_solvers.model import (
    AnswerLoss,
    ContextPanels,
    Meaningful,
    Panels,
    Rules,
    Scalar,
    Scores,
    Targets,
)
from raven_solvers.models.johnny.codebook import Codebook, usage_summary
from raven_solvers.models.johnny.reasoner import Reasoner
from raven_solvers.models.johnny.rules import N_HEADS, RuleHeads
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.training.distributed import Team
from raven_solvers.training.transfer import sent


class Johnny(nn.Module):
    """Encodes each panel into tokens, and averages each option's scores over the positions."""

    static_graph = True

    def __init__(self, settings: JohnnySettings, size: int) -> None:
        super().__init__()
        self.settings = settings
        # Optional parts come last, so that one seed starts all else alike with or without them.
        self.encoder = Encoder(settings, size)
        self.reasoner = Reasoner(settings)
        if settings.codebook_size:
            self.decoder = Decoder(settings, size)
            self.codebook = Codebook(settings)
        if settings.rule_labels != "none":
            self.rule_heads = RuleHeads(settings)

    def forward(self, panels: Panels) -> Scores:
        return self._option_scores(self.encoder(panels))

    def compile(self, **options: Any) -> None:
        """Compile part by part, since `losses` draws samples and never calls `forward`."""
        self.encoder.compile(**options)
        self.reasoner.compile(**options)
        if self.settings.codebook_size:
            self.decoder.compile(**options)

    def forward_with_metrics(self, panels: Panels) -> tuple[Scores, dict[str, Tensor]]:
        if not self.settings.codebook_size:
            return self(panels), {}
        tokens = self.encoder(panels)
        counts = self.codebook.tally(self.codebook.nearest(tokens))
        return self._option_scores(tokens), {"codes": counts}

    def reduce_metrics(self, tallies: dict[str, Tensor]) -> dict[str, float]:
        return usage_summary(tallies["codes"])

    def compose(
        self, context: ContextPanels, rng: torch.Generator | None = None
    ) -> Float[Tensor, "batch size size"]:
        """Choose a codebook vector for each position by its score, and decode them (section X)."""
        pairs, vectors = _by_pair(self.encoder(context)), self.codebook.vectors
        scores = self.reasoner(pairs, vectors.expand(len(pairs), -1, -1))
        if rng is None:
            codes = scores.argmax(1)
        else:
            # The odds are those that the scores were trained to give: by ℓ4, or else by ℓ0.
            temperature = self.settings.temperature if self.settings.enumeration_weight else 1.0
            odds = (scores / temperature).softmax(1).cpu()
            codes = torch.multinomial(odds, 1, generator=rng).to(scores.device)
        return self.decoder(vectors[codes.view(len(context), -1)]).clamp(0, 1)

    def losses(
        self,
        panels: Panels,
        targets: Targets,
        *,
        rules: Rules | None,
        meaningful: Meaningful | None,
        answer_loss: AnswerLoss,
        progress: float,
        late: bool,
        rng: torch.Generator,
        team: Team,
    ) -> dict[str, Scalar]:
        """Return those of ℓ0 to ℓ5 that the settings and the stage call for, and their total."""
        settings = self.settings
        tokens = self.encoder(panels)
        offered = tokens
        if late and settings.synthetic_options:
            offered = torch.cat([tokens, self._synthetic_options(tokens, rng, team)], 1)
        terms = {"l0_answer": answer_loss(self._option_scores(offered), targets)}
        total = terms["l0_answer"]
        if settings.codebook_size:
            if self.training:
                self.codebook.maintain(team.joined(tokens.flatten(0, 2)), rng)
            terms |= self._representation_losses(tokens, panels, rng, team)
            warmup = settings.codebook_warmup
            total = total + (min(1.0, progress / warmup) if warmup else 1.0) * (  # eq. 5
                settings.commitment_weight * terms["l1_commitment"]
                + settings.codebook_weight * terms["l2_codebook"]
                + settings.reconstruction_weight * terms["l3_reconstruction"]
            )
        if late and settings.enumeration_weight:
            terms["l4_enumeration"] = self._sub_enumeration_loss(tokens, targets, rng, team)
            total = total + settings.enumeration_weight * terms["l4_enumeration"]
        if settings.rule_labels != "none":
            terms["l5_rules"] = self.rule_heads(self._mean_patterns(tokens), rules, meaningful)
            total = total + settings.rule_weight * terms["l5_rules"]
        return {"total": total, **terms}

    def _option_scores(self, tokens: PanelTokens) -> Scores:
        pairs = _by_pair(tokens)
        scores = self.reasoner(pairs[:, :N_CONTEXT], pairs[:, N_CONTEXT:])
        return reduce(scores, "(batch position) option -> batch option", "mean", batch=len(tokens))

    def _synthetic_options(
        self, tokens: PanelTokens, rng: torch.Generator, team: Team
    ) -> Float[Tensor, "batch synthetic position dim"]:
        """Make wrong options from the codebook, as the authors' later model, DIO, does.

        Half are random vectors. In the others, each position has the vector that is nearest to the
        token there in some context panel of the whole batch.
        """
        vectors, count = self.codebook.vectors.detach(), self.settings.synthetic_options
        seen = team.joined(self.codebook.nearest(tokens[:, :N_CONTEXT]))  # batch panel position
        n_problems, _, n_positions = seen.shape

        def drawn(n_choices: int, n_options: int) -> Tensor:
            draws = torch.randint(n_choices, (n_problems, n_options, n_positions), generator=rng)
            return sent(draws[team.part(n_problems)], tokens.device)

        random = drawn(len(vectors), count - count // 2)
        panels = drawn(n_problems * N_CONTEXT, count // 2)
        borrowed = seen.flatten(0, 1).gather(0, panels.flatten(0, 1)).view_as(panels)
        return F.embedding(torch.cat([random, borrowed], 1), vectors)

    def _mean_patterns(self, tokens: PanelTokens) -> Float[Tensor, "batch head dim"]:
        patterns = self.reasoner.given_pattern(_by_pair(tokens[:, :N_CONTEXT]))[:, :N_HEADS]
        return reduce(
            patterns, "(batch position) head dim -> batch head dim", "mean", batch=len(tokens)
        )

    def _representation_losses(
        self, tokens: PanelTokens, panels: Panels, rng: torch.Generator, team: Team
    ) -> dict[str, Scalar]:
        """Return ℓ1, ℓ2 and ℓ3 (eq. 2-4). ℓ3 comes from a uniform sample of the panels."""
        settings = self.settings
        vectors = F.embedding(self.codebook.nearest(tokens), self.codebook.vectors)
        # ℓ3 reaches the vectors, and the tokens straight through. Were ℓ2 the vectors' only
        # gradient, Adam would cancel λ.
        coded = (vectors + (tokens - tokens.detach())).flatten(0, 1)
        sampled, weight = team.sample(coded, settings.reconstruction_share, rng)
        rebuilt = self.decoder(coded.index_select(0, sampled))
        error = weight * F.mse_loss(rebuilt, panels.flatten(0, 1)[sampled])
        n_numbers, n_pixels = (
            each[0].numel() if settings.reduction == "sum" else 1 for each in (tokens, panels)
        )
        return {
            "l1_commitment": n_numbers * F.mse_loss(tokens, vectors.detach()),
            "l2_codebook": n_numbers * F.mse_loss(vectors, tokens.detach()),
            "l3_reconstruction": n_pixels * error,
        }

    def _sub_enumeration_loss(
        self, tokens: PanelTokens, targets: Targets, rng: torch.Generator, team: Team
    ) -> Scalar:
        """Estimate ℓ4 (eq. 7-8) from a uniform sample of its terms, which leaves it unbiased."""
        settings = self.settings
        n_positions = tokens.shape[2]
        pairs = _by_pair(tokens)
        sampled, weight = team.sample(pairs, settings.enumeration_share, rng)
        answers = pairs.detach()[sampled, N_CONTEXT + targets[sampled // n_positions]]
        # The vectors are the classes here, so this loss does not move them.
        vectors = self.codebook.vectors.detach().expand(len(sampled), -1, -1)
        scores = self.reasoner(pairs[:, :N_CONTEXT].index_select(0, sampled), vectors)
        mean = F.cross_entropy(scores / settings.temperature, self.codebook.nearest(answers))
        return weight * (n_positions if settings.reduction == "sum" else 1) * mean


def _by_pair(tokens: PanelTokens) -> Float[Tensor, "pair panel dim"]:
    return rearrange(tokens, "batch panel position dim -> (batch position) panel dim")
