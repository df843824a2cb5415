"""Make the eight options, in the style of each dataset. The right one comes first.

RAVEN: Zhang et al., "RAVEN: A Dataset for Relational and Analogical Visual rEasoNing".
I-RAVEN: Hu et al., "Stratified Rule-Aware Network for Abstract Visual Reasoning".
RAVEN-FAIR: Benny et al., "Scale-Localized Abstract Reasoning".
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Literal, NamedTuple

from raven_data.families.layouts import Component, Layout
from raven_data.families.scene import TRAITS, Change, Figure, Panel, RuleGroup
from raven_data.generator.judge import Judge
from raven_data.generator.render import look
from raven_data.generator.rows import Slots, other_slots, some_slots
from raven_data.problem import N_OPTIONS

Style = Literal["RAVEN", "I-RAVEN", "RAVEN-FAIR"]

_N_BISECTIONS, _N_MUTATIONS = 8, 200  # tries, before the context is given up
# How many values each changed attribute takes, when three, two or only one can change.
_N_VALUES = {3: (2, 2, 2), 2: (2, 4), 1: (8,)}


class Option(NamedTuple):
    """Holds an option's panel, and how it differs from the right one."""

    panel: Panel
    changes: tuple[Change, ...]  # from the right option


@dataclass(frozen=True)
class OptionMaker:
    """Makes the options of one problem by changing its answer."""

    layout: Layout
    groups: Sequence[RuleGroup]
    judges: Sequence[Judge]
    answer: Panel
    # How often each attribute's levels are right, where the rules make that very uneven.
    odds: Mapping[str, Counter[int]] | None
    rng: Random

    def make(self, style: Style) -> list[Option] | None:
        """Return eight options in the style, or None if this context does not allow eight."""
        if style != "I-RAVEN":
            return self._mutated(from_any=style == "RAVEN-FAIR")
        for _ in range(_N_BISECTIONS):
            options = self._bisected()
            n_looks = len({self._look(option.panel) for option in options})
            if n_looks == N_OPTIONS and all(self._is_wrong(each.panel) for each in options[1:]):
                return options
        return None

    def _is_wrong(self, panel: Panel) -> bool:
        return not all(map(Judge.accepts, self.judges, panel))

    def _look(self, panel: Panel) -> object:
        return tuple(map(look, self.layout.components, panel))

    def _changeable(self, panel: Panel) -> Iterator[Change]:
        for index, (component, group) in enumerate(
            zip(self.layout.components, self.groups, strict=True)
        ):
            if len(component.slots) > 1:
                yield index, "Number"
            has_room = len(panel[index].slots) < len(component.slots)
            if has_room and group.rules[0].attribute != "Number":
                yield index, "Position"
            for rule in group.rules[1:]:
                if group.is_meaningful(rule) and len(component.levels(rule.attribute)) > 1:
                    yield index, rule.attribute

    def _mutated(self, from_any: bool) -> list[Option] | None:
        """Change one attribute of the answer, or of any option so far, seven times."""
        options = [Option(self.answer, ())]
        looks = {self._look(self.answer)}
        for _ in range(_N_MUTATIONS):
            parent = self.rng.choice(options) if from_any else options[0]
            spent = {attribute for _, attribute in parent.changes}
            changes = [each for each in self._changeable(parent.panel) if each[1] not in spent]
            if not changes:
                continue
            index, attribute = self.rng.choice(changes)
            figures = list(parent.panel)
            figures[index] = self._mutant(self.layout.components[index], figures[index], attribute)
            panel = tuple(figures)
            if self._is_wrong(panel) and self._look(panel) not in looks:
                looks.add(self._look(panel))
                options.append(Option(panel, (*parent.changes, (index, attribute))))
            if len(options) == N_OPTIONS:
                return options
        return None

    def _mutant(self, component: Component, figure: Figure, attribute: str) -> Figure:
        rng, n_slots = self.rng, len(component.slots)
        if attribute == "Position":
            return figure._replace(slots=other_slots(figure.slots, 2, n_slots, rng)[1])
        if attribute == "Number":
            (count,) = self._others(component, "Number", len(figure.slots), 1)
            traits = (tuple(rng.choices(component.levels(trait), k=count)) for trait in TRAITS)
            return Figure(some_slots(count, n_slots, rng), *traits)
        levels = [self._others(component, attribute, old, 1)[0] for old in figure.levels(attribute)]
        return figure.with_levels(attribute, levels)

    def _others(self, component: Component, attribute: str, old: int, count: int) -> list[int]:
        """Draw up to `count` different levels, none of them the old one."""
        others = [level for level in component.levels(attribute) if level != old]
        if self.odds and count:
            odds = self.odds[attribute]
            # Durbin's weights, with which either level of a pair is as likely to be the right one.
            pull = [1 / max(odds.total() - 2 * odds[each], 1) for each in (old, *others)]
            # The order of arrival is a weighted draw without replacement.
            arrivals = [
                (self.rng.expovariate(odds[each] * (pull[0] + own)), each)
                for each, own in zip(others, pull[1:], strict=True)
                if odds[each]
            ]
            return [level for _, level in sorted(arrivals)[:count]]
        return self.rng.sample(others, min(count, len(others)))

    def _bisected(self) -> list[Option]:
        """Return every combination of old and new values, so that no option stands out."""
        changeable = list(self._changeable(self.answer))
        # In this order Number, which has the fewest values to offer, is asked for the fewest.
        chosen = sorted(self.rng.sample(changeable, min(3, len(changeable))), key=changeable.index)
        n_values = dict(zip(chosen, _N_VALUES[len(chosen)], strict=True))
        by_component = [self._variants(index, n_values) for index in range(len(self.answer))]
        return [
            Option(tuple(figure for figure, _ in parts), sum((each for _, each in parts), ()))
            for parts in product(*by_component)
        ]

    def _variants(
        self, index: int, n_values: dict[Change, int]
    ) -> list[tuple[Figure, tuple[Change, ...]]]:
        component, group = self.layout.components[index], self.groups[index]
        answer = self.answer[index]
        n_spare = len(component.slots) - len(answer.slots)
        by_trait = []
        for trait in TRAITS:
            # Spare objects, for larger counts, are drawn like the others: copies would stand out.
            old, n_new = answer.levels(trait), n_values.get((index, trait), 1) - 1
            if group.is_shared(trait):
                levels = [old[0], *self._others(component, trait, old[0], n_new)]
                by_trait.append([(level,) * len(component.slots) for level in levels])
            else:
                old += tuple(self.rng.choices(component.levels(trait), k=n_spare))
                new = (self._others(component, trait, each, n_new) for each in old if n_new)
                by_trait.append([old, *zip(*new, strict=True)])
        n_counts, n_sets = (n_values.get((index, name), 1) for name in ("Number", "Position"))
        variants = []
        for slots, *traits in product(
            self._placements(component, answer.slots, n_counts, n_sets), *by_trait
        ):
            changed = [
                name
                for name, new, all_ in zip(TRAITS, traits, by_trait, strict=True)
                if new != all_[0]
            ]
            if slots != answer.slots:
                changed.append("Position" if len(slots) == len(answer.slots) else "Number")
            figure = Figure(slots, *(levels[: len(slots)] for levels in traits))
            variants.append((figure, tuple((index, name) for name in changed)))
        return variants

    def _placements(
        self, component: Component, old: Slots, n_counts: int, n_sets: int
    ) -> list[Slots]:
        n_slots = len(component.slots)
        counts = self._others(component, "Number", len(old), n_slots if n_counts > 1 else 0)
        roomy = [count for count in counts if math.comb(n_slots, count) >= n_sets]
        firsts = [old, *(some_slots(count, n_slots, self.rng) for count in roomy[: n_counts - 1])]
        return [
            slots for first in firsts for slots in other_slots(first, n_sets, n_slots, self.rng)
        ]
