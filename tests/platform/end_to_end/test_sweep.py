"""One small sweep with real Ray, Optuna, MLflow and Parquet, and what a user does after it."""

import json
import shutil
import signal
import urllib.request
from contextlib import suppress

import pytest

from common import ACT3, table, tiny_flags
from processes import UNMIRRORED, Watched, mlflow_runs, platform
from raven_platform.tracking.mirror import Mirror
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import Workspace
from raven_reports.store.schema import SCHEMAS

SWEEP = ["sweep", ACT3, *tiny_flags({"resources.parallel": 1, "confirm.candidates": 2})]
BUDGET = ["--trials", 6, "--seeds", 2]


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sweep") / "é 'a b' 100% #1?"
    folder.mkdir()
    with Watched(*SWEEP, *BUDGET, cwd=folder) as sweep:
        assert sweep.exit_status() == 0, sweep.log.read_text()
        survivors = sweep.survivors(seconds=5)
    return Workspace.existing(str(folder / "workspace")), sweep.log.read_text(), survivors


@pytest.fixture
def copy(swept, tmp_path):
    shutil.copytree(
        swept[0].local, tmp_path / "workspace", ignore=shutil.ignore_patterns("mlflow*")
    )
    return Workspace.existing(str(tmp_path / "workspace"))


def test_it_speaks_of_results_and_not_of_ray(swept):
    _, output, _ = swept
    for part in ("trial 0 complete", "pruned at step", "±", "Chosen", "report.md", "platform ui"):
        assert part in output
    for noise in ("INFO", "WARN", "Warning", "Traceback", "pid=", "Scheduler"):
        assert noise not in output.replace("Warning: In sweep", "")  # ours, of a range's edge


def test_it_leaves_no_process_and_no_stray_file(swept):
    workspace, _, survivors = swept
    assert survivors == []
    assert {path.name for path in workspace.local.parent.iterdir()} == {"workspace", "output.log"}


def test_only_the_chosen_runs_meet_the_test_split_and_only_once(swept):
    workspace = swept[0]
    trials, evaluations = table(workspace, "trials"), table(workspace, "evaluations")
    assert trials.phase.value_counts().to_dict() == {"search": 6, "confirm": 4}
    assert set(trials.state) == {"complete", "pruned"}
    assert trials.groupby("phase").seed.agg(set).to_dict() == {"search": {0}, "confirm": {1, 2}}
    chosen = trials[trials.arm == table(workspace, "studies").chosen_arm.item()]
    tests = evaluations[evaluations.split == "test"]
    assert sorted(tests.run_id) == sorted(chosen.run_id)
    assert tests.time.min() > table(workspace, "runs").updated.max()
    predictions = table(workspace, "predictions")
    assert predictions.query("split == 'test'").correct.sum() == tests.correct.sum()
    assert set(predictions.query("split == 'val'").run_id) == set(chosen.run_id)


def test_pruned_trials_really_stop(swept):
    pruned = (
        table(swept[0], "trials")
        .query("state == 'pruned'")
        .merge(table(swept[0], "runs"), on="run_id")
    )
    assert set(pruned.status) == {"partial"}
    assert list(pruned.steps) == list(pruned.step)


def assert_mirrored(workspace):
    client, runs = mlflow_runs(workspace)
    (parent,) = [run for run in runs if "mlflow.parentRunId" not in run.data.tags]
    assert parent.info.status == "FINISHED"
    assert {"report.md", "accuracy.tex", "report.html", "curves.png"} <= {
        each.path for each in client.list_artifacts(parent.info.run_id)
    }
    children = {run.data.tags["run_id"]: run for run in runs if run is not parent}
    trials, metrics = table(workspace, "trials"), table(workspace, "metrics")
    assert len(runs) - 1 == len(children) == len(trials)
    for trial in trials.itertuples():
        child = children[trial.run_id]
        assert child.data.tags["mlflow.parentRunId"] == parent.info.run_id
        assert child.info.status == {"complete": "FINISHED", "pruned": "KILLED"}[trial.state]
        assert child.data.params["train.lr"] == str(json.loads(trial.params)["train.lr"])
        assert {"loss/l0_answer", "loss/l3_reconstruction", "val/codebook_usage"} <= set(
            child.data.metrics
        )
        assert ("loss/l4_enumeration" in child.data.metrics) == (trial.state == "complete")
        curve = client.get_metric_history(child.info.run_id, "val/accuracy")
        stored = metrics[(metrics.run_id == trial.run_id) & (metrics.name == "val/accuracy")]
        assert sorted((each.step, each.value) for each in curve) == list(
            zip(stored.step, stored.value, strict=True)
        )


def test_mlflow_mirrors_parquet(swept):
    assert_mirrored(swept[0])


def test_the_mirror_is_rebuilt_from_parquet_and_a_pass_cut_short_doubles_nothing(copy):
    Mirror(copy).sync()
    client, runs = mlflow_runs(copy)
    for run in runs:
        client.delete_tag(run.info.run_id, "mirror.digest")
    Mirror(copy).sync()
    assert_mirrored(copy)


def test_an_mlflow_server_that_is_down_is_only_a_message(copy, monkeypatch, free_port):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{free_port}")
    notices = []
    with MirrorProcess(copy, notices.append):
        pass
    assert "MlflowException" in notices[0].text
    assert not (copy.local / "mlflow.db").exists()


def test_repeating_adds_nothing_and_larger_budgets_add_only_what_is_missing(copy, tmp_path):
    before = {name: table(copy, name) for name in SCHEMAS}
    platform(*SWEEP, *BUDGET, cwd=tmp_path, command=UNMIRRORED)
    assert all(table(copy, name).equals(frame) for name, frame in before.items())
    platform(*SWEEP, "--trials", 7, "--seeds", 3, "--executor", "inline", cwd=tmp_path)
    runs, trials = table(copy, "runs"), table(copy, "trials")
    assert (
        runs[runs.run_id.isin(before["runs"].run_id)].reset_index(drop=True).equals(before["runs"])
    )
    assert (trials.phase == "search").sum() == 7
    assert sorted(trials[trials.arm == table(copy, "studies").chosen_arm.item()].seed) == [1, 2, 3]
    assert table(copy, "evaluations").query("split == 'test'").run_id.is_unique
    Mirror(copy).sync()
    assert_mirrored(copy)


def test_the_report_is_rebuilt_from_parquet_alone(swept, tmp_path):
    shutil.copytree(swept[0].local / "results", tmp_path / "workspace/results")
    platform("report", "--out", "paper", cwd=tmp_path)
    rebuilt, original = (
        {path.name: path.read_bytes() for path in folder.glob("*/*")}
        for folder in (tmp_path / "paper", swept[0].local / "reports")
    )
    assert set(rebuilt) >= {"report.md", "accuracy.tex", "candidates.tex", "search.tex"}
    assert rebuilt == original
    assert "4 complete" in platform("status", "act3", cwd=tmp_path)


def test_ui_serves_on_loopback_and_can_stand_in_for_a_users_own_server(
    swept, copy, tmp_path, free_port, monkeypatch
):
    address = f"http://127.0.0.1:{free_port}"

    def page():
        with suppress(OSError):
            return urllib.request.urlopen(address).read()

    server = Workspace.create(str(tmp_path / "server 100% é?"))
    with Watched("ui", "--port", free_port, "--workspace", server.local, cwd=tmp_path) as ui:
        assert b"MLflow" in ui.until(page)
        sockets = [
            each
            for process in (ui.process, *ui.process.children(True))
            for each in process.net_connections()
        ]
        assert {each.laddr for each in sockets if each.status == "LISTEN"} == {
            ("127.0.0.1", free_port)
        }
        assert "choose another --port" in platform(
            "ui", "--port", free_port, cwd=tmp_path, status=2
        )
        monkeypatch.setenv("MLFLOW_TRACKING_URI", address)
        platform("ui", cwd=tmp_path)
        assert_mirrored(copy)
        assert not (copy.local / "mlflow.db").exists()
        ui.process.send_signal(signal.SIGTERM)
        ui.exit_status()
        assert ui.survivors() == []
