"""Draw one component's rules, and its figures in the nine panels."""

from collections.abc import Callable
from functools import partial
from random import Random
from typing import TypeVar

from raven_data.families.layouts import Component
from raven_data.families.rules import PLACEMENT, Rule
from raven_data.families.scene import RULED, TRAITS, Figure, RuleGroup
from raven_data.generator.regimes import Allowed
from raven_data.generator.rows import level_rows, slot_rows

_UNIFORM_SHARE = 0.25
Item = TypeVar("Item")


def draw_matrix(
    component: Component, allowed: Callable[[str], Allowed], rng: Random
) -> tuple[RuleGroup, list[Figure]]:
    """Draw a component's rules from those `allowed`, and nine figures that obey them."""
    placements = [
        (attribute, name)
        for name in allowed(PLACEMENT)
        for attribute in ((PLACEMENT,) if name == "Constant" else ("Number", "Position"))
    ]
    n_slots = len(component.slots)
    rule, slots = _draw_rule(placements, allowed, partial(slot_rows, n_slots=n_slots, rng=rng), rng)
    rules, levels = [rule], {}
    for trait in RULED:
        rows = partial(level_rows, levels=component.levels(trait), rng=rng)
        names = [(trait, name) for name in allowed(trait)]
        rule, levels[trait] = _draw_rule(names, allowed, rows, rng)
        rules.append(rule)
    # Angle is noise, which behaves as if under a Constant.
    levels["Angle"] = [
        each for each in rng.choices(component.levels("Angle"), k=3) for _ in range(3)
    ]
    group = RuleGroup(tuple(rules), uniform=rng.random() < _UNIFORM_SHARE)

    def by_object(trait: str) -> list[tuple[int, ...]]:
        if n_slots == 1 or group.is_shared(trait):
            return [(level,) * len(each) for level, each in zip(levels[trait], slots, strict=True)]
        choices, n_kept = component.levels(trait), 1 if group.redraws else 3
        drawn = [tuple(rng.choices(choices, k=len(each))) for each in slots[::n_kept]]
        return [each for each in drawn for _ in range(n_kept)]

    return group, list(map(Figure, slots, *map(by_object, TRAITS)))


def _draw_rule(
    kinds: list[tuple[str, str]],
    allowed: Callable[[str], Allowed],
    draw_rows: Callable[[Rule], list[Item] | None],
    rng: Random,
) -> tuple[Rule, list[Item]]:
    """Draw a kind of rule, then its parameter, uniformly, and return the rule with its rows.

    Both are drawn again whenever no rows fit within the attribute's limits.
    """
    while True:
        attribute, name = rng.choice(kinds)
        rule = Rule(attribute, name, rng.choice(allowed(attribute)[name]))
        if rows := draw_rows(rule):
            return rule, rows
