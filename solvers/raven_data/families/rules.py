"""Define RAVEN's rules, and what each demands of the ninth panel."""

from collections.abc import Sequence
from typing import Any, NamedTuple

# Each rule's parameters. Progression: the step. Arithmetic: plus or minus, which on Position are
# union and difference. Distribute_Three: rows xyz, yzx, zxy (1), or xyz, zxy, yzx (-1).
PARAMETERS = {
    "Constant": (0,),
    "Progression": (-2, -1, 1, 2),
    "Arithmetic": (1, -1),
    "Distribute_Three": (1, -1),
}
# Arithmetic acts on level + offset: the count, the corners, the step of size, the shade.
OFFSETS = {"Number": 0, "Type": 2, "Size": 1, "Color": 0}
PLACEMENT = "Number/Position"  # a Constant keeps both the number and the positions

# A value is a level or a count, a set of slots, or the sorted levels of objects that differ.
Value = int | frozenset[int] | tuple[int, ...]


class Rule(NamedTuple):
    """Names a rule on one attribute, with one of its `PARAMETERS`."""

    attribute: str
    name: str
    parameter: int


def shifted(slots: Sequence[int], step: int, n_slots: int) -> tuple[int, ...]:
    """Move each slot on by `step` places in reading order, wrapping around at the end."""
    return tuple((slot + step) % n_slots for slot in slots)


def explanations(attribute: str, context: Sequence[Value], n_slots: int) -> dict[Rule, Value]:
    """Return every rule that eight values obey, with the ninth value that it demands."""
    rules = [Rule(attribute, name, each) for name in PARAMETERS for each in PARAMETERS[name]]
    if attribute == "Number":
        rules = rules[1:]  # a constant count is no rule, unless the slots are constant too
    elif any(isinstance(value, tuple) for value in context):
        rules = rules[:1]  # all other rules make a panel's objects alike
    demands = {rule: _demand(rule, context, n_slots) for rule in rules}
    return {rule: value for rule, value in demands.items() if value is not None}


def _demand(rule: Rule, context: Sequence[Value], n_slots: int) -> Value | None:
    if rule.name == "Distribute_Three":
        x, y, z = context[:3]
        *rest, last = (y, z, x, z, x, y) if rule.parameter > 0 else (z, x, y, y, z, x)
        return last if len({x, y, z}) == 3 and list(context[3:]) == rest else None
    for start in (0, 3):
        if _third(rule, context[start], context[start + 1], n_slots) != context[start + 2]:
            return None
    return _third(rule, context[6], context[7], n_slots)


def _third(rule: Rule, a: Any, b: Any, n_slots: int) -> Value | None:
    step = rule.parameter
    third: Value | None
    if rule.name == "Constant":
        third = a if a == b else None
    elif rule.attribute != "Position" and rule.name == "Progression":
        third = b + step if b == a + step else None
    elif rule.attribute != "Position":
        third = a + step * (b + OFFSETS[rule.attribute])
    elif rule.name == "Progression":
        follows = b == frozenset(shifted(a, step, n_slots))
        third = frozenset(shifted(b, step, n_slots)) if follows else None
    else:
        third = a | b if step > 0 else a - b
    return third
