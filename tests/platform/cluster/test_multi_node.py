"""A sweep through the Jobs API, on two nodes that declare a GPU each, with its workspace on S3."""

import signal

from common import ACT3, assert_as_if_undisturbed, stored_runs, tiny_flags, write_dataset
from nodes import cluster
from processes import UNMIRRORED, Watched, mlflow_runs, platform
from raven_platform.workspace.workspace import Workspace

SETTINGS = {"train.steps": 200, "resources.gpus": 0.5, "search.min_survivors": 1}


def test_a_sweep_outlives_its_terminal_and_a_node_and_its_results_outlive_the_cluster(s3, tmp_path):
    write_dataset(tmp_path / "data", count=20)
    workspace = Workspace.create(s3)
    common = ["sweep", ACT3, "--workspace", s3, "--data", "data"]
    sweep = [*common, "--profile", "laptop", "--trials", 2, "--seeds", 1, *tiny_flags(SETTINGS)]
    sweep += ["--set", "confirm.candidates=1"]
    on_gpus, sweep = sweep, [*sweep, "--device", "cpu"]

    def runs():
        return stored_runs(workspace)

    with cluster(tmp_path / "nodes", n_workers=2, cpus=1, gpus=1) as nodes:
        options = {"cwd": tmp_path, "env": nodes.environment | {"RAY_ADDRESS": nodes.address}}
        mirrored, options = options, options | {"command": UNMIRRORED}
        refusal = platform(*common, "--set", "resources.cpus=2", status=2, **options)
        assert "a trial needs 2 CPU and 1 GPU, but node" in refusal

        absent = platform(*common[:-1], "/no/such 'folder'", "--dry-run", status=2, **options)
        assert "is not a folder, here or on the head" in absent

        on_gpus += ["--set", "resources.parallel=1", "--workspace", tmp_path / "unused"]
        failure = platform(*on_gpus, status=1, **options)
        for part in ("0.5 GPU each", "GPU-hours", "can use none (torch ", "NVIDIA driver"):
            assert part in failure, failure
        assert stored_runs(Workspace.existing(str(tmp_path / "unused"))) == []

        with Watched(*sweep, **options) as first:
            first.until(lambda: "Started job" in first.log.read_text())
            first.process.send_signal(signal.SIGINT)
            assert first.exit_status() == 130
        assert "platform stop" in first.log.read_text()
        uploaded = workspace.data.names()

        with Watched(*sweep, **mirrored) as second:
            second.until(lambda: sum(0 < run.steps < 160 for run in runs()) == 2 or None)
            nodes.replace_node(0)
            metrics = workspace.results.table("metrics").to_pandas()
            assert second.exit_status() == 0, second.log.read_text()
        output = second.log.read_text()
        for part in (
            "Attached to job",
            "1 CPU each, in reused Tune actors",
            "lost its worker",
            "Chosen",
        ):
            assert part in output, output

        endless = [*sweep, "--set", "train.steps=1e6", "--workspace", tmp_path / "shared"]
        with Watched(*endless, **options) as third:
            third.until(lambda: "Started job" in third.log.read_text())
            assert "Stopped act3" in platform("stop", **options)
            assert third.exit_status() == 1
        assert "the job was stopped" in third.log.read_text()

    assert [run.status for run in runs()] == ["complete"] * 3
    # A step that was trained again would bear a later time.
    assert len(metrics.merge(workspace.results.table("metrics").to_pandas())) == len(metrics)
    assert_as_if_undisturbed(workspace, [run for run in runs() if run.seed == 0], tmp_path)
    assert len(uploaded) == 3
    assert len(list(tmp_path.glob("nodes/worker-*/fetched/*-train-*.npy"))) >= 2
    assert len(list(tmp_path.glob("nodes/worker-*/fetched/*-test-*.npy"))) == 1
    assert len(mlflow_runs(workspace)[1]) == 4
    platform("report", "--workspace", s3, "--out", "paper", cwd=tmp_path)
    assert len(list(tmp_path.glob("paper/*/accuracy.tex"))) == 1
