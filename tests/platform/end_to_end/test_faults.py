import signal
from contextlib import suppress

import pandas as pd
import psutil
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
from processes import UNMIRRORED, Watched, mlflow_runs
from processes import platform as in_own_process
from raven_platform.driver.process import MODULE
from raven_platform.tracking.mirror import Mirror

# Long enough for a run to be caught halfway.
SLOW = {
    "train.steps": 200,
    "train.validations": 10,
    "search.min_survivors": 1,
    "confirm.candidates": 1,
}
SLOW_SWEEP = ["sweep", ACT3, "--trials", 3, "--seeds", 1, *tiny_flags(SLOW)]


def is_trial(process):
    with suppress(psutil.NoSuchProcess):
        return "ray::ImplicitFunc" in " ".join(process.cmdline())


def halfway(workspace):
    return table(workspace, "runs").query("status == 'partial' and 0 < steps <= 120")


def test_a_killed_worker_and_driver_lose_nothing_double_nothing_and_go_on_from_checkpoints(
    workspace, tmp_path, platform
):
    with Watched(*SLOW_SWEEP, cwd=tmp_path, command=UNMIRRORED) as sweep:
        sweep.until(lambda: len(halfway(workspace)) == 2)
        next(each for each in sweep.process.children(True) if is_trial(each)).kill()
        sweep.until(lambda: "lost its worker" in sweep.log.read_text())
        sweep.until(
            lambda: (
                (table(workspace, "trials").state == "complete").any() and len(halfway(workspace))
            )
        )
        trials = list(filter(is_trial, sweep.process.children(True)))
        next(each for each in sweep.process.children() if MODULE in each.cmdline()).kill()
        assert (sweep.exit_status(), "driver was lost" in sweep.log.read_text()) == (1, True)
        assert platform("status")[0] == 0
        assert sweep.survivors(among=trials) == []
        Mirror(workspace).sync()  # so that MLflow holds unfinished runs, whenever the kill came
        before = {name: table(workspace, name) for name in ("runs", "trials", "metrics")}
        assert len(before["runs"].query("status == 'partial' and steps > 0"))

        in_own_process(*SLOW_SWEEP, cwd=tmp_path)
        # Ray's two agents spend a minute on trying to report the death, and then end.
        assert sweep.survivors(seconds=150) == []
    runs, trials, metrics = (table(workspace, name) for name in before)
    assert list(trials.state) == ["complete"] * 4
    assert sorted(trials.run_id) == sorted(set(runs.run_id))
    assert set(before["trials"].run_id) <= set(trials.run_id)
    finished = before["runs"].query("status == 'complete'").drop(columns="labels")  # unhashable
    assert len(finished.merge(runs)) == len(finished) > 0
    # A step that was trained again would bear a later time.
    assert len(before["metrics"].merge(metrics)) == len(before["metrics"])
    assert not metrics.duplicated(["run_id", "step", "name"]).any()

    client, mirrored = mlflow_runs(workspace)
    assert [run.info.status for run in mirrored] == ["FINISHED"] * 5
    children = [run.info.run_id for run in mirrored if "run_id" in run.data.tags]
    assert [len(client.get_metric_history(each, "val/accuracy")) for each in children] == [10] * 4

    resumed = before["runs"].query("status == 'partial'").run_id
    assert_as_if_undisturbed(workspace, stored_runs(workspace, resumed), tmp_path)


@pytest.mark.parametrize(
    ("stop", "executor"),
    [(signal.SIGINT, "actor"), (signal.SIGTERM, "inline"), (signal.SIGKILL, "actor")],
    ids=str,
)
def test_a_second_driver_is_refused_and_the_first_stops_cleanly(
    stop, executor, workspace, tmp_path, platform
):
    endless = [*SLOW_SWEEP, "--set", "train.steps=1e6", "--set", "resources.parallel=1"]
    with Watched(*endless, "--executor", executor, cwd=tmp_path) as sweep:
        sweep.until(lambda: len(table(workspace, "runs")))
        status, output = platform(*endless, "--executor", "inline")
        assert (status, "already running" in output) == (2, True)
        sweep.process.send_signal(stop)
        assert sweep.exit_status() == (-stop if stop == signal.SIGKILL else 130)
        assert executor == "inline" or sweep.survivors() == []
    assert ("Repeat the command" in sweep.log.read_text()) == (stop != signal.SIGKILL)
    assert "Traceback" not in sweep.log.read_text()
    assert set(table(workspace, "trials").state) == {"running"}


def test_trials_that_raise_or_diverge_are_recorded_and_the_sweep_goes_on(
    workspace, dataset, tmp_path, platform, undrawn
):
    file = tmp_path / "rates.yaml"
    file.write_text("solver: johnny-act1\nspace: {train.lr: {choices: [0.001, 0.002, 1e30]}}")
    settings = {"search.min_survivors": 1, "confirm.seeds": 1, "confirm.candidates": 1}
    doomed = tiny_setup(file, settings).spec({"train.lr": 0.002}, dataset, 0).run_id
    (workspace.local / "checkpoints" / doomed).mkdir(parents=True)
    torch.save({"format_version": 99}, workspace.local / "checkpoints" / doomed / "latest.pt")

    sweep = "sweep", file, *tiny_flags(settings), "--set", "resources.parallel=1"
    output = in_own_process(*sweep, cwd=tmp_path, command=UNMIRRORED)
    for part in ("latest.pt has format 99", "diverged", "No setting was left", "Chosen"):
        assert part in output
    runs = table(workspace, "runs")
    assert sorted(runs.status) == ["complete", "complete", "diverged", "failed"]
    assert sorted(table(workspace, "trials").state) == ["complete", "complete", "failed", "failed"]

    workspace.checkpoints.delete(f"{doomed}/latest.pt")
    assert platform(*sweep, "--executor", "inline")[0] == 0
    after = table(workspace, "runs").set_index("run_id")
    assert after.status[doomed] == "complete"
    assert pd.isna(after.error[doomed])
    assert (
        after.query("status == 'diverged'").updated.item()
        == runs.query("status == 'diverged'").updated.item()
    )


def test_a_launch_stops_at_its_cap_of_hours(workspace, platform):
    capped = [*SLOW_SWEEP, "--set", "resources.hours=1e-9"]
    status, output = platform(*capped, "--executor", "inline")
    assert (status, "stopped at the cap of resources.hours=1e-09" in output) == (1, True)
    assert set(table(workspace, "trials").state) == {"running"}


def test_a_sweep_whose_first_trials_all_fail_stops_and_shows_the_cause(workspace, platform):
    (workspace.local / "checkpoints").write_text("a file where a folder belongs")
    status, output = platform(*SLOW_SWEEP, "--trials", 50, "--executor", "inline")
    assert (status, "The first trials all failed" in output) == (1, True)
    assert "Not a directory" in output
    assert len(table(workspace, "trials")) == 3
