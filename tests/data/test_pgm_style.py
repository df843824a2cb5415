"""PGM-style problems, judged by a checker that shares no code with their generator."""

import hashlib
from collections import Counter
from functools import cache
from itertools import product

import numpy as np
import pytest
import torch

import pgm_checker
from common import CPU
from pgm_checker import panel_of, triples_of
from raven_data.cache.prepare import prepare
from raven_data.families.layouts import PGM_REGIMES
from raven_data.families.sources import GeneratedSource, generated_sources
from raven_data.pgm_style import puzzle, regimes
from raven_data.pgm_style.drawing import painter_of
from raven_data.pgm_style.puzzle import PgmStyleRecipe
from raven_data.problem import SPLITS, resize
from raven_data.records import direction_labels
from raven_data.scene_records import make_scenes
from raven_solvers.training.problems import Problems, atlas_on


def flat(triple):
    return (*triple.attribute, triple.relation)


HELD_OUT = {
    "attrs.shape.color": {("shape", "color")},
    "attrs.line.type": {("line", "type")},
    "attr.rels": set(map(flat, regimes.HELD_OUT_TRIPLES)),
    "attr.rel.pairs": {tuple(map(flat, pair)) for pair in regimes.HELD_OUT_PAIRS},
    "attrs.pairs": set(regimes.HELD_OUT_ATTRIBUTE_PAIRS),
}


def made(regime, split, count, **recipe):
    source = GeneratedSource(regime, split, PgmStyleRecipe(**recipe), range(count))
    return make_scenes(source, range(count))


@cache
def neutral():
    return made("neutral", "train", 1000)


@pytest.mark.parametrize("regime", PGM_REGIMES)
def test_one_option_is_right_and_only_test_has_what_is_held_out(regime):
    for split in SPLITS:
        for scene in made(regime, split, 20):
            pgm_checker.check(scene, regime, split == "test", HELD_OUT.get(regime))


def test_the_regimes_hold_out_as_much_as_they_say():
    assert len({each[:2] for each in HELD_OUT["attr.rels"]}) == len(HELD_OUT["attr.rels"]) == 7
    assert (len(HELD_OUT["attr.rel.pairs"]), len(regimes.PAIRS)) == (30, 302)
    assert len(HELD_OUT["attrs.pairs"]) == 4


def test_every_pair_of_triples_can_be_made(monkeypatch):
    pairs = iter(regimes.PAIRS)
    monkeypatch.setattr(puzzle, "triples_in", lambda *_: next(pairs))
    scenes = made("neutral", "train", len(regimes.PAIRS))
    assert {each for x in scenes for each in triples_of(x["rule_matrix"])} == {*pgm_checker.TRIPLES}
    for scene in scenes:
        pgm_checker.check(scene, "neutral", False, None)


def test_the_checker_objects_to_a_twin_a_broken_context_and_a_leak():
    scene = made("attrs.line.type", "test", 1)
    held_out, answer = HELD_OUT["attrs.line.type"], 8 + scene["target"][0]
    twin, broken = scene.copy(), scene.copy()
    twin["codes"][0, 8 + (answer + 1) % 8] = scene["codes"][0, answer]
    broken["codes"][0, 0, 9:] = scene["codes"][0, 0, 9:] == 0
    for (faulty,), is_test in ((twin, True), (broken, True), (scene, False)):
        with pytest.raises(AssertionError):
            pgm_checker.check(faulty, "attrs.line.type", is_test, held_out)


def test_triples_directions_and_answers_have_their_shares():
    scenes = neutral()
    shares = scenes["rule_matrix"].max(1).mean(0)
    genuine = [65.7, 59.6, 44.9, 10.8, 17.1, 19.1, 44.1, 22.5, 25.4, 25.5, 25.0, 29.1]
    assert 100 * shares == pytest.approx(genuine, abs=7)
    assert np.mean(scenes["meaningful"].sum(1) == 1) == pytest.approx(0.685, abs=0.04)
    assert scenes["down_columns"][scenes["meaningful"]].mean() == pytest.approx(0.5, abs=0.04)
    assert np.bincount(scenes["target"]) / len(scenes) == pytest.approx([1 / 8] * 8, abs=0.04)


@pytest.mark.parametrize("choose", [max, min], ids=["commonest", "rarest"])
def test_how_often_its_values_occur_does_not_give_the_answer_away(choose):
    """The guess is even told which attributes have a rule."""
    chances = []
    for scene in neutral():
        options = [panel_of(codes) for codes in scene["codes"][8:].tolist()]
        ruled = [each[:2] for each in triples_of(scene["rule_matrix"])]
        merits = [sum(x[key] == y[key] for y in options for key in ruled) for x in options]
        best = choose(merits)
        chances.append((merits[scene["target"]] == best) / merits.count(best))
    assert np.mean(chances) < 0.16


def test_without_distraction_only_what_has_a_rule_changes():
    for scene in made("neutral", "train", 100, distraction=0):
        pgm_checker.check(scene, "neutral", False, None)
        panels = [panel_of(codes) for codes in scene["codes"].tolist()]
        ruled = {each[:2] for each in triples_of(scene["rule_matrix"])}
        if ruled & (placement := {("shape", "number"), ("shape", "position")}):
            ruled |= placement
        for key in panels[0].keys() - ruled:
            assert len({frozenset(panel[key]) for panel in panels} - {frozenset()}) <= 1
        owners = {owner for owner, _ in ruled}
        assert all(not panel[x, "color"] for panel in panels for x in {"shape", "line"} - owners)


def test_no_context_is_in_two_splits_even_where_contexts_repeat(monkeypatch):
    (scarce,) = (x for x in regimes.TRIPLES if flat(x) == ("line", "color", "progression"))
    monkeypatch.setattr(puzzle, "triples_in", lambda *_: [scarce])
    homes = {}
    for split in ("train", "val"):
        for scene in made("extrapolation", split, 200, distraction=0):
            assert homes.setdefault(scene["codes"][:8].tobytes(), split) == split
    assert len(homes) < 380


def alone(index, code):
    codes = np.zeros(15, int)
    codes[index] = code
    return painter_of(160).draw(codes)


def test_shapes_and_lines_are_drawn_where_and_as_their_codes_say():
    for slot, size, color in ((0, 0, 0), (5, 4, 3), (7, 9, 9)):
        square = alone(slot, 1 + 200 + 10 * size + color)
        y, x = 40 + 40 * (slot // 3), 40 + 40 * (slot % 3)
        rows, columns = np.nonzero(square < 255)
        assert (rows.min(), columns.max()) == (y - 9 - size, x + 8 + size)
        assert square[y, x] == round(25.5 * color)
    # Areas as shares of the square's: circle, triangle, square, pentagon, hexagon, octagon, star.
    areas = np.array([(255 - alone(4, 1 + 100 * kind + 90)).sum() for kind in range(7)])
    assert areas / areas[2] == pytest.approx([0.79, 0.52, 1, 0.6, 0.65, 0.71, 0.31], abs=0.02)
    points = (10, 10), (149, 10), (10, 80), (80, 10), (20, 59), (67, 110)
    greys = [[alone(9 + kind, 3)[point] for point in points] for kind in range(6)]
    assert np.array_equal(greys, np.where(np.eye(6), 51, 255))


def test_a_shape_covers_a_line_and_the_darker_line_covers_the_other():
    codes = np.zeros(15, int)
    codes[[0, 9, 11]] = 1 + 299, 1, 6  # a pale square, a black diagonal and a grey vertical
    panel = painter_of(160).draw(codes)
    assert (panel[40, 40], panel[80, 80], panel[20, 80]) == (230, 0, 128)


@pytest.mark.parametrize("size", [27, 48, 80])
def test_both_libraries_draw_the_same_which_is_close_to_a_shrunk_panel(size):
    codes = neutral()["codes"][:20].reshape(-1, 15)
    panels = painter_of(size).draw(codes)
    on_device = atlas_on(CPU, PGM_REGIMES["neutral"], size).draw(torch.tensor(codes).long())
    assert np.array_equal(on_device, panels)
    if size > 27:  # where Pillow's whole pixels come close to true areas
        shrunk = np.array([resize(each, size) for each in painter_of(160).draw(codes)], int)
        assert np.abs(shrunk - panels).mean() < (0.3 if size == 80 else 4)


def test_every_object_looks_different_at_48_pixels():
    codes = np.zeros((701, 15), int)
    codes[:, 4] = range(701)
    assert len({each.tobytes() for each in painter_of(48).draw(codes)}) == 701


def test_prepared_scenes_give_back_their_pixels_labels_and_directions():
    sources = generated_sources(PgmStyleRecipe(), ("neutral",), 100)
    data = prepare(sources, 32)
    part, source = data.parts[0], sources[0]
    assert data.name.startswith("generated_PGM-style@")
    assert part.labels == source.labels == ("rules",)
    assert part.path.stat().st_size < 600 * part.count
    problems = Problems(part, CPU)
    labels, parcel = problems.fetch(np.arange(part.count))
    names = {(False,): "rows", (True,): "columns", (False, True): "both"}
    directions = Counter()
    for row, (record, pixels) in enumerate(zip(labels, problems.pixels(parcel), strict=True)):
        problem = source.read(row, 32)
        assert np.array_equal(pixels, problem.panels)
        assert np.array_equal(part.open()[row]["panels"], problem.panels)
        assert np.array_equal(record["rule_matrix"], problem.rule_matrix)
        name = names[tuple(sorted(set(source.puzzle(row).down_columns)))]
        assert direction_labels(record) == [f"rules:direction:{name}"]
        directions[name] += 1
    assert len(directions) == 3


def test_problems_change_only_with_the_generators_version():
    digest = hashlib.sha256()
    for regime, split in product(PGM_REGIMES, ("train", "test")):
        scenes = made(regime, split, 5)
        digest.update(scenes.tobytes() + painter_of(32).draw(scenes["codes"]).tobytes())
    assert (PgmStyleRecipe().signature, digest.hexdigest()[:12]) == (
        "generated_PGM-style version 1 seed 0 distraction 0.5",
        "dc632b086e43",
    )
    assert made("neutral", "train", 1, seed=1).tobytes() != neutral()[:1].tobytes()
