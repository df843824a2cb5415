import hashlib
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest

import rule_checker
from raven_data.audit import summary, survey
from raven_data.cache.workers import Workers
from raven_data.families import annotation
from raven_data.families.annotation import annotation_of
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.scene import RULED, TRAITS, Figure
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from raven_data.generator.render import look, render

STYLES = ("RAVEN", "I-RAVEN", "RAVEN-FAIR")
CENTER, NINE = RAVEN_LAYOUTS["center_single"], RAVEN_LAYOUTS["distribute_nine"]


@cache
def puzzles(layout, recipe=Recipe(), count=1000):  # noqa: B008
    return [make_puzzle(recipe, layout, number) for number in range(count)]


def checked_rules(puzzle, recipe):
    """The meaningful rules as (name, parameter), once the independent checker has agreed."""
    problem = rule_checker.parse(annotation_of(puzzle, recipe))
    assert rule_checker.right_options(problem) == [puzzle.target]
    ours = {
        (index, rule.attribute): {rule.parameter} if group.is_meaningful(rule) else None
        for index, group in enumerate(puzzle.scene.groups)
        for rule in group.rules
    }
    assert rule_checker.parameters(problem, puzzle.target) == ours
    return {(rule.name, rule.parameter) for group in puzzle.scene.groups for rule in group.rules}


@pytest.mark.slow
@pytest.mark.parametrize("style", STYLES)
@pytest.mark.parametrize("layout", RAVEN_LAYOUTS.values(), ids=lambda each: each.column)
def test_the_labelled_option_and_no_other_is_right(layout, style, monkeypatch):
    monkeypatch.setattr(annotation, "_geometry", rule_checker.box_alone)
    recipe = Recipe(style)
    for number in range(1000):  # a faulty judge shows in as few as one problem in 200
        puzzle = make_puzzle(recipe, layout, number)
        checked_rules(puzzle, recipe)
        if number < 100:
            assert len({panel.tobytes() for panel in puzzle.drawn(160).panels[8:]}) == 8


@pytest.mark.parametrize("name", ["in_distribute_four_out_center_single", "distribute_nine"])
def test_the_smallest_objects_are_drawn_alike_only_if_their_look_is_the_same(name):
    layout = RAVEN_LAYOUTS[name]
    small = layout.components[-1]
    outer = [Figure((0,), (5,), (5,), (0,), (0,))] * (len(layout.components) - 1)
    looks = {}
    for levels in product(*map(small.levels, TRAITS)):
        figure = Figure((0,), *((level,) for level in levels))
        pixels = render(layout, (*outer, figure), 160).tobytes()
        assert looks.setdefault(pixels, look(small, figure)) == look(small, figure)


def test_the_checker_objects_to_a_broken_row():
    puzzle = puzzles(CENTER)[0]
    text = annotation_of(puzzle, Recipe()).decode()
    (level,) = puzzle.scene.panels[0][0].colors
    broken = text.replace(f'Color="{level}"', f'Color="{(level + 5) % 10}"', 1)
    assert rule_checker.right_options(rule_checker.parse(broken)) == []


def test_rules_noise_and_answers_have_their_shares():
    def shares(items):
        counts = Counter(items)
        return [count / counts.total() for count in counts.values()]

    groups = [puzzle.scene.groups[0] for puzzle in puzzles(NINE)]
    for row, n_kinds in enumerate((7, 3, 4, 4)):
        kinds = (group.rules[row][:2] for group in groups)
        assert shares(kinds) == pytest.approx([1 / n_kinds] * n_kinds, abs=0.05)
    assert np.mean([group.uniform for group in groups]) == pytest.approx(0.25, abs=0.05)
    empty = [not all(map(group.is_meaningful, group.rules)) for group in groups]
    assert np.mean(empty) == pytest.approx(0.29, abs=0.05)
    assert shares(puzzle.target for puzzle in puzzles(NINE)) == pytest.approx([1 / 8] * 8, abs=0.04)


@pytest.mark.parametrize(
    ("style", "low", "high"),
    [("RAVEN", 0.9, 1), ("I-RAVEN", 0.11, 0.14), ("RAVEN-FAIR", 0.17, 0.4)],
)
def test_each_style_has_the_answer_bias_of_its_dataset(style, low, high):
    sources = generated_sources(Recipe(style), tuple(RAVEN_LAYOUTS), 60)
    assert low <= summary(survey(sources, Workers()))["options_only_accuracy"] <= high


def test_no_context_is_in_two_splits_even_where_contexts_repeat(monkeypatch):
    scarce = {"Progression": (2,)}
    monkeypatch.setattr(
        "raven_data.generator.puzzle.allowed_rules",
        lambda *given: scarce if given[-1] in TRAITS else {"Constant": (0,)},
    )
    homes = {}
    for seed, number in product((0, 1), range(1000)):
        context = make_puzzle(Recipe(seed=seed), CENTER, number).scene.panels[:8]
        without_angles = tuple(figure[:4] for (figure,) in context)
        assert homes.setdefault(without_angles, split_of(number)) == split_of(number)
    assert len(homes) < 1500


UNARY = {("Constant", 0), *(("Progression", step) for step in (-2, -1, 1, 2))}
BINARY = {("Arithmetic", 1), ("Arithmetic", -1)}
FALLING = {("Progression", -2), ("Progression", -1), ("Arithmetic", -1), ("Distribute_Three", -1)}
RISING = {("Constant", 0), *((name, -parameter) for name, parameter in FALLING)}


@pytest.mark.slow
@pytest.mark.parametrize("style", ["RAVEN", "I-RAVEN"])
@pytest.mark.parametrize(
    ("generalization", "seen", "held_out"),
    [
        ("systematicity", RISING, FALLING),
        ("productivity", UNARY, BINARY),
        ("localism", BINARY, UNARY),
    ],
)
def test_a_generalization_split_tests_on_rules_that_training_never_sees(
    generalization, seen, held_out, style
):
    recipe, used = Recipe(style, generalization), {"train": set(), "val": set(), "test": set()}
    for number, puzzle in enumerate(puzzles(NINE, recipe, 200)):
        used[split_of(number)] |= checked_rules(puzzle, recipe)
    assert used == {"train": seen, "val": seen, "test": held_out}


@pytest.mark.parametrize("generalization", ["systematicity", "localism"])
def test_in_a_generalization_split_a_value_alone_does_not_give_the_answer_away(generalization):
    def values(panel):
        return [(name, panel[0].value(name)) for name in ("Number", *RULED)]

    made = puzzles(NINE, Recipe(generalization=generalization))
    made = [puzzle for number, puzzle in enumerate(made) if split_of(number) != "test"]
    offered = Counter(each for p in made for panel in p.scene.options for each in values(panel))
    right = Counter(each for p in made for each in values(p.scene.options[p.target]))
    shares = [right[each] / count for each, count in offered.items() if count > 200]
    assert len(shares) > 20
    assert 0.07 < min(shares) < max(shares) < 0.18  # chance is 0.125


def test_a_problem_depends_on_its_seed_and_number_alone():
    assert make_puzzle(Recipe(), NINE, 7) == puzzles(NINE)[7]
    assert make_puzzle(Recipe(seed=1), NINE, 7) != puzzles(NINE)[7]


def test_problems_change_only_with_the_generators_version():
    recipes = [*map(Recipe, STYLES), Recipe(generalization="systematicity")]
    digest = hashlib.sha256()
    for recipe, layout, number in product(recipes, RAVEN_LAYOUTS.values(), range(10)):
        if layout is NINE or not recipe.generalization:
            digest.update(make_puzzle(recipe, layout, number).drawn(32).panels.tobytes())
    assert (Recipe().signature, digest.hexdigest()[:12]) == (
        "generated_I-RAVEN version 1 seed 0",
        "706d1daf4c6a",
    )
