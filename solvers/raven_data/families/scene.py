"""Describe a RAVEN problem as objects and rules, as the XML holds it and the generator makes it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from raven_data.families.layouts import Component, Layout
from raven_data.families.rules import PLACEMENT, Rule, Value, explanations
from raven_data.problem import N_CONTEXT

RULED = ("Type", "Size", "Color")
TRAITS = (*RULED, "Angle")


class Figure(NamedTuple):
    """Holds one component of one panel.

    Each field has an entry per object, in the datasets' levels.
    """

    slots: tuple[int, ...]
    types: tuple[int, ...]
    sizes: tuple[int, ...]
    colors: tuple[int, ...]
    angles: tuple[int, ...]

    def levels(self, trait: str) -> tuple[int, ...]:
        return self[1 + TRAITS.index(trait)]

    def with_levels(self, trait: str, levels: Sequence[int]) -> "Figure":
        return self._replace(**{self._fields[1 + TRAITS.index(trait)]: tuple(levels)})

    def value(self, attribute: str) -> Value:
        """Return the value that a rule on this attribute sees."""
        if attribute == "Number":
            return len(self.slots)
        if attribute == "Position":
            return frozenset(self.slots)
        levels = self.levels(attribute)
        return levels[0] if len(set(levels)) == 1 else tuple(sorted(levels))


Panel = tuple[Figure, ...]
Change = tuple[int, str]  # a component's index, and an attribute


def explanations_of(
    attribute: str, context: Sequence[Figure], component: Component
) -> dict[Rule, Value]:
    """Return every rule on the attribute that eight figures obey, with its ninth value."""
    seen = "Position" if attribute == PLACEMENT else attribute
    return explanations(seen, [figure.value(seen) for figure in context], len(component.slots))


class RuleGroup(NamedTuple):
    """Holds one component's rules: on Number or Position, then on Type, Size and Color."""

    rules: tuple[Rule, ...]
    uniform: bool  # all objects of a panel are alike

    @property
    def redraws(self) -> bool:
        """Return whether each panel has new objects, in place of those of the panel before."""
        placement = self.rules[0]
        return placement.attribute == "Number" or placement.name == "Arithmetic"

    def is_shared(self, trait: str) -> bool:
        """Return whether the objects of a panel must have one level of this trait."""
        is_ruled = trait in RULED and self.rules[1 + RULED.index(trait)].name != "Constant"
        return self.uniform or is_ruled

    def is_meaningful(self, rule: Rule) -> bool:
        """Return whether the rule constrains the panels.

        A Constant does not if the objects differ and are redrawn in each panel.
        """
        return rule.name != "Constant" or self.uniform or not self.redraws


class Mesh(NamedTuple):
    """Holds the lines that I-RAVEN-Mesh draws over the shapes, and their one rule."""

    lines: Sequence[frozenset[int]]  # by panel, which of the twelve are drawn
    rule: Rule


@dataclass(frozen=True)
class Scene:
    """Holds the objects of a problem's 16 panels, and its rules."""

    layout: Layout
    panels: Sequence[Panel]  # the context row by row, then the options
    groups: Sequence[RuleGroup]  # by component
    mesh: Mesh | None = None

    @property
    def options(self) -> Sequence[Panel]:
        return self.panels[N_CONTEXT:]
