"""Assemble the stand-in from RS-Tran's line vectors, concept tokens, and cross-attention."""

from typing import Any

import torch
from einops import rearrange, reduce, repeat
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_OPTIONS
from raven_solvers.layers.matrices import N_GIVEN, Lines
from raven_solvers.layers.mixers.mixer import TokenMixer
from raven_solvers.layers.mixers.transformer import TransformerLayer
from raven_solvers.layers.vit import Encoder
from raven_solvers.model import AnswerLoss, Panels, Scalar, Scores, Targets
from raven_solvers.models.rs_tran.model import POSITION_STD, Block, line_network
from raven_solvers.models.triple_cfn_like.settings import TripleCFNLikeSettings

LineVectors = Float[Tensor, "line dim"]


def decorrelation_loss(vectors: LineVectors) -> Scalar:
    """Return (1/d) Σ C_ij² over i ≠ j, where C is the covariance of the vectors' d features."""
    centred = vectors - vectors.mean(0)
    covariance = centred.T @ centred / (len(vectors) - 1)
    return 2 * covariance.triu(1).square().sum() / len(covariance)


class TripleCFNLike(nn.Module):
    """Reads concepts from the given lines, and scores how each completed matrix answers them."""

    static_graph = True

    def __init__(self, settings: TripleCFNLikeSettings, size: int) -> None:
        super().__init__()
        width = settings.width
        self.decorrelation_weight = settings.decorrelation_weight
        self.lines = Lines(columns=settings.columns)
        self.encoder = Encoder(settings, size, POSITION_STD)
        self.fuse_line = line_network(width)
        self.concepts = nn.Parameter(torch.randn(settings.concepts, width))
        self.read_concepts = TokenMixer(
            settings,
            "reasoner",
            settings.concepts + N_GIVEN * self.lines.n_directions,
            position_std=POSITION_STD,
            dropout=settings.dropout,
        )
        n_lines = (N_GIVEN + 1) * self.lines.n_directions
        self.positions = nn.Parameter(POSITION_STD * torch.randn(n_lines, 1, width))
        # Tokens that nothing attends to are the queries of a cross-attention.
        self.respond = TransformerLayer(settings, n_unseen=settings.concepts)
        self.head = Block(width, width, 1)

    def forward(self, panels: Panels) -> Scores:
        return self._outputs(panels)[0]

    def compile(self, **options: Any) -> None:
        self._outputs = torch.compile(self._outputs, **options)  # type: ignore[method-assign]

    def losses(
        self, panels: Panels, targets: Targets, answer_loss: AnswerLoss
    ) -> dict[str, Scalar]:
        scores, vectors = self._outputs(panels)
        answer, decorrelation = answer_loss(scores, targets), decorrelation_loss(vectors)
        total = answer + self.decorrelation_weight * decorrelation
        return {"total": total, "answer": answer, "decorrelation": decorrelation}

    def _outputs(self, panels: Panels) -> tuple[Scores, LineVectors]:
        """Return the scores, and the vector of every line from every viewpoint."""
        views = rearrange(self.encoder(panels), "batch panel view dim -> (batch view) panel dim")
        cells = self.lines(views).flatten(3)
        vectors = self.fuse_line(cells.flatten(0, 2))
        given, completed = vectors.unflatten(0, cells.shape[:3]).tensor_split([N_GIVEN], 2)
        given = given.flatten(1, 2)

        n_concepts = len(self.concepts)
        unread = self.concepts.expand(len(views), -1, -1)
        concepts = self.read_concepts(torch.cat([unread, given], 1))[:, :n_concepts]
        concepts, given = (
            repeat(each, "view token dim -> token (view option) dim", option=N_OPTIONS)
            for each in (concepts, given)
        )
        completed = rearrange(completed, "view direction option dim -> direction (view option) dim")
        matrices = torch.cat([given, completed]) + self.positions
        responses = self.respond(torch.cat([concepts, matrices]))[:n_concepts]
        scores = self.head(responses.flatten(0, 1)).view(n_concepts, len(panels), -1, N_OPTIONS)
        return reduce(scores, "concept batch view option -> batch option", "mean"), vectors
