"""Draw three rows that obey a rule, as nine values, or None if the attribute's limits forbid it."""

from functools import cache
from random import Random
from typing import TypeVar

from raven_data.families.rules import OFFSETS, Rule, shifted

Slots = tuple[int, ...]  # in the order of the objects, which keep their traits as they move
Item = TypeVar("Item")


def level_rows(rule: Rule, levels: range, rng: Random) -> list[int] | None:
    """Draw the nine levels of a count, a type, a size or a colour, or return None if none fit."""
    step = rule.parameter
    if rule.name != "Constant" and len(levels) < 3:
        return None
    if rule.name == "Distribute_Three":
        return _distributed(rng.sample(levels, 3), step)
    if rule.name == "Arithmetic":
        sums = _sums(levels, step, OFFSETS[rule.attribute])
        return [each for _ in range(3) for each in rng.choice(rng.choice(sums))] if sums else None
    starts = [level for level in levels if level + 2 * step in levels]
    if not starts:
        return None
    return [start + column * step for start in rng.choices(starts, k=3) for column in range(3)]


@cache
def _sums(levels: range, sign: int, offset: int) -> list[list[tuple[int, int, int]]]:
    """Return the rows that obey Arithmetic within the levels, grouped by their first value."""
    by_first = (
        [(a, b, c) for b in levels if (c := a + sign * (b + offset)) in levels] for a in levels
    )
    return [rows for rows in by_first if rows]


def _distributed(values: list[Item], direction: int) -> list[Item]:
    return [values[(column + direction * row) % 3] for row in range(3) for column in range(3)]


def some_slots(count: int, n_slots: int, rng: Random) -> Slots:
    """Draw `count` different slots."""
    return tuple(rng.sample(range(n_slots), count))


def other_slots(first: Slots, n_sets: int, n_slots: int, rng: Random) -> list[Slots]:
    """Return `first` and other sets of its size, `n_sets` in all. That many must exist."""
    found = {frozenset(first): first}
    while len(found) < n_sets:
        slots = some_slots(len(first), n_slots, rng)
        found.setdefault(frozenset(slots), slots)
    return list(found.values())


def slot_rows(rule: Rule, n_slots: int, rng: Random) -> list[Slots] | None:
    """Draw the filled slots of nine panels, or return None if the rule does not fit the grid."""
    step = rule.parameter
    if rule.name != "Constant" and n_slots == 1:
        return None
    if rule.attribute == "Number":
        counts = level_rows(rule, range(1, n_slots + 1), rng)
        return [some_slots(count, n_slots, rng) for count in counts] if counts else None
    if rule.name == "Distribute_Three":
        first = some_slots(rng.randrange(1, n_slots), n_slots, rng)
        return _distributed(other_slots(first, 3, n_slots, rng), step)
    if rule.name == "Arithmetic":
        return [slots for _ in range(3) for slots in _set_operation(step, n_slots, rng)]
    most = n_slots - 2 * abs(step)
    if most < 1:
        return None
    starts = [some_slots(rng.randint(1, most), n_slots, rng) for _ in range(3)]
    return [shifted(start, column * step, n_slots) for start in starts for column in range(3)]


def _set_operation(sign: int, n_slots: int, rng: Random) -> tuple[Slots, Slots, Slots]:
    """Draw a row whose union adds something, or whose difference leaves something."""
    least = 1 if sign > 0 else (n_slots + 1) // 2
    while True:
        a, b = (some_slots(rng.randrange(least, n_slots), n_slots, rng) for _ in range(2))
        if sign > 0 and (added := tuple(slot for slot in b if slot not in a)):
            return a, b, a + added
        if sign < 0 and (left := tuple(slot for slot in a if slot not in b)):
            return a, b, left
