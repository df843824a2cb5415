"""Put what ALANS induced for one problem into words, and draw the panel that it predicts."""

from collections.abc import Mapping
from itertools import product

import numpy as np
import torch
from jaxtyping import Float
from torch import Tensor

from raven_data.families.layouts import Component, Layout
from raven_data.families.scene import Figure
from raven_data.generator.render import render
from raven_data.problem import FULL_SIZE, N_CONTEXT
from raven_solvers.model import Explanation
from raven_solvers.models.alans.attributes import TRAITS
from raven_solvers.models.alans.cases import Group, Share
from raven_solvers.models.alans.operators import operators_of
from raven_solvers.models.alans.perception import ObjectNetwork
from raven_solvers.models.alans.reasoner import Finding, divergence
from raven_solvers.training.batches import to_ink

_RULES = {
    "unary": "Constant or Progression",
    "plus": "Arithmetic, plus",
    "minus": "Arithmetic, minus",
    "binary": "union or difference",
    "left": "Distribute Three, left",
    "right": "Distribute Three, right",
}
_SHAPES = {1: "triangle", 2: "square", 3: "pentagon", 4: "hexagon", 5: "circle"}
_UPRIGHT = 3  # the level of the angle 0, which no rule governs

Looks = dict[str, dict[int, Tensor]]  # by trait and level, the belief that such an object raises


def explanation_of(
    findings: Mapping[int, dict[str, Finding]],
    layout: Layout,
    network: ObjectNetwork | None,
    size: int,
) -> Explanation:
    """Describe each rule and draw the ninth panel.

    `findings` are by component, and have no axis of cases.
    """
    lines, figures = [], []
    for index, component in enumerate(layout.components):
        own = findings[index]
        looks = (
            _network_beliefs(network, layout, index, size) if network else _true_beliefs(component)
        )
        slots, said = _placement(own) if "position" in own else ([0], [])
        levels = [_nearest_level(own[trait], looks[trait]) for trait in TRAITS]
        for trait, level in zip(TRAITS, levels, strict=True):
            value = _SHAPES[level] if trait == "type" else f"level {level}"
            is_ruled = own[trait].trust > 0.5
            said.append(_line(trait, own[trait], value) if is_ruled else f"{trait}: mixed, no rule")
        prefix = f"{component.name}, " if len(layout.components) > 1 else ""
        lines += [prefix + line for line in said]
        figures.append(_figure(slots, *levels))
    return Explanation(lines, render(layout, tuple(figures), FULL_SIZE))


def share_alike(
    presence: Float[Tensor, "case panel slot"], trait: Float[Tensor, "case panel slot value"]
) -> Float[Tensor, " case"]:
    """Return the share of the given panels with several objects in which those look alike."""
    present, values = presence[:, :N_CONTEXT] > 0.5, trait[:, :N_CONTEXT].argmax(3)
    differ = values[..., None] != values[..., None, :]
    mixed = (differ & present[..., None] & present[..., None, :]).flatten(2).any(2)
    return 1 - mixed.sum(1) / (present.sum(2) > 1).sum(1).clamp(min=1)


def _line(attribute: str, finding: Finding, value: str) -> str:
    best = int(finding.log_weights.argmax())
    rule, weight = _RULES[operators_of(attribute)[best]], float(finding.log_weights[best].exp())
    return f"{attribute}: {rule} ({weight:.0%}) gives {value}"


def _prediction(finding: Finding) -> Tensor:
    return finding.predictions[finding.log_weights.argmax()]


def _placement(findings: dict[str, Finding]) -> tuple[list[int], list[str]]:
    position, number = findings["position"], findings["number"]
    chances = _prediction(position)[:, 1]
    if position.trust >= number.trust:
        slots = (chances > 0.5).nonzero().flatten().tolist() or [int(chances.argmax())]
        return slots, [_line("position", position, f"slots {' '.join(map(str, slots))}")]
    count = int(_prediction(number).argmax()) + 1
    # Any slots would do for a rule on number. The likeliest ones are right for a Constant too.
    return sorted(chances.topk(count).indices.tolist()), [_line("number", number, str(count))]


def _nearest_level(finding: Finding, looks: dict[int, Tensor]) -> int:
    return min(looks, key=lambda level: float(divergence(_prediction(finding), looks[level])))


def _figure(slots: list[int], *levels: int) -> Figure:
    return Figure(tuple(slots), *((level,) * len(slots) for level in (*levels, _UPRIGHT)))


def _levels(component: Component) -> list[range]:
    return [component.levels(trait.capitalize()) for trait in TRAITS]


def _true_beliefs(component: Component) -> Looks:
    return {
        trait: {level: torch.eye(count)[level - (trait == "type")] for level in levels}
        for (trait, count), levels in zip(TRAITS.items(), _levels(component), strict=True)
    }


def _network_beliefs(network: ObjectNetwork, layout: Layout, index: int, size: int) -> Looks:
    """Show the network every object, and return its mean belief for each trait and level.

    This is needed because, without object labels, a network numbers the values as it likes.
    """
    component = layout.components[index]
    objects = list(product(*_levels(component)))
    figures = [_figure([0], *(each[-1] for each in _levels(own))) for own in layout.components]
    panels = [
        render(layout, (*figures[:index], _figure([0], *each), *figures[index + 1 :]), size)
        for each in objects
    ]
    group = Group(len(component.slots), [Share(layout, index, [0])])
    (log_chances,) = network(to_ink(torch.from_numpy(np.stack(panels))[None]), [group])
    return {
        trait: {
            level: log_chances[trait][0, shown == level, 0].exp().mean(0)
            for level in set(shown.tolist())
        }
        for trait, shown in zip(TRAITS, torch.tensor(objects).T, strict=True)
    }
