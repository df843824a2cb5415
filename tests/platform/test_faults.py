"""What a search makes of each kind of failure. end_to_end/ and cluster/ kill real processes."""

import os
import shutil
import socket
import subprocess
import sys
from dataclasses import replace

import pytest
import torch

from common import (
    CPU,
    REPOSITORY,
    Sweep,
    assert_as_if_undisturbed,
    finish,
    replace_losses,
    stored_runs,
    table,
    tiny_job,
    tiny_setup,
    work_through,
)
from processes import mlflow_runs
from raven_data.cache.prepare import prepare
from raven_platform.datasets.prepare import sources_of
from raven_platform.errors import WorkError
from raven_platform.tracking import mirror
from raven_platform.tracking.process import MirrorProcess
from raven_platform.workspace.workspace import Workspace
from raven_reports.store.schema import SCHEMAS

NO_PRUNING = {"search.trials": 6, "search.min_survivors": 1}


def search_of(dataset, workspace, **changes):
    return Sweep(replace(tiny_setup(settings=NO_PRUNING), **changes), dataset, workspace).search()


@pytest.mark.slow
def test_a_trial_may_lose_any_number_of_workers_while_it_makes_headway(dataset, workspace):
    search = search_of(dataset, workspace)
    for step in (2, 4, 6, 8):
        trial = search.take()
        assert trial.number == 0
        next(run for run in search.job(trial).run(CPU) if run.steps == step)
        search.end(trial, crash="the node died")
    work_through(search)
    assert set(table(workspace, "trials").state) == {"complete"}


@pytest.mark.slow
def test_out_of_memory_is_an_outcome_of_that_trial(dataset, workspace, monkeypatch):
    search = search_of(dataset, workspace)
    first = search.take()

    def exhaust(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    replace_losses(monkeypatch, exhaust)
    finish(search.job(first))
    replace_losses(monkeypatch, lambda losses: losses())
    search.end(first, crash=None)
    for _ in range(2):
        search.end(search.take(), crash="Task was killed due to the node running low on memory.")
    work_through(search)
    assert list(table(workspace, "trials").state) == ["failed"] * 3 + ["complete"] * 3
    assert table(workspace, "runs").error.dropna().str.startswith("out of memory: ").sum() == 3


@pytest.mark.slow
def test_a_search_whose_first_trials_all_fail_stops_and_goes_on_once_mended(
    dataset, workspace, monkeypatch
):
    search = search_of(dataset, workspace)
    with monkeypatch.context() as broken:
        replace_losses(broken, lambda _: 1 / 0)
        assert len(work_through(search)) == 3
    assert search.has_given_up
    assert table(workspace, "runs").error.str.startswith("ZeroDivisionError").all()
    work_through(search_of(dataset, workspace))
    assert list(table(workspace, "trials").state) == ["complete"] * 6


@pytest.mark.slow
def test_an_mlflow_server_that_hangs_does_not_hold_up_training(dataset, workspace, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "3600")
    notices = []
    with socket.create_server(("127.0.0.1", 0)) as server:
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://127.0.0.1:{server.getsockname()[1]}")
        with MirrorProcess(workspace, notices.append) as process:
            process.update("a-study")
            unanswered, _ = server.accept()
            assert finish(tiny_job(dataset, workspace)).status == "complete"
            unanswered.close()
            server.close()
    assert "MLflow is behind" in notices[0].text


MOUNTS = ["unshare", "--map-root-user", "--mount"]
CAN_MOUNT = shutil.which("unshare") and not subprocess.run([*MOUNTS, "true"]).returncode


@pytest.mark.skipif(not CAN_MOUNT, reason="needs Linux namespaces, for a small disk")
@pytest.mark.slow
def test_a_full_disk_stops_the_search_and_damages_nothing(dataset, tmp_path):
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=300k small disk && "$@" && cp -r disk/workspace .'
    command = [*MOUNTS, "sh", "-c", script, "sh", sys.executable, __file__]
    subprocess.run(command, cwd=tmp_path, check=True, env=_with_test_helpers())

    workspace = Workspace.existing(str(tmp_path / "workspace"))
    for name, schema in SCHEMAS.items():
        assert list(table(workspace, name)) == schema.names
    for run in stored_runs(workspace):
        steps = {row.step for row in workspace.results.metrics(run.run_id)}
        assert steps >= set(range(2, run.steps + 1, 2))  # no row claims what was not stored
    assert 0 < len(table(workspace, "trials")) < 6
    assert not list(tmp_path.rglob("*.draft"))
    work_through(search_of(dataset, workspace))
    assert list(table(workspace, "trials").state) == ["complete"] * 6
    assert_as_if_undisturbed(workspace, stored_runs(workspace), tmp_path)


def _with_test_helpers():
    folders = [str(REPOSITORY / "tests/support"), os.environ.get("PYTHONPATH")]
    return os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, folders))}


if __name__ == "__main__":  # on the small disk
    torch.set_num_threads(1)
    data = tiny_setup().data
    search = search_of(prepare(sources_of(data), data.size), Workspace.create("disk/workspace"))
    with pytest.raises((WorkError, OSError), match="No space left on device"):
        work_through(search)


@pytest.mark.slow
def test_a_moved_workspace_keeps_its_mlflow_artifacts_to_itself(dataset, workspace, tmp_path):
    finish(tiny_job(dataset, workspace))
    mirror.Mirror(workspace).sync()
    moved = Workspace.existing(str(workspace.local.rename(tmp_path / "moved")))
    finish(tiny_job(dataset, moved, seed=1))
    mirror.Mirror(moved).sync()
    _, runs = mlflow_runs(moved)
    assert [run.info.artifact_uri.startswith(moved.local.as_uri()) for run in runs] == [True] * 2
