"""`platform ablate` with real Ray and MLflow."""

import json

from common import table, tiny_flags
from processes import mlflow_runs, platform
from raven_platform.workspace.workspace import Workspace

STUDY = """
solver: johnny-act3
space: {train.lr: {low: 1e-3, high: 1e-2}}
confirm: {candidates: 1, seeds: 1}
arms:
  a_b & 50% {x} τ: {}
  =1+1: {model.temperature: 0.5}
  ACT2: {solver: johnny-act2}
  retuned: {solver: johnny-act1, retune: true}
"""


def test_an_ablation_shares_retunes_tests_once_and_resumes(tmp_path):
    (tmp_path / "mine.yaml").write_text(STUDY, encoding="utf-8")
    command = ["ablate", "mine.yaml", "--seeds", 2, "--trials", 2, *tiny_flags()]
    output = platform(*command, cwd=tmp_path)
    assert "=1+1, seed 1002 complete" in output
    workspace = Workspace.existing(str(tmp_path / "workspace"))
    trials = table(workspace, "trials").merge(table(workspace, "runs"), on=["run_id", "seed"])
    assert trials.groupby("phase").seed.agg(set).to_dict() == {
        "search": {0},
        "confirm": {1},
        "ablate": {1001, 1002},
    }
    arms = trials[trials.phase == "ablate"]
    assert arms.state.tolist() == ["complete"] * 8
    # Two workers started at once, yet each seed's first stage was trained by one run.
    sharing = arms[arms.arm != "retuned"]
    assert sharing[sharing.shared_seconds == 0].seed.sort_values().tolist() == [1001, 1002]
    (winner,) = trials[trials.phase == "confirm"].config
    for config in arms[arms.arm == "retuned"].config:
        assert json.loads(config)["train"] == json.loads(winner)["train"]
    assert len(mlflow_runs(workspace)[1]) == len(trials) + 2

    platform(*command, cwd=tmp_path)
    tested = table(workspace, "evaluations").query("split == 'test'")
    assert sorted(tested.run_id) == sorted(arms.run_id)
    assert table(workspace, "runs").updated.max() == trials.updated.max()
