"""The command for a GPU's half hour, rehearsed on the CPU."""

import json
import subprocess
import sys

import pytest

from common import CPU, REPOSITORY, tiny_job
from raven_solvers.registry import SOLVERS
from raven_solvers.training.learner import Learner


def test_slices_without_ray_leave_a_workspace_that_becomes_a_table(
    tmp_path, platform, monkeypatch, undrawn
):
    said = subprocess.check_output(
        [sys.executable, REPOSITORY / "tests/support/rehearsing.py"], text=True
    )
    assert "All is done" in said
    assert "johnny-act1: step 3 of 5\nThis slice is over" in said
    figures = json.loads((tmp_path / "out/figures.json").read_text())
    assert {figures[f"check {name}"]["gradients"] for name in SOLVERS} == {0}
    assert figures["check johnny-act3"]["fast path"] > 0  # bf16
    assert figures["time johnny-act3"]["times the literal"] > 0
    tried = {name: each["val"] for name, each in figures.items() if name.startswith("try ")}
    chosen = "try batch {}, rate {:g}".format(*figures["recipe"].values())
    assert (len(tried), tried[chosen]) == (6, max(tried.values()))
    trained = [name for name in figures if name.startswith("train ")]
    assert (len(trained), trained[0]) == (8, "train Johnny ACT1")

    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained again"))
    monkeypatch.chdir(tmp_path / "half-hour")
    status, output = platform("ablate", "table1.yaml", "--profile", "gpu", "--executor", "inline")
    assert status == 0, output
    assert f"{100 * figures['train Johnny ACT4']['test']:.1f}" in output


def test_the_check_of_the_fast_path_notices_lost_gradients(dataset, workspace, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    from one_gpu import checks

    spec = tiny_job(dataset, workspace, {"train.compile": True}).spec

    def break_it(model, *_):
        model.encoder.register_forward_hook(lambda *given: 0 * given[-1])

    monkeypatch.setattr("raven_solvers.training.learner.compile_model", break_it)
    assert "fast path" in checks._check(spec, dataset, CPU)["error"]
