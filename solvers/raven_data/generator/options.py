"""Wrong options in the style of I-RAVEN (Hu et al., "Stratified Rule-Aware Network for Abstract
Visual Reasoning"), which cannot be told from the right one without the context."""

from collections.abc import Mapping
from itertools import product
from random import Random

# One level per (component, attribute).
Levels = Mapping[tuple[int, str], int]


def bisected_options(
    answer: Levels, ranges: Mapping[tuple[int, str], range], rng: Random
) -> list[Levels]:
    """All 2 x 2 x 2 ways to keep or change three attributes of the answer, shuffled."""
    changed = rng.sample([key for key, levels in ranges.items() if len(levels) > 1], 3)
    pairs = [
        (answer[key], rng.choice([level for level in ranges[key] if level != answer[key]]))
        for key in changed
    ]
    options: list[Levels] = [
        {**answer, **dict(zip(changed, levels, strict=True))} for levels in product(*pairs)
    ]
    rng.shuffle(options)
    return options
