"""Generated problems are kept as scenes, and drawn with the pixels that their files would have."""

import subprocess
import sys
import time
from itertools import product

import numpy as np
import pytest
import torch

from common import CPU, final_weights, finish, same_weights, tiny_job, zero
from raven_data.atlas import atlas_of
from raven_data.cache import prepare as cache
from raven_data.cache.location import cache_folder
from raven_data.cache.on_demand import OnDemandScenes
from raven_data.cache.prefetch import making_ahead
from raven_data.cache.prepare import prepare
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.scene import Figure
from raven_data.families.sources import GeneratedSource, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_data.generator.render import render
from raven_data.object_codes import encode
from raven_data.records import fill, record_type
from raven_data.scene_records import make_scenes
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training.problems import atlas_on

NINE = "distribute_nine"


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path))


def source_of(count, layout=NINE):
    return GeneratedSource(layout, "train", Recipe(), range(count))


def crowded(layout, rng):
    """A panel with every slot taken by one of the two largest sizes, in any order."""

    def figure(component):
        count = len(component.slots)
        choices = (range(1, 6), component.sizes[-2:], component.colors, range(8))
        levels = (tuple(rng.choice(each, count).tolist()) for each in choices)
        return Figure(tuple(rng.permutation(count).tolist()), *levels)

    return tuple(map(figure, layout.components))


# At 27 and 64 px neighbouring slots share pixels, and at 27 a mean of six can lie half-way.
@pytest.mark.parametrize(("name", "size"), list(product(RAVEN_LAYOUTS, (27, 64, 80))))
def test_both_libraries_draw_exactly_what_render_does(name, size):
    layout, rng = RAVEN_LAYOUTS[name], np.random.default_rng(0)
    panels = [crowded(layout, rng) for _ in range(100)]
    panels += [x for row in range(5) for x in source_of(5, name).puzzle(row).scene.panels]
    codes, expected = encode(layout, panels), [render(layout, each, size) for each in panels]
    assert np.array_equal(atlas_of(layout, size).draw(codes), expected)
    assert np.array_equal(atlas_on(CPU, layout, size).draw(torch.tensor(codes).long()), expected)


@pytest.mark.parametrize("name", RAVEN_LAYOUTS)
def test_a_scene_is_small_and_gives_back_its_whole_record(name):
    layout, source = RAVEN_LAYOUTS[name], source_of(30, name)
    expected = np.zeros(30, record_type(layout, 80))
    for row, record in enumerate(expected):
        fill(record, source.number(row), source.read(row, 80), layout)
    (part,) = prepare([source], 80).parts
    assert part.open()[:].tobytes() == expected.tobytes()
    assert part.path.stat().st_size < 30 * 500
    assert OnDemandScenes(source).width < 500


def test_scenes_are_prepared_once_for_all_sizes():
    small, large = (prepare([source_of(7)], size).parts[0] for size in (16, 80))
    assert (small.path, small.stamp) == (large.path, large.stamp)
    assert (small.open()[0]["panels"].shape, large.open()[0]["panels"].shape) == (
        (16, 16, 16),
        (16, 80, 80),
    )


def test_a_million_problems_start_at_once_and_equal_stored_ones(own_cache):
    million = prepare(generated_sources(Recipe(), (NINE,), 10**6), 16)
    assert not list(cache_folder().rglob("*"))
    assert [part.count for part in million.parts] == [600_000, 200_000, 200_000]
    assert million.parts[2].open()[199_999]["number"] == 999_999
    few = prepare(generated_sources(Recipe(), (NINE,), 20), 16)
    for made, stored in zip(million.parts, few.parts, strict=True):
        assert made.open()[: stored.count].tobytes() == stored.open()[:].tobytes()


def test_a_scene_is_made_once_and_again_only_if_it_is_damaged(own_cache, monkeypatch):
    scenes, rows = OnDemandScenes(source_of(10**6)), np.array([9, 2, 500_000])
    expected = make_scenes(scenes.source, rows).tobytes()
    assert scenes[rows].tobytes() == expected
    with scenes.path.open("r+b") as file:
        file.truncate(500_000 * scenes.width + 100)
    zero(scenes.path, 2 * scenes.width + 16, 100)
    made, puzzle = [], GeneratedSource.puzzle
    monkeypatch.setattr(
        GeneratedSource, "puzzle", lambda x, row: made.append(row) or puzzle(x, row)
    )
    for count in (10**6, 2 * 10**6):
        assert OnDemandScenes(source_of(count))[rows].tobytes() == expected
    assert made == [2, 500_000]


def test_idle_cores_make_scenes_ahead(own_cache, monkeypatch):
    scenes = OnDemandScenes(source_of(40))
    with making_ahead([scenes.source]):
        deadline = time.monotonic() + 300  # the maker yields to every other process
        while not (scenes.path.exists() and scenes.path.stat().st_size == 40 * scenes.width):
            assert time.monotonic() < deadline
            time.sleep(0.1)
    expected = make_scenes(scenes.source, range(40)).tobytes()
    monkeypatch.delattr(GeneratedSource, "puzzle")
    assert scenes[np.arange(40)].tobytes() == expected


def test_the_makers_end_with_a_trial_that_is_killed(own_cache):
    script = """
import os, time
from raven_data.cache.prefetch import *
from raven_data.generator.puzzle import Recipe
source = GeneratedSource("center_single", "train", Recipe(), range(10**7))
with making_ahead([source]):
    while not OnDemandScenes(source).path.exists():
        time.sleep(0.1)
    os.kill(os.getpid(), 9)
"""
    # The pipe ends only when every process that inherited it has.
    ended = subprocess.run([sys.executable, "-c", script], stdout=subprocess.PIPE, timeout=300)
    assert ended.returncode == -9


@pytest.mark.slow
def test_training_is_the_same_on_stored_and_on_demand_scenes(tmp_path, monkeypatch):
    weights = []
    for most in (150_000, 100):
        monkeypatch.setattr(cache, "MAX_STORED", most)
        data = prepare(generated_sources(Recipe(), ("center_single",), 200), 16)
        assert len(data.stored_parts) == (3 if most > 120 else 2)
        workspace = Workspace.create(str(tmp_path / str(most)))
        weights.append(final_weights(workspace, finish(tiny_job(data, workspace)).run_id))
    assert same_weights(*weights)
