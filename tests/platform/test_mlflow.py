"""What MLflow shows of a workspace, and what `platform ui` says when it cannot."""

import math
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from click.testing import CliRunner
from mlflow.cli import cli

from common import REPOSITORY
from made_up import SPACE
from processes import ON_LOOPBACK, PATIENCE, can_isolate, mlflow_runs
from raven_platform.tracking.mirror import Mirror
from raven_platform.workspace.lock import sole_driver
from raven_reports.report.write import write_report
from raven_reports.store import RunConfig
from workspaces import Lab

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def lab(tmp_path, monkeypatch):
    monkeypatch.setattr("raven_platform.cli.results.serve", lambda *_: None)
    monkeypatch.setattr("raven_platform.cli.results.check_port", lambda _: None)
    return Lab(tmp_path / "workspace")


def synced(lab):
    """Return the client, the study's own row, and its trials by name."""
    Mirror(lab.workspace).sync()
    client, runs = mlflow_runs(lab.workspace)
    (row,) = (each for each in runs if each.data.tags["kind"] != "trial")
    return client, row, {each.info.run_name: each for each in runs if each is not row}


def artifact(run, name):
    return Path(run.info.artifact_uri.removeprefix("file://"), name).read_text()


@pytest.mark.slow
@pytest.mark.skipif(not can_isolate("chromium"), reason="needs chromium, ip and Linux namespaces")
def test_the_links_open_on_accuracies_settings_and_charts(lab, tmp_path):
    study = lab.sweep("s", n_trials=4, n_seeds=1)
    for trial in study.trials:
        sections = {"model": {}, "train": {}}
        for key, value in trial.params.items():
            sections[key.partition(".")[0]][key.partition(".")[2]] = value
        lab.change(trial.run_id, config=RunConfig(**sections))
    Mirror(lab.workspace).sync()
    for name in ("mlflow", "uvicorn"):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('a file of the user was run')")
    pages = 'Trials=class="ag-cell-value"', 'Charts=class="dimension"'
    browse = [sys.executable, REPOSITORY / "tests/support/browser.py", *pages]
    subprocess.run([*ON_LOOPBACK, *browse], cwd=tmp_path, check=True, timeout=PATIENCE)

    page = (tmp_path / "Trials.html").read_text()

    def column(name):  # the grid draws only the columns that are in sight
        cells = re.findall(rf'id="cell-{name}-\d+" class="ag-cell-value">([^<]*)<', page)
        return [float(each) for each in cells if each != "-"]

    best_first = sorted(study.trials, key=lambda trial: -trial.value)
    assert column("metrics.`val_accuracy`") == sorted(column("metrics.`val_accuracy`"))[::-1]
    assert {trial.value for trial in best_first} <= set(column("metrics.`val_accuracy`"))
    for key in SPACE:
        assert column(f"params.`{key}`") == [trial.params[key] for trial in best_first]
    charts = (tmp_path / "Charts.html").read_text()
    assert charts.count('class="dimension"') == len(SPACE) + 1
    assert charts.count('class="js-line"') >= len(study.trials)


def test_an_ablation_with_a_failed_run_has_failed_and_shows_why(lab):
    study = lab.arms("s", "a", "b", n_seeds=2, fates={("b", "d", 101): "failed"})
    failed = study.trials[-1].run_id
    assert synced(lab)[1].info.status == "FINISHED"  # to diverge is a result
    lab.change(failed, status="failed", error="KeyError: 1\n\nTraceback")
    lab.workspace.checkpoints.write(f"{failed}/output.log", b"last words")
    _, row, trials = synced(lab)
    assert (row.info.status, row.data.tags["failed"]) == ("FAILED", "1 of 4")
    assert artifact(trials["b on d, seed 101"], "traceback.txt") == "KeyError: 1\n\nTraceback"
    assert artifact(trials["b on d, seed 101"], "output.log") == "last words"

    best = [each for each in trials.values() if each.data.tags["arm"] == row.data.tags["best"]]
    for shown, own in (("val_accuracy", "final/val"), ("test_accuracy", "final/test")):
        values = [x.data.metrics[f"{own}/center_single"] for x in best if x.info.status != "FAILED"]
        assert row.data.metrics[shown] == pytest.approx(sum(values) / len(values))
    (used,) = row.inputs.dataset_inputs
    assert f"{used.dataset.name}@{used.dataset.digest}" == study.row.dataset


def test_a_study_runs_only_while_it_has_a_driver(lab):
    study = lab.arms("s", "a", "b", fates={("b", "d", 100): "running"})
    with sole_driver(lab.workspace, study.study_id):
        _, row, trials = synced(lab)
    assert (row.info.status, trials["b on d, seed 100"].info.status) == ("RUNNING", "RUNNING")
    _, row, trials = synced(lab)
    assert (row.info.status, trials["b on d, seed 100"].info.status) == ("KILLED", "KILLED")


def test_scores_and_the_report_follow_the_study(lab):
    study = lab.sweep("s", n_trials=2, n_seeds=1)
    write_report(study, lab.workspace.reports).write("report.html", b"as written")
    assert artifact(synced(lab)[1], "report.html") == "as written"
    lab.results.put_study(replace(study.row, chosen_arm=None))
    _, row, _ = synced(lab)
    assert row.data.metrics["val_accuracy"] == max(x.value for x in study.phase("search"))
    assert math.isnan(row.data.metrics["test_accuracy"])
    assert "<html" in artifact(row, "report.html")


def test_a_folder_can_be_the_tracking_store(lab, platform, tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", (tmp_path / "mlruns").as_uri())
    (trial,) = lab.arms("s", "a").trials
    assert platform("ui", "--local")[0] == 0
    lab.results.put_trial(replace(trial, value=0.5))
    client, _, trials = synced(lab)
    (run,) = trials.values()
    assert run.data.metrics["val_accuracy"] == 0.5
    assert len(client.get_metric_history(run.info.run_id, "val/accuracy")) == 10


def test_a_read_only_workspace_is_mirrored_in_the_cache(lab, platform, monkeypatch):
    lab.arms("s", "a")
    before = sorted(lab.path.rglob("*"))
    # Root, as which tests may run, is not held back by a folder's mode.
    monkeypatch.setattr("os.access", lambda path, _: not Path(path).is_relative_to(lab.path))
    assert platform("ui", "--local")[0] == 0
    assert len(mlflow_runs(lab.workspace)[1]) == 2
    assert sorted(lab.path.rglob("*")) == before


def test_the_advice_mends_a_deleted_experiment(lab, platform, monkeypatch):
    lab.arms("s", "a")
    client, row, _ = synced(lab)
    client.delete_experiment(row.info.experiment_id)
    status, output = platform("ui", "--local")
    assert (status, "elete " in output) == (1, False)
    variable, _, *words = shlex.split(output.split("`")[1])
    with monkeypatch.context() as shell:
        shell.setenv(*variable.split("=", 1))
        assert CliRunner().invoke(cli, words).exit_code == 0
    assert platform("ui", "--local")[0] == 0
    assert len(mlflow_runs(lab.workspace)[1]) == 2


def test_only_a_damaged_database_is_to_be_deleted(lab, platform):
    lab.arms("s", "a")
    (lab.path / "mlflow.db").write_text("no database" * 20)
    assert f"Delete {lab.path}/mlflow.db" in platform("ui", "--local")[1]
