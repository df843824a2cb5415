"""Tell wrong options from right ones as a solver must: without knowing the rules' labels."""

from collections.abc import Sequence

from raven_data.families.layouts import Component
from raven_data.families.rules import PLACEMENT
from raven_data.families.scene import Figure, RuleGroup, explanations_of


class Judge:
    """Knows every way in which one component's context could go on."""

    def __init__(self, component: Component, group: RuleGroup, context: Sequence[Figure]) -> None:
        self._rules = [rule for rule in group.rules if group.is_meaningful(rule)]
        self._traits = [rule.attribute for rule in self._rules[1:]]
        self._explanations = {
            attribute: explanations_of(attribute, context, component)
            for attribute in ("Number", "Position", *self._traits)
        }

    def knows_parameters(self) -> bool:
        """Return whether the context fixes each rule's parameter.

        It does not if, say, adding and subtracting both explain the rows.
        """
        return all(
            sum(each.name == rule.name for each in self._explanations[rule.attribute]) == 1
            for rule in self._rules
            if rule.attribute != PLACEMENT
        )

    def accepts(self, figure: Figure) -> bool:
        """Return whether the figure completes the context under some rules that explain it."""

        def fits(attribute: str) -> bool:
            return figure.value(attribute) in self._explanations[attribute].values()

        return (fits("Number") or fits("Position")) and all(map(fits, self._traits))
