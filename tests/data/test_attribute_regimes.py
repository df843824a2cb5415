"""Our A-I-RAVEN regimes, judged from their labels as the published files are."""

from collections import defaultdict

import pytest

import rule_checker
from raven_data.families import annotation
from raven_data.families.annotation import annotation_of
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.sources import generated_layouts
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from rule_checker import box_alone

CENTER, FOUR, *_, OUT_IN_GRID = RAVEN_LAYOUTS.values()
ALL = {"Constant", "Progression", "Arithmetic", "Distribute_Three"}
# The rule that each attribute has in training. A rule on Number counts as one on Position.
REGIMES = {
    "color": {"Color": "Constant"},
    "position": {"Position": "Constant"},
    "size": {"Size": "Constant"},
    "type": {"Type": "Constant"},
    "color-size": {"Color": "Constant", "Size": "Constant"},
    "color-type": {"Color": "Constant", "Type": "Constant"},
    "size-type": {"Size": "Constant", "Type": "Constant"},
    "color-progression": {"Color": "Progression"},
    "color-arithmetic": {"Color": "Arithmetic"},
    "color-distribute-three": {"Color": "Distribute_Three"},
}


@pytest.fixture(autouse=True)
def without_masks(monkeypatch):
    monkeypatch.setattr(annotation, "_geometry", box_alone)


def ours(regime, layout, count):
    recipe = Recipe(generalization=regime)
    for number in range(count):
        puzzle = make_puzzle(recipe, layout, number)
        problem = rule_checker.parse(annotation_of(puzzle, recipe))
        assert rule_checker.right_options(problem) == [puzzle.target]
        yield split_of(number), problem


def rules_used(problems):
    """The names of the rules, by whether the split is test, the component and the attribute."""
    used = defaultdict(set)
    for split, problem in problems:
        for index, component in problem.components.items():
            for attribute, name in component.rules.items():
                used[
                    split == "test", index, "Position" if "Number" in attribute else attribute
                ].add(name)
    return used


@pytest.mark.parametrize("regime", REGIMES)
def test_training_has_the_one_rule_and_test_has_every_other(regime):
    used = rules_used(ours(regime, FOUR, 150))
    for attribute in ("Position", "Type", "Size", "Color"):
        possible = ALL - {"Arithmetic"} if attribute == "Type" else ALL
        only = REGIMES[regime].get(attribute)
        expected = ({only}, possible - {only}) if only else (possible, possible)
        assert (used[False, 0, attribute], used[True, 0, attribute]) == expected


@pytest.mark.parametrize("regime", REGIMES)
def test_a_regime_binds_both_components_but_for_what_an_outer_shape_cannot_change(regime):
    used = rules_used(ours(regime, OUT_IN_GRID, 30))
    for attribute, only in REGIMES[regime].items():
        for index in (0, 1):
            seen, held_out = used[False, index, attribute], used[True, index, attribute]
            if index == 0 and attribute in ("Color", "Position"):
                assert seen == held_out == {"Constant"}
            else:
                assert seen == {only}
                assert only not in held_out


@pytest.mark.parametrize("layout", [CENTER, FOUR], ids=lambda each: each.column)
def test_the_published_sample_obeys_the_same_constraints(genuine, layout):
    xmls = sorted(genuine("a-i-raven").glob(f"*/{layout.name}/*.xml"))
    assert len(xmls) == 10
    theirs = rules_used((x.stem.split("_")[-1], rule_checker.parse(x.read_bytes())) for x in xmls)
    used = rules_used(ours("color", layout, 150))
    assert theirs[False, 0, "Color"] == used[False, 0, "Color"] == {"Constant"}
    assert "Constant" not in theirs[True, 0, "Color"] | used[True, 0, "Color"]
    assert all(names <= used[key] for key, names in theirs.items())


def test_the_position_regime_leaves_a_layout_without_a_grid_as_it_is_and_is_not_its_default():
    recipe = Recipe(generalization="position")
    assert all(make_puzzle(recipe, CENTER, k) == make_puzzle(Recipe(), CENTER, k) for k in (0, 9))
    assert generated_layouts(recipe, (), (CENTER.name,)) == (FOUR.name,)
    assert generated_layouts(recipe, (), tuple(RAVEN_LAYOUTS)) == tuple(RAVEN_LAYOUTS)
