"""The command for a GPU's half hour, rehearsed on the CPU."""

import json
import shutil
import subprocess
import sys

import pytest

from common import CPU, REPOSITORY, tiny_job
from raven_solvers.training.learner import Learner

WITHOUT_RAY = """
import sys
sys.modules |= dict.fromkeys(("ray", "optuna", "mlflow", "boto3", "sqlalchemy"))
sys.path.insert(0, sys.argv[1])
import half_hour
for step in sys.argv[2:]:
    sys.argv[1:] = [*step.split(), "--jobs", "1"]
    assert not half_hour.main(), step
"""
STUDY = """
ablate: {seeds: 1}
data: {count: 20}
train: {steps: 5, batch_size: 2, validations: 1}
arms: {ACT2: {solver: johnny-act2}, ACT3: {solver: johnny-act3}}
"""


def test_the_steps_need_no_ray_and_leave_a_workspace_that_becomes_a_table(
    tmp_path, platform, monkeypatch, undrawn
):
    (tmp_path / "study.yaml").write_text(STUDY)
    steps = ["check johnny-act3 scl --rehearse", "time --rehearse"]
    steps += ["train laptop:study.yaml --rehearse --answers", "pack"]
    subprocess.check_call([sys.executable, "-c", WITHOUT_RAY, REPOSITORY / "benchmarks", *steps])
    shutil.rmtree("half-hour")
    shutil.unpack_archive(tmp_path / "found/half-hour.tar.gz.0", format="gztar", filter="data")
    figures = dict(map(json.loads, (tmp_path / "half-hour/figures.jsonl").read_text().splitlines()))
    assert figures["check scl"]["gradients"] == 0
    assert figures["check johnny-act3"]["fast path"] > 0  # bf16
    assert figures["time ACT3, gpu"]["times the literal"] > 0
    (stage,) = (each for name, each in figures.items() if name.startswith("train "))
    assert [each["solver"] for each in stage.values()] == ["johnny-act2", "johnny-act3"]

    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained again"))
    monkeypatch.setattr("raven_platform.runs.scoring.score", lambda *_: pytest.fail("scored again"))
    options = ["--executor", "inline", "--workspace", "half-hour/workspace"]
    status, output = platform("ablate", "study.yaml", *options)
    assert status == 0, output


def test_the_check_of_the_fast_path_notices_lost_gradients(dataset, workspace, monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "benchmarks")
    from one_gpu import checks

    spec = tiny_job(dataset, workspace, {"train.compile": True}).spec

    def break_it(model, *_):
        model.encoder.register_forward_hook(lambda *given: 0 * given[-1])

    monkeypatch.setattr("raven_solvers.training.learner.compile_model", break_it)
    assert "fast path" in checks._check(spec, dataset, CPU)["error"]
