"""A solver's defaults suit the data that it is given, and what the user states stays."""

import json

import pytest

from ablations import written
from common import table, tiny_flags, tiny_study, write_dataset
from pgm import write_pgm
from raven_data.cache.prepare import prepare
from raven_platform.driver.plan import Plan, prepare_plan
from raven_platform.events import ignore


@pytest.mark.parametrize(
    ("solver", "settings", "expected"),
    [
        ("johnny-act1", {}, {"columns": True, "rule_labels": "none"}),
        ("johnny-act1-rules", {}, {"columns": True, "rule_labels": "pgm"}),
        ("rs-tran", {}, {"columns": True}),
        ("johnny-act1", {"model.columns": False}, {"columns": False}),
    ],
)
@pytest.mark.slow
def test_a_run_on_pgm(solver, settings, expected, platform, workspace, tmp_path):
    folder = write_pgm(tmp_path / "pgm")
    assert platform("train", solver, "--data", folder, *tiny_flags(settings, solver))[0] == 0
    model = json.loads(table(workspace, "runs").config[0])["model"]
    assert {key: model[key] for key in expected} == expected


@pytest.mark.parametrize(("write", "columns"), [(write_pgm, True), (write_dataset, False)])
def test_a_sweep_and_the_arms_of_an_ablation(write, columns, tmp_path):
    data = {"data.folder": write(tmp_path / "data")}
    (task,) = prepare_plan(tiny_study(settings=data), ignore).tasks
    assert task.cell.setup.declaration(task.train).fixed["model.columns"] == columns

    arms = "{plain: {}, rows: {model.columns: false}, both: {model.columns: true}}"
    grid = Plan.of(written(tmp_path, f"solver: johnny-act1\narms: {arms}", data), prepare)
    found = {name: cell.setup.settings({})[0].columns for name, cell in grid.study.arms.items()}
    assert found == {"plain": columns, "rows" if columns else "both": not columns}
