"""Compose one PGM-style problem."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from random import Random

import numpy as np

from raven_data.code.edits import edit_mark
from raven_data.families.family import PGM
from raven_data.generator.puzzle import GENERATED, split_of
from raven_data.pgm_style.drawing import painter_of
from raven_data.pgm_style.matrix import Plan, draw_cells, has_one_reading, option_cells
from raven_data.pgm_style.panels import OWNERS, encoded, filled
from raven_data.pgm_style.regimes import levels_in, triples_in
from raven_data.pgm_style.relations import COLUMNS, ROWS
from raven_data.pgm_style.triples import NUMBER, POSITION, Triple
from raven_data.problem import N_CONTEXT, N_OPTIONS, Bytes, Split
from raven_data.records import Problem

# Part of every PGM-style set's fingerprint: raise it whenever any problem or pixel would change.
VERSION = 1
DISTRACTION = 0.5


@dataclass(frozen=True)
class PgmStyleRecipe:
    """Holds all that a PGM-style problem depends on, apart from its regime and its number."""

    distraction: float = DISTRACTION
    seed: int = 0

    @property
    def variant(self) -> str:
        """Return the name of this kind of data, such as `generated_PGM-style`."""
        unusual = "" if self.distraction == DISTRACTION else f"_distraction-{self.distraction:zg}"
        return f"{GENERATED}_PGM-style{unusual}"

    @property
    def signature(self) -> str:
        """Return text that identifies the recipe and the generator's code."""
        facts = f"version {VERSION} seed {self.seed} distraction {float(abs(self.distraction))}"
        return f"{self.variant} {facts}{edit_mark(__name__)}"


@dataclass(frozen=True)
class PgmStylePuzzle:
    """Holds a PGM-style problem before its panels are drawn."""

    codes: list[list[int]]  # the context row by row, then the options
    target: int
    triples: Sequence[Triple]
    down_columns: Sequence[bool]  # by triple

    @property
    def rule_matrix(self) -> Bytes:
        """Return the triples as PGM's `relation_structure_encoded`."""
        matrix = np.zeros(PGM.rule_shape, np.uint8)
        for row, (attribute, relation) in enumerate(self.triples):
            for name in (*attribute, relation):
                matrix[row, PGM.rule_columns.index(name)] = 1
        return matrix

    def drawn(self, size: int) -> Problem:
        """Return the problem with its panels drawn at `size` pixels a side."""
        panels = painter_of(size).draw(np.array(self.codes))
        return Problem(panels, self.target, self.rule_matrix, scene=None)


def _draw_plan(regime: str, split: Split, distraction: float, rng: Random) -> Plan:
    runs = {triple: rng.choice((ROWS, COLUMNS)) for triple in triples_in(regime, split, rng)}
    ruled = {triple.attribute for triple in runs}
    if NUMBER in ruled:  # the slots then cannot stay the same
        ruled.add(POSITION)
    owners = {attribute.owner for attribute in ruled}
    absent = [each for each in OWNERS if each.name not in owners and rng.random() >= distraction]
    free = [
        attribute
        for owner in OWNERS
        if owner not in absent
        for attribute in (owner.place, *owner.traits)
        if attribute not in ruled
    ]
    fixed = [attribute for attribute in free if rng.random() >= distraction]
    return Plan(runs, absent, fixed, levels_in(regime, split))


def _split_of_context(context: list[list[int]]) -> Split:
    """Return the one split in which a context may appear, whatever the seed, regime or count."""
    return split_of(int.from_bytes(hashlib.sha256(repr(context).encode()).digest()[:8]))


def make_pgm_style_puzzle(recipe: PgmStyleRecipe, regime: str, number: int) -> PgmStylePuzzle:
    """Generate the problem of this number. The same arguments always give the same problem."""
    rng, split = Random(f"{regime}/{recipe.seed}/{number}"), split_of(number)
    plan = _draw_plan(regime, split, recipe.distraction, rng)
    while True:
        if not (cells := draw_cells(plan, rng)):
            continue
        context = [filled(cell, plan.levels, rng) for cell in cells[:N_CONTEXT]]
        codes = list(map(encoded, context))
        if _split_of_context(codes) != split or not has_one_reading(plan, context, cells[-1]):
            continue
        if options := option_cells(plan, cells, rng):
            order = rng.sample(range(N_OPTIONS), N_OPTIONS)
            codes += [encoded(filled(options[each], plan.levels, rng)) for each in order]
            down_columns = [runs == COLUMNS for runs in plan.runs.values()]
            return PgmStylePuzzle(codes, order.index(0), list(plan.runs), down_columns)
