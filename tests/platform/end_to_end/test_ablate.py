"""`platform ablate` with real Ray and MLflow."""

from common import table, tiny_flags
from processes import UNMIRRORED, mlflow_runs, platform
from raven_platform.workspace.workspace import Workspace

STUDY = """
solver: johnny-act3
arms:
  a_b & 50% {x} τ: {}
  =1+1: {model.temperature: 0.5}
  ACT2: {solver: johnny-act2}
  warm: {model.temperature: 2}
  hot: {model.temperature: 4}  # with ten runs, Ray's workers do the scoring
"""


def test_an_ablation_shares_tests_once_and_resumes(tmp_path):
    (tmp_path / "mine.yaml").write_text(STUDY, encoding="utf-8")
    command = ["ablate", "mine.yaml", "--seeds", 2, *tiny_flags()]
    output = platform(*command, cwd=tmp_path)
    assert "=1+1, seed 1002 complete" in output
    workspace = Workspace.existing(str(tmp_path / "workspace"))
    trials = table(workspace, "trials").merge(table(workspace, "runs"), on=["run_id", "seed"])
    assert trials.state.tolist() == ["complete"] * 10
    # Two workers started at once, yet each seed's first stage was trained by one run.
    assert trials[trials.shared_seconds == 0].seed.sort_values().tolist() == [1001, 1002]
    assert len(mlflow_runs(workspace)[1]) == len(trials) + 1

    platform(*command, cwd=tmp_path, command=UNMIRRORED)
    tested = table(workspace, "evaluations").query("split == 'test'")
    assert sorted(tested.run_id) == sorted(trials.run_id)
    assert table(workspace, "runs").updated.max() == trials.updated.max()
