"""Draw values that obey a relation, and find the relations that a context obeys.

An attribute's *value* in a panel is the set of levels that are present, as a bit mask. A count of
n is the set {n}. A *run* is a row or a column of the matrix.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations, pairwise
from random import Random

from raven_data.pgm_style.triples import (
    LINE_TYPE,
    POSITION,
    PROGRESSION,
    RELATIONS,
    UNION,
    Attribute,
    Triple,
)

Value = int
Runs = tuple[tuple[int, int, int], ...]

ROWS: Runs = ((0, 1, 2), (3, 4, 5), (6, 7, 8))
COLUMNS: Runs = ((0, 3, 6), (1, 4, 7), (2, 5, 8))

_OPERATIONS = {"XOR": operator.xor, "OR": operator.or_, "AND": operator.and_}
_LARGEST_OPERANDS, _LARGEST_OTHER_OPERAND = {POSITION: 5, LINE_TYPE: 4}, 3
_N_TRIES = 50  # for one run, which may be impossible in the room that it is given


@cache
def members(value: Value) -> tuple[int, ...]:
    """Return the levels in a value."""
    return tuple(level for level in range(value.bit_length()) if value >> level & 1)


@cache
def subsets(levels: range, size: int) -> list[Value]:
    """Return every value that has so many of the levels."""
    return [sum(1 << level for level in each) for each in combinations(levels, size)]


def draw_values(
    triple: Triple, runs: Runs, levels: range, room: Sequence[range], rng: Random
) -> list[Value] | None:
    """Draw the values of nine panels, or return None if none were found that fit.

    `room` gives the sizes that a set may have in each panel.
    """
    singles = subsets(levels, 1)
    if triple.relation == PROGRESSION:
        drawn = [singles[start : start + 3] for start in rng.choices(range(len(levels) - 2), k=3)]
    elif triple.relation == UNION:
        common = rng.sample(singles, 3)
        drawn = [rng.sample(common, 3) for _ in runs]
    else:
        drawn = [next(_set_runs(triple, levels, [room[x] for x in run], rng), []) for run in runs]
        if not all(drawn):
            return None
    by_cell = {
        cell: value
        for run, values in zip(runs, drawn, strict=True)
        for cell, value in zip(run, values, strict=True)
    }
    return [by_cell[cell] for cell in range(9)]


def _set_runs(
    triple: Triple, levels: range, room: Sequence[range], rng: Random
) -> Iterator[list[Value]]:
    """Yield the runs of XOR, OR or AND that fit, among a limited number of tries."""
    largest = _LARGEST_OPERANDS.get(triple.attribute, _LARGEST_OTHER_OPERAND)
    first, second = (
        [subsets(levels, size) for size in range(1, min(largest, each[-1]) + 1)]
        for each in room[:2]
    )
    for _ in range(_N_TRIES):
        a, b = rng.choice(rng.choice(first)), rng.choice(rng.choice(second))
        if (c := _OPERATIONS[triple.relation](a, b)).bit_count() in room[2]:
            yield [a, b, c]


def third_values(
    triple: Triple, levels: range, room: Sequence[range], rng: Random
) -> Iterator[Value]:
    """Yield values that might end a run, each about as readily as it is the right one."""
    if triple.relation in _OPERATIONS:
        yield from (c for _, _, c in _set_runs(triple, levels, room, rng))
        return
    singles = subsets(levels, 1)
    n_never_right = 2 if triple.relation == PROGRESSION else 0
    for part in (singles[n_never_right:], singles[:n_never_right]):
        yield from rng.sample(part, len(part))


def readings(
    attribute: Attribute, context: Sequence[Value], levels: range
) -> set[tuple[str, Value]]:
    """Return each relation that eight values obey by rows or columns, with the ninth it demands.

    What never changes obeys OR and AND, but that is no rule, and is left out.
    """
    if len(set(context) - {0}) <= 1 and max(context).bit_count() <= 1:
        return set()
    found = set()
    for first, second, last in (ROWS, COLUMNS):
        given = [[context[cell] for cell in run] for run in (first, second)]
        a, b = context[last[0]], context[last[1]]
        for relation in RELATIONS[attribute]:
            c = _demand(relation, given, a, b, levels)
            if c is not None and any(len(set(run)) > 1 for run in (*given, (a, b, c))):
                found.add((relation, c))
    return found


def _demand(
    relation: str, given: list[list[Value]], a: Value, b: Value, levels: range
) -> Value | None:
    (a1, b1, c1), (a2, b2, c2) = given
    if operation := _OPERATIONS.get(relation):
        return operation(a, b) if operation(a1, b1) == c1 and operation(a2, b2) == c2 else None
    if relation == PROGRESSION:
        after = _following(levels).get
        rises = after(a) == b and (after(a1), after(b1), after(a2), after(b2)) == (b1, c1, b2, c2)
        return after(b) if rises else None
    common = {a1, b1, c1}
    if common != {a2, b2, c2} or [each.bit_count() for each in common] != [1, 1, 1]:
        return None
    left = common - {a, b}
    return left.pop() if len(left) == 1 else None


@cache
def _following(levels: range) -> dict[Value, Value]:
    return dict(pairwise(subsets(levels, 1)))
