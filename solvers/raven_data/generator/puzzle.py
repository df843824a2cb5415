"""Compose one problem from rules, options and the renderer."""

from dataclasses import dataclass
from random import Random

import numpy as np

from raven_data.generator.options import Levels, bisected_options
from raven_data.generator.render import ANGLES, Panel, Shape, render
from raven_data.generator.rules import draw_rule
from raven_data.layouts import Layout
from raven_data.problem import (
    ATTRIBUTES,
    N_CONTEXT,
    ROWS_PER_COMPONENT,
    RULE_MATRIX_SHAPE,
    RULES,
    Bytes,
    Problem,
    Split,
)

# Part of every generated set's fingerprint: raise it whenever any problem would change.
VERSION = 1
SUPPORTED_LAYOUTS = ("center_single",)


@dataclass(frozen=True)
class Puzzle:
    """A problem before it is drawn."""

    panels: list[Panel]
    target: int
    rule_matrix: Bytes

    def drawn(self, size: int) -> Problem:
        panels = np.stack([render(panel, size) for panel in self.panels])
        return Problem(panels, self.target, self.rule_matrix)


def split_of(number: int) -> Split:
    """Six, two and two of every ten problems, as in the datasets."""
    return "train" if number % 10 < 6 else "val" if number % 10 < 8 else "test"


def make_puzzle(layout: Layout, seed: int, number: int) -> Puzzle:
    """Problem `number` of a set. It depends on nothing but these arguments."""
    rng = Random(f"{layout.name}/{seed}/{number}")
    ranges = {
        (index, attribute): levels
        for index, component in enumerate(layout.components)
        for attribute, levels in (
            ("Type", component.types),
            ("Size", component.sizes),
            ("Color", component.colors),
        )
    }
    rules = {key: draw_rule(key[1], levels, rng) for key, levels in ranges.items()}
    cells = [
        {key: rows[row][column] for key, (_, rows) in rules.items()}
        for row in range(3)
        for column in range(3)
    ]
    options = bisected_options(cells[-1], ranges, rng)
    # Angle is noise: each object keeps one along its row, and so in all the options.
    angles = [[rng.randrange(len(ANGLES)) for _ in layout.components] for _ in range(3)]
    panels = [_panel(layout, cells[cell], angles[cell // 3]) for cell in range(N_CONTEXT)]
    panels += [_panel(layout, option, angles[-1]) for option in options]
    names = {key: name for key, (name, _) in rules.items()}
    return Puzzle(panels, options.index(cells[-1]), _rule_matrix(names))


def _panel(layout: Layout, levels: Levels, angles: list[int]) -> Panel:
    return tuple(
        Shape(
            slot,
            levels[index, "Type"],
            levels[index, "Size"],
            levels[index, "Color"],
            angles[index],
        )
        for index, component in enumerate(layout.components)
        for slot in component.slots
    )


def _rule_matrix(rules: dict[tuple[int, str], str]) -> Bytes:
    # A component with one slot holds its number and position constant.
    fixed = {(index, name): "Constant" for index, _ in rules for name in ("Number", "Position")}
    matrix = np.zeros(RULE_MATRIX_SHAPE, np.uint8)
    for (index, attribute), rule in (fixed | rules).items():
        column = ATTRIBUTES.index(attribute)
        row = index * ROWS_PER_COMPONENT + max(column - 1, 0)  # Number and Position share a row
        matrix[row, [RULES.index(rule), len(RULES) + column]] = 1
    return matrix
