"""Weigh the induced operators, decode their predictions, and compare those with the options."""

from typing import NamedTuple

import torch
from einops import einsum
from jaxtyping import Float
from torch import Tensor, nn

from raven_data.problem import N_CONTEXT
from raven_solvers.models.alans.attributes import Objects
from raven_solvers.models.alans.beliefs import count_belief, mean_belief, normalised, shared_belief
from raven_solvers.models.alans.encoding import Encoding
from raven_solvers.models.alans.operators import induce_ordered, induce_position
from raven_solvers.models.alans.settings import AlansSettings

_RIDGES = {"number": 1e-6, "type": 1e-6, "size": 1e-6, "color": 5e-7}
_LOG_GUARD = 1e-8
# With `absolute` weighting, number and position take these in place of the settings' sharpness.
_NUMBER_SHARPNESS, _POSITION_SHARPNESS = 0.1, 1.0


class Finding(NamedTuple):
    """Holds what the reasoner makes of one attribute."""

    log_weights: Float[Tensor, "case operator"]
    # Whether a rule governs it: for a trait, that no given panel is mixed (rho); else the gate.
    trust: Float[Tensor, " case"]
    predictions: Tensor  # (case, operator, value); for position (case, operator, slot, 2)
    divergences: Float[Tensor, "case operator option"]

    def scores(self) -> Float[Tensor, "case option"]:
        """Score each option by minus its divergence from the predictions, weighted by trust."""
        weights = self.trust[:, None] * self.log_weights.exp()
        return -(weights[..., None] * self.divergences).sum(1)


class Reasoner(nn.Module):
    """Induces each attribute's operators from beliefs about objects, and weighs them."""

    def __init__(self, settings: AlansSettings) -> None:
        super().__init__()
        self.settings = settings
        self.encoding = Encoding(settings)

    def forward(self, objects: Objects, learning: bool = False) -> dict[str, Finding]:
        """Return a finding for each attribute.

        A component of one slot has no position or number. The matrices get gradients only if
        `learning` is true.
        """
        settings, presence = self.settings, objects.presence
        pooled = shared_belief if settings.pooling == "product" else mean_belief
        beliefs = {name: pooled(presence, each) for name, each in objects.traits.items()}
        if presence.shape[-1] > 1:
            beliefs["number"] = count_belief(presence)
        with torch.set_grad_enabled(learning):
            ordered, of_presence = self.encoding.ordered(), self.encoding.presence()
        matrices = {name: ordered[name][: each.shape[-1]] for name, each in beliefs.items()}
        context = [
            _mean(normalised(beliefs[name][:, :N_CONTEXT]), each) for name, each in matrices.items()
        ]
        ridges = presence.new_tensor([_RIDGES[name] for name in matrices])
        induced = induce_ordered(torch.stack(context), ridges)
        losses = dict(zip(matrices, induced.losses, strict=True))

        findings = {}
        for name, predicted in zip(matrices, induced.predictions, strict=True):
            belief = beliefs[name]
            decoded = self._decode(predicted, matrices[name], settings.decoding_sharpness)
            findings[name] = Finding(
                log_weights=self._log_weights(losses[name], name),
                trust=belief[:, :N_CONTEXT].sum(-1).amin(1).clamp(max=1),
                predictions=decoded,
                divergences=divergence(decoded[:, :, None], belief[:, None, N_CONTEXT:]),
            )
        if "number" in findings:
            findings |= self._placement(presence, of_presence, findings["number"], losses["number"])
        return findings

    def _placement(
        self,
        presence: Float[Tensor, "case panel slot"],
        matrices: Float[Tensor, "2 2 2"],
        number: Finding,
        number_losses: Float[Tensor, "case operator"],
    ) -> dict[str, Finding]:
        """Return the findings for position and number.

        The two share one rule, so their best operators compete.
        """
        settings = self.settings
        belief = torch.stack([1 - presence, presence], -1)
        losses, predicted = induce_position(
            _mean(belief[:, :N_CONTEXT], matrices), settings.shift_radius, settings.set_ridge
        )
        is_relative = settings.weighting == "relative"
        sharpness = settings.decoding_sharpness if is_relative else _POSITION_SHARPNESS
        decoded = self._decode(predicted, matrices, sharpness)
        best = torch.stack([losses.amin(1), number_losses.amin(1)], 1)
        gate = self._log_weights(best, "position").exp()
        position = Finding(
            log_weights=self._log_weights(losses, "position"),
            trust=gate[:, 0],
            predictions=decoded,
            divergences=divergence(decoded[:, :, None], belief[:, None, N_CONTEXT:]).mean(-1),
        )
        return {"position": position, "number": number._replace(trust=gate[:, 1])}

    def _log_weights(self, losses: Tensor, attribute: str) -> Tensor:
        sharpness = self.settings.operator_sharpness
        if self.settings.weighting == "relative":
            return (-sharpness * (losses + self.settings.error_floor).log()).log_softmax(-1)
        fixed = {"number": _NUMBER_SHARPNESS, "position": _POSITION_SHARPNESS}
        return (-fixed.get(attribute, sharpness) * losses).log_softmax(-1)

    def _decode(
        self,
        predicted: Float[Tensor, "*batch 2 2"],
        matrices: Float[Tensor, "value 2 2"],
        sharpness: float,
    ) -> Float[Tensor, "*batch value"]:
        distances = (predicted.unsqueeze(-3) - matrices).square().sum((-2, -1))
        if self.settings.weighting == "relative":
            distances = (distances + self.settings.error_floor).log()
        return (-sharpness * distances).softmax(-1)


def _mean(
    belief: Float[Tensor, "*batch value"], matrices: Float[Tensor, "value 2 2"]
) -> Float[Tensor, "*batch 2 2"]:
    return einsum(belief, matrices, "... value, value row column -> ... row column")


def divergence(predicted: Tensor, option: Tensor) -> Tensor:
    """Return the Jensen-Shannon divergence over the last axis and the class "mixed".

    Only an option can have that class.
    """

    def entropy(chances: Tensor) -> Tensor:
        return -(chances * (chances + _LOG_GUARD).log()).sum(-1)

    mixed = (1 - option.sum(-1, keepdim=True)).clamp(min=0)
    middle = entropy((predicted + option) / 2) + entropy(mixed / 2)
    return middle - (entropy(predicted) + entropy(option) + entropy(mixed)) / 2
