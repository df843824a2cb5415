"""Draw the values of a problem's nine cells, and those of its options."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from random import Random

from raven_data.pgm_style.panels import (
    OWNERS,
    Cell,
    Owner,
    Panel,
    least_count,
    stated_count,
    value_of,
)
from raven_data.pgm_style.relations import Runs, Value, draw_values, readings, subsets, third_values
from raven_data.pgm_style.triples import NUMBER, RELATIONS, Attribute, Levels, Triple

# How many values the options give each triple, when the problem has so many triples.
_N_VALUES = {1: (8,), 2: (2, 4), 3: (2, 2, 2), 4: (2, 2, 2, 1)}


@dataclass(frozen=True)
class Plan:
    """Holds what is decided once for a problem, so that rejecting a matrix cannot skew it."""

    runs: Mapping[Triple, Runs]  # each triple, with its direction
    absent: Sequence[Owner]
    fixed: Sequence[Attribute]  # these keep one value, and the others without a triple vary
    levels: Levels

    def triples_of(self, owner: Owner) -> list[Triple]:
        """Return the owner's triples. One on its places comes first, as it limits the others."""
        own = [triple for triple in self.runs if triple.attribute.owner == owner.name]
        return sorted(own, key=lambda triple: triple.attribute in owner.traits)


def draw_cells(plan: Plan, rng: Random) -> list[Cell] | None:
    """Draw nine cells that obey the plan, or return None if its sets did not fit its objects."""
    shared = {owner.place: 0 for owner in plan.absent}
    places = [owner.place for owner in OWNERS]
    for attribute in plan.fixed:
        levels = plan.levels[attribute]
        size = rng.randint(1, len(levels)) if attribute in places else 1
        shared[attribute] = rng.choice(subsets(levels, size))
    cells = [dict(shared) for _ in range(9)]
    for owner in OWNERS:
        triples = plan.triples_of(owner)
        least = int(any(triple.attribute in owner.traits for triple in triples))
        for triple in triples:
            room = [_room(plan, owner, triple, [cell], least) for cell in cells]
            values = draw_values(triple, plan.runs[triple], _levels(plan, triple, least), room, rng)
            if values is None:
                return None
            for cell, value in zip(cells, values, strict=True):
                cell[triple.attribute] = value
    return [*cells]


def _levels(plan: Plan, triple: Triple, least: int) -> range:
    levels = plan.levels[triple.attribute]
    return levels[least:] if triple.attribute == NUMBER else levels


def _room(plan: Plan, owner: Owner, triple: Triple, cells: Sequence[Cell], least: int) -> range:
    """Return the sizes that the triple's set may have in all of these cells."""
    n_places = len(plan.levels[owner.place])
    if triple.attribute not in owner.traits:
        return range(least, n_places + 1)
    return range(1, min(stated_count(owner, cell) or n_places for cell in cells) + 1)


def has_one_reading(plan: Plan, context: Sequence[Panel], answer: Cell) -> bool:
    """Return whether the context shows the plan's triples, and could be taken for no others."""
    declared = {each.attribute: {(each.relation, answer[each.attribute])} for each in plan.runs}
    return all(
        readings(each, [value_of(panel, each) for panel in context], plan.levels[each])
        == declared.get(each, set())
        for each in RELATIONS
    )


def option_cells(plan: Plan, cells: Sequence[Cell], rng: Random) -> list[Cell] | None:
    """Return eight cells, the right one first, or None if a triple has no wrong value.

    They are every combination of right and wrong values, as in I-RAVEN. If each wrong option were
    drawn by itself, the right one would stand out as having the commonest values.
    """
    answer = cells[-1]
    n_values = dict(zip(plan.runs, _N_VALUES[len(plan.runs)], strict=True))
    options = [answer]
    for owner in OWNERS:
        triples = plan.triples_of(owner)
        has_traits = any(triple.attribute in owner.traits for triple in triples)
        least = least_count(owner, answer) if has_traits else 0
        for triple in triples:
            *given, _ = plan.runs[triple][-1]
            room = [_room(plan, owner, triple, [cells[each]], least) for each in given]
            room.append(_room(plan, owner, triple, options, least))
            values: list[Value] = [answer[triple.attribute]]
            for value in third_values(triple, _levels(plan, triple, least), room, rng):
                if len(values) == n_values[triple]:
                    break
                if value not in values:
                    values.append(value)
            if len(values) < min(2, n_values[triple]):
                return None
            # Where values run out, only one repeats, so that being alone says little.
            values += values[-1:] * (n_values[triple] - len(values))
            options = [{**cell, triple.attribute: x} for cell, x in product(options, values)]
    return options
