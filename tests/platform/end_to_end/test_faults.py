import signal

import pandas as pd
import pytest
import torch

from common import (
    ACT3,
    assert_as_if_undisturbed,
    stored_runs,
    table,
    tiny_flags,
    tiny_setup,
)
from processes import Watched, mlflow_runs, platform
from raven_platform.driver.process import MODULE
from raven_platform.tracking.mirror import Mirror

# Long enough for a run to be caught halfway.
SLOW = {
    "train.steps": 300,
    "train.validations": 10,
    "search.min_survivors": 1,
    "confirm.candidates": 1,
}
SLOW_SWEEP = ["sweep", ACT3, "--trials", 4, "--seeds", 1, *tiny_flags(SLOW)]


def is_trial(process):
    return "ray::ImplicitFunc" in " ".join(process.cmdline())


def halfway(workspace):
    return table(workspace, "runs").query("status == 'partial' and 0 < steps <= 150")


def test_a_killed_worker_and_driver_lose_nothing_double_nothing_and_go_on_from_checkpoints(
    workspace, tmp_path
):
    with Watched(*SLOW_SWEEP, cwd=tmp_path) as sweep:
        sweep.until(lambda: len(halfway(workspace)) == 2)
        next(each for each in sweep.process.children(True) if is_trial(each)).kill()
        sweep.until(lambda: "lost its worker" in sweep.log.read_text())
        sweep.until(
            lambda: (
                (table(workspace, "trials").state == "complete").any() and len(halfway(workspace))
            )
        )
        next(each for each in sweep.process.children() if MODULE in each.cmdline()).kill()
        assert (sweep.exit_status(), "driver was lost" in sweep.log.read_text()) == (1, True)
        # Ray's two agents spend a minute on trying to report the death, and then end.
        assert sweep.survivors(seconds=150) == []
    platform("status", cwd=tmp_path)
    Mirror(workspace).sync()  # so that MLflow holds unfinished runs, whenever the kill came
    before = {name: table(workspace, name) for name in ("runs", "trials", "metrics")}
    assert len(before["runs"].query("status == 'partial' and steps > 0"))

    platform(*SLOW_SWEEP, cwd=tmp_path)
    runs, trials, metrics = (table(workspace, name) for name in before)
    assert list(trials.state) == ["complete"] * 5
    assert sorted(trials.run_id) == sorted(set(runs.run_id))
    assert set(before["trials"].run_id) <= set(trials.run_id)
    finished = before["runs"].query("status == 'complete'").drop(columns="labels")  # unhashable
    assert len(finished.merge(runs)) == len(finished) > 0
    # A step that was trained again would bear a later time.
    assert len(before["metrics"].merge(metrics)) == len(before["metrics"])
    assert not metrics.duplicated(["run_id", "step", "name"]).any()

    client, mirrored = mlflow_runs(workspace)
    assert [run.info.status for run in mirrored] == ["FINISHED"] * 6
    children = [run.info.run_id for run in mirrored if "run_id" in run.data.tags]
    assert [len(client.get_metric_history(each, "val/accuracy")) for each in children] == [10] * 5

    resumed = before["runs"].query("status == 'partial'").run_id
    assert_as_if_undisturbed(workspace, stored_runs(workspace, resumed), tmp_path)


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=str)
def test_a_second_driver_is_refused_and_the_first_stops_cleanly(stop, workspace, tmp_path):
    endless = [*SLOW_SWEEP, "--set", "train.steps=1e6"]
    with Watched(*endless, cwd=tmp_path) as sweep:
        sweep.until(lambda: len(table(workspace, "runs")))
        if stop == signal.SIGINT:
            assert "already running" in platform(*endless, cwd=tmp_path, status=2)
        sweep.process.send_signal(stop)
        assert sweep.exit_status() == (-stop if stop == signal.SIGKILL else 130)
        assert sweep.survivors() == []
    assert ("Repeat the command" in sweep.log.read_text()) == (stop != signal.SIGKILL)
    assert "Traceback" not in sweep.log.read_text()
    assert set(table(workspace, "trials").state) == {"running"}


def test_trials_that_raise_or_diverge_are_recorded_and_the_sweep_goes_on(
    workspace, dataset, tmp_path
):
    file = tmp_path / "rates.yaml"
    file.write_text("solver: johnny-act1\nspace: {train.lr: {choices: [0.001, 0.002, 1e30]}}")
    settings = {"search.min_survivors": 1, "confirm.seeds": 1, "confirm.candidates": 1}
    doomed = tiny_setup(file, settings).spec({"train.lr": 0.002}, dataset, 0).run_id
    (workspace.local / "checkpoints" / doomed).mkdir(parents=True)
    torch.save({"format_version": 99}, workspace.local / "checkpoints" / doomed / "latest.pt")

    output = platform("sweep", file, *tiny_flags(settings), cwd=tmp_path)
    for part in ("latest.pt has format 99", "diverged", "No setting was left", "Chosen"):
        assert part in output
    runs = table(workspace, "runs")
    assert sorted(runs.status) == ["complete", "complete", "diverged", "failed"]
    assert sorted(table(workspace, "trials").state) == ["complete", "complete", "failed", "failed"]

    workspace.checkpoints.delete(f"{doomed}/latest.pt")
    platform("sweep", file, *tiny_flags(settings), cwd=tmp_path)
    after = table(workspace, "runs").set_index("run_id")
    assert after.status[doomed] == "complete"
    assert pd.isna(after.error[doomed])
    assert (
        after.query("status == 'diverged'").updated.item()
        == runs.query("status == 'diverged'").updated.item()
    )


def test_a_launch_stops_at_its_cap_of_hours(workspace, tmp_path):
    capped = [*SLOW_SWEEP, "--set", "train.steps=1e6", "--set", "resources.hours=0.005"]
    output = platform(*capped, cwd=tmp_path, status=1)
    assert "stopped at the cap of resources.hours=0.005" in output
    assert "Traceback" not in output
    assert set(table(workspace, "trials").state) == {"running"}


def test_a_sweep_whose_first_trials_all_fail_stops_and_shows_the_cause(workspace, tmp_path):
    (workspace.local / "checkpoints").write_text("a file where a folder belongs")
    output = platform(*SLOW_SWEEP, "--trials", 50, cwd=tmp_path, status=1)
    assert "The first trials all failed" in output
    assert "Not a directory" in output
    assert 3 <= len(table(workspace, "trials")) <= 4
