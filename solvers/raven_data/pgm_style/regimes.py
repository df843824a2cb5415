"""Decide which triples and which levels each regime allows in each split.

PGM's own lists of held-out triples and pairs are not public, so ours are drawn once, whatever the
problems' seed. Validation follows training.
"""

from collections.abc import Callable, Sequence
from itertools import combinations
from random import Random

from raven_data.pgm_style.triples import (
    LEVELS,
    LINE_COLOR,
    LINE_TYPE,
    RELATIONS,
    SHAPE_COLOR,
    SHAPE_SIZE,
    TRIPLES,
    Levels,
    Triple,
    clash,
    draw_triples,
)
from raven_data.problem import Split

_GRADED = (SHAPE_COLOR, SHAPE_SIZE, LINE_COLOR)
_SEEN_AND_HELD_OUT = {
    "interpolation": (range(0, 10, 2), range(1, 10, 2)),
    "extrapolation": (range(5), range(5, 10)),
}

PAIRS = [pair for pair in combinations(sorted(TRIPLES), 2) if not clash(*pair)]
_rng = Random(0)
HELD_OUT_TRIPLES = [Triple(attribute, _rng.choice(own)) for attribute, own in RELATIONS.items()]
HELD_OUT_PAIRS = _rng.sample(PAIRS, 30)
HELD_OUT_ATTRIBUTE_PAIRS = _rng.sample(sorted({(a.attribute, b.attribute) for a, b in PAIRS}), 4)

_IS_HELD_OUT: dict[str, Callable[[Triple], bool]] = {
    "attrs.shape.color": lambda triple: triple.attribute == SHAPE_COLOR,
    "attrs.line.type": lambda triple: triple.attribute == LINE_TYPE,
    "attr.rels": lambda triple: triple in HELD_OUT_TRIPLES,
}
_IS_HELD_OUT_PAIR: dict[str, Callable[[Triple, Triple], bool]] = {
    "attr.rel.pairs": lambda a, b: (a, b) in HELD_OUT_PAIRS,
    "attrs.pairs": lambda a, b: (a.attribute, b.attribute) in HELD_OUT_ATTRIBUTE_PAIRS,
}


def levels_in(regime: str, split: Split) -> Levels:
    """Return the levels that anything in a problem may take, distractors and options included."""
    if regime not in _SEEN_AND_HELD_OUT:
        return LEVELS
    seen, held_out = _SEEN_AND_HELD_OUT[regime]
    return LEVELS | dict.fromkeys(_GRADED, held_out if split == "test" else seen)


def triples_in(regime: str, split: Split, rng: Random) -> Sequence[Triple]:
    """Draw triples as in the neutral regime, until they are allowed in this one."""
    while not _allows(regime, split, triples := draw_triples(rng)):
        pass
    return triples


def _allows(regime: str, split: Split, triples: Sequence[Triple]) -> bool:
    if regime == "neutral":
        return True
    if regime in _SEEN_AND_HELD_OUT:
        return any(triple.attribute in _GRADED for triple in triples)
    if regime in _IS_HELD_OUT:
        return any(map(_IS_HELD_OUT[regime], triples)) == (split == "test")
    held_out = [_IS_HELD_OUT_PAIR[regime](*pair) for pair in combinations(sorted(triples), 2)]
    return bool(held_out) and any(held_out) == (split == "test")
