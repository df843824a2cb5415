"""Draw a rule for one attribute, and three rows of levels that obey it."""

from collections.abc import Callable
from random import Random

Rows = list[tuple[int, int, int]]


def _constant(levels: range, rng: Random) -> Rows:
    return [(level, level, level) for level in rng.choices(levels, k=3)]


def _progression(levels: range, rng: Random) -> Rows | None:
    step = rng.choice((-2, -1, 1, 2))
    starts = [level for level in levels if level + 2 * step in levels]
    if not starts:
        return None
    return [(start, start + step, start + 2 * step) for start in rng.choices(starts, k=3)]


def _arithmetic(levels: range, offset: int, rng: Random) -> Rows | None:
    """c = a ± (b + offset), where level + offset is the quantity that a level stands for."""
    sign = rng.choice((1, -1))
    seconds = {a: [b for b in levels if a + sign * (b + offset) in levels] for a in levels}
    firsts = [a for a in levels if seconds[a]]
    if not firsts or len(levels) == 1:
        return None
    while True:
        pairs = [(a, rng.choice(seconds[a])) for a in rng.choices(firsts, k=3)]
        # With b = 0 in both given rows, nothing would tell a sum from a difference.
        if any(b + offset for _, b in pairs[:2]):
            return [(a, b, a + sign * (b + offset)) for a, b in pairs]


def _distribute_three(levels: range, rng: Random) -> Rows | None:
    if len(levels) < 3:
        return None
    x, y, z = rng.sample(levels, 3)
    return [(x, y, z), *rng.sample([(y, z, x), (z, x, y)], 2)]


_ARITHMETIC_OFFSETS = {"Size": 1, "Color": 0}


def draw_rule(attribute: str, levels: range, rng: Random) -> tuple[str, Rows]:
    """A rule's name and rows, drawn uniformly and again whenever `levels` cannot hold it."""
    draws: dict[str, Callable[[], Rows | None]] = {
        "Constant": lambda: _constant(levels, rng),
        "Progression": lambda: _progression(levels, rng),
        "Distribute_Three": lambda: _distribute_three(levels, rng),
    }
    if attribute in _ARITHMETIC_OFFSETS:
        draws["Arithmetic"] = lambda: _arithmetic(levels, _ARITHMETIC_OFFSETS[attribute], rng)
    while True:
        name = rng.choice(list(draws))
        if rows := draws[name]():
            return name, rows
