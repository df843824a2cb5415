"""Compose one problem from its components and options."""

import hashlib
from collections import Counter
from dataclasses import dataclass
from functools import cache, partial
from random import Random

import numpy as np

from raven_data.code.edits import edit_mark
from raven_data.families.layouts import Layout
from raven_data.families.scene import RULED, Change, Panel, Scene
from raven_data.generator.judge import Judge
from raven_data.generator.matrix import draw_matrix
from raven_data.generator.options import OptionMaker, Style
from raven_data.generator.regimes import ALANS_SPLITS, Generalization, allowed_rules
from raven_data.generator.render import look, render
from raven_data.problem import N_CONTEXT, Split
from raven_data.records import Problem, rule_matrix_of

# Part of every generated set's fingerprint: raise it whenever any problem would change.
VERSION = 1
GENERATED = "generated"
# The last digits of each split's problem numbers, as in the datasets.
DIGITS: dict[Split, range] = {"train": range(6), "val": range(6, 8), "test": range(8, 10)}


@dataclass(frozen=True)
class Recipe:
    """Holds all that a generated problem depends on, apart from its layout and its number."""

    style: Style = "I-RAVEN"
    generalization: Generalization | None = None
    seed: int = 0

    @property
    def variant(self) -> str:
        """Return the name of this kind of data, such as `generated_I-RAVEN`."""
        return "_".join(filter(None, (GENERATED, self.style, self.generalization)))

    @property
    def signature(self) -> str:
        """Return text that identifies the recipe and the generator's code."""
        return f"{self.variant} version {VERSION} seed {self.seed}{edit_mark(__name__)}"


@dataclass(frozen=True)
class Puzzle:
    """Holds a generated problem before its panels are drawn."""

    scene: Scene
    changes: list[tuple[Change, ...]]  # by option

    @property
    def target(self) -> int:
        return self.changes.index(())

    def drawn(self, size: int) -> Problem:
        """Return the problem with its panels drawn at `size` pixels a side."""
        scene = self.scene
        panels = np.stack([render(scene.layout, panel, size) for panel in scene.panels])
        return Problem(panels, self.target, rule_matrix_of(scene), scene)


def split_of(number: int) -> Split:
    """Return the split that a problem's number assigns it to."""
    return next(split for split, digits in DIGITS.items() if number % 10 in digits)


def _split_of_context(layout: Layout, context: list[Panel]) -> Split:
    """Return the one split in which a context may appear, whatever the seed, style or count."""
    looks = [tuple(map(look, layout.components, panel)) for panel in context]
    return split_of(int.from_bytes(hashlib.sha256(repr(looks).encode()).digest()[:8]))


@cache
def _answer_odds(
    generalization: Generalization, split: Split, layout: Layout
) -> dict[str, Counter[int]]:
    """Count how often each level is right in a sample of answers.

    With few rules, some levels are seldom or never right, and wrong options must match that.
    """
    (component,) = layout.components
    allowed, rng = partial(allowed_rules, generalization, split, component), Random(0)
    answers = [draw_matrix(component, allowed, rng)[1][-1] for _ in range(1000)]
    odds = {trait: Counter(answer.levels(trait)[0] for answer in answers) for trait in RULED}
    return odds | {"Number": Counter(len(answer.slots) for answer in answers)}


def make_puzzle(recipe: Recipe, layout: Layout, number: int) -> Puzzle:
    """Generate the problem of this number. The same arguments always give the same problem."""
    rng = Random(f"{layout.name}/{recipe.seed}/{number}")
    split = split_of(number)
    allowed = partial(allowed_rules, recipe.generalization, split)
    # A-I-RAVEN makes its wrong options as I-RAVEN does, whatever its rules make likely.
    is_matched = recipe.generalization in ALANS_SPLITS
    odds = _answer_odds(recipe.generalization, split, layout) if is_matched else None
    while True:
        matrices = [draw_matrix(each, partial(allowed, each), rng) for each in layout.components]
        *context, answer = zip(*(figures for _, figures in matrices), strict=True)
        if _split_of_context(layout, context) != split:
            continue
        groups = [group for group, _ in matrices]
        judges = [
            Judge(component, group, figures[:N_CONTEXT])
            for component, (group, figures) in zip(layout.components, matrices, strict=True)
        ]
        if not all(judge.knows_parameters() for judge in judges):
            continue
        if options := OptionMaker(layout, groups, judges, answer, odds, rng).make(recipe.style):
            rng.shuffle(options)
            panels = [*context, *(option.panel for option in options)]
            return Puzzle(Scene(layout, panels, groups), [option.changes for option in options])
