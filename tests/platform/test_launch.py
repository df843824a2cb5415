"""A launch travels as JSON, and arrives as it left."""

import json
from dataclasses import replace

import pytest

from common import EXAMPLE, INLINE, REPOSITORY, tiny_study
from raven_data.cache.dataset import OnDemandPart
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.driver.plan import Plan, Task
from raven_platform.driver.process import Launch
from raven_platform.study.load import load_study


@pytest.mark.parametrize("name", ["act3", "alans-generalization", "losses", "table3"])
def test_a_study_and_its_data_arrive_unchanged(name, dataset):
    study = load_study(str(REPOSITORY / f"search_spaces/{name}.yaml"), "gpu", {})
    source = generated_sources(Recipe(seed=3), ("center_single",), 100)[1]
    made = OnDemandPart(
        layout=source.layout, split="val", count=20, size=16, source=source, trained_on_bits=b"\xff"
    )
    data = replace(dataset, parts=(*dataset.parts, made))
    plan = Plan(study, tuple(Task(cell, data, dataset) for cell in study.cells))
    sent = Launch(study, INLINE, "s3://bucket/é", plan)
    text = sent.packed()
    assert json.loads(text.encode("ascii"))
    arrived = Launch.unpacked(text)
    assert (arrived, repr(arrived)) == (sent, repr(sent))
    assert (arrived.key, arrived.plan.study_id) == (sent.key, plan.study_id)


def test_a_plugins_files_are_sent_once_however_many_arms_use_it(unguarded):
    study = tiny_study(EXAMPLE / "tune.yaml", solver="feature_net.py")
    cells = tuple(replace(study.cells[0], setup=replace(study.setup, seed=x)) for x in range(3))
    text = Launch(replace(study, cells=cells), INLINE, "").packed()
    assert text.count(json.dumps(study.setup.solver.family.source.text)) == 1
    assert Launch.unpacked(text).study.cells == cells
