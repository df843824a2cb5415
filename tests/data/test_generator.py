from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest

from raven_data.cache import prepare
from raven_data.files import read_problem
from raven_data.generator.puzzle import make_puzzle
from raven_data.generator.render import Shape, render
from raven_data.layouts import LAYOUTS
from raven_data.problem import DataError, rule_labels
from raven_data.sources import generated_sources

CENTER = LAYOUTS["center_single"]
PUZZLES = [make_puzzle(CENTER, 0, number) for number in range(1000)]


def rules_obeyed(attribute, levels):
    rows = [levels[0:3], levels[3:6], levels[6:9]]
    offset = {"size": 1, "color": 0}.get(attribute)
    steps = {step for a, b, c in rows for step in (b - a, c - b)}
    x, y, z = rows[0]
    obeyed = {
        "Constant": steps == {0},
        "Progression": len(steps) == 1 and steps <= {-2, -1, 1, 2},
        "Distribute_Three": len({x, y, z}) == 3
        and sorted(rows[1:]) == sorted([[y, z, x], [z, x, y]]),
        "Arithmetic": offset is not None
        and any(all(c == a + sign * (b + offset) for a, b, c in rows) for sign in (1, -1)),
    }
    return {rule for rule, holds in obeyed.items() if holds}


def test_the_labelled_option_and_no_other_obeys_the_labelled_rules():
    for puzzle in PUZZLES:
        labels = dict(label.split(":")[1:] for label in rule_labels(puzzle.rule_matrix))
        assert labels.pop("Number/Position") == "Constant"
        assert set(labels) == {"Type", "Size", "Color"}
        right = [
            index
            for index, option in enumerate(puzzle.panels[8:])
            if all(
                rule
                in rules_obeyed(
                    name.lower(),
                    [getattr(panel[0], name.lower()) for panel in [*puzzle.panels[:8], option]],
                )
                for name, rule in labels.items()
            )
        ]
        assert right == [puzzle.target]


def test_options_are_balanced_so_that_they_give_nothing_away():
    for puzzle in PUZZLES:
        options = [panel[0] for panel in puzzle.panels[8:]]
        for attribute in ("type", "size", "color"):
            assert list(Counter(getattr(each, attribute) for each in options).values()) == [4, 4]
        assert len({each.angle for each in options}) == 1
    assert min(Counter(puzzle.target for puzzle in PUZZLES).values()) > 90


def test_rules_are_about_equally_common():
    counts = Counter(label for puzzle in PUZZLES for label in rule_labels(puzzle.rule_matrix))
    for attribute, n_rules in (("Type", 3), ("Size", 4), ("Color", 4)):
        shares = [count / 1000 for label, count in counts.items() if attribute in label]
        assert shares == pytest.approx([1 / n_rules] * n_rules, abs=0.05)


def test_options_differ_in_pixels_at_laptop_size():
    for puzzle in PUZZLES[:100]:
        assert len({panel.tobytes() for panel in puzzle.drawn(32).panels[8:]}) == 8


def test_a_problem_depends_on_its_seed_and_number_alone():
    assert make_puzzle(CENTER, 0, 7).panels == PUZZLES[7].panels
    assert make_puzzle(CENTER, 1, 7).panels != PUZZLES[7].panels


def test_problems_change_only_with_the_generators_version():
    assert prepare(generated_sources((), 200, 0), 16).name == "generated@f02c92af55f0"


def test_a_layout_that_cannot_be_generated_is_refused():
    with pytest.raises(DataError, match="makes only center_single"):
        generated_sources(("distribute_four",), 10, 0)


def test_genuine_panels_redrawn_from_their_labels_look_the_same(genuine):
    errors = []
    for path in genuine("raven").glob("*/center_single/*.npz"):
        entities = ElementTree.parse(path.with_suffix(".xml")).iter("Entity")
        for panel, entity in zip(read_problem(path).panels, entities, strict=True):
            levels = (int(entity.get(name)) for name in ("Type", "Size", "Color", "Angle"))
            ours = render((Shape(CENTER.components[0].slots[0], *levels),), 160)
            errors.append(np.abs(ours.astype(int) - panel).mean())
    assert len(errors) == 160
    assert np.mean(errors) < 1
