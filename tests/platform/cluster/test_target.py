"""Where a command runs, and what is refused before anything is submitted."""

import io
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from types import SimpleNamespace

import pytest
import yaml

from ablations import written
from common import ACT3, INLINE, REPOSITORY, finish, tiny_flags, tiny_job, tiny_study
from raven_platform.cluster.discovery import Cluster, find_clusters
from raven_platform.cluster.jobs import HAS_FOLDER
from raven_platform.cluster.target import ClusterTarget
from raven_platform.driver.cost import Tariff
from raven_platform.driver.estimate import estimate
from raven_platform.errors import WorkError
from raven_platform.execution.resources import Nodes
from raven_platform.workspace.workspace import Workspace
from raven_solvers.training.pace import Pace


@pytest.fixture(autouse=True)
def laptop(monkeypatch, tmp_path):
    """With its own home and temporary folder, and an `ssh` that reaches nobody."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    for name in ("HOME", "RAY_TMPDIR", "RAVEN_PLATFORM_CACHE"):
        monkeypatch.setenv(name, str(tmp_path))
    (tmp_path / "ssh").write_text("#!/bin/sh\necho 'No route to host' >&2\nexit 255")
    (tmp_path / "ssh").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)


@pytest.fixture(autouse=True)
def an_hour_a_run(monkeypatch):
    """On a fifth of an H100. Counting a run's operations takes seconds."""
    monkeypatch.setattr("raven_platform.driver.estimate.counted_pace", lambda *_: Pace(576, 144))


@pytest.fixture
def launch(tmp_path):
    """Fills in one of our files, and leaves the trace that `ray up` leaves."""

    def launched(name, workspace="/shared/workspace", trace=True, **provider):
        config = yaml.safe_load((REPOSITORY / name).read_text().replace("FILL-IN", "localhost"))
        config["provider"] |= {"workspace": workspace, **provider}
        (tmp_path / name).write_text(yaml.safe_dump(config))
        if trace:
            config["auth"].setdefault("ssh_private_key", "made-by-ray.pem")
            (tmp_path / f"ray-config-{name}").write_text(json.dumps({"config": config}))

    return launched


def lab_state(tmp_path, state):
    (tmp_path / "ray").mkdir(exist_ok=True)
    (tmp_path / "ray/cluster-raven-lab.state").write_text(
        json.dumps({"localhost": {"state": state}})
    )


def start_head(aws):
    tags = [
        {"Key": "ray-cluster-name", "Value": "raven"},
        {"Key": "ray-node-type", "Value": "head"},
    ]
    return aws("ec2").run_instances(
        ImageId="ami-12c6146b",
        MinCount=1,
        MaxCount=1,
        TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
    )["Instances"][0]


def test_the_head_finds_a_folder_inside_an_archive(tmp_path):
    (tmp_path / "data.zip").touch()
    for path, status in (("~", 0), ("~/data.zip", 0), ("~/data.zip/RAVEN", 0), ("~/data/RAVEN", 1)):
        assert subprocess.call([sys.executable, "-c", HAS_FOLDER, path]) == status


def test_a_machine_that_has_launched_nothing_asks_no_cloud(platform, launch, monkeypatch):
    launch("cluster.yaml", trace=False)
    monkeypatch.setitem(sys.modules, "boto3", None)
    status, output = platform("sweep", ACT3, "--dry-run")
    assert (status, output.startswith("Runs on  this machine, ")) == (0, True)


@pytest.mark.slow
def test_a_launched_aws_cluster_is_used_while_ec2_has_its_head(platform, launch, aws, tmp_path):
    launch("cluster.yaml", "s3://bucket/workspace")
    head = start_head(aws)
    _, output = platform("sweep", ACT3, "--dry-run")
    assert "cluster raven, 4 at a time, 1 CPU and 1 GPU each, in reused Tune actors" in output
    assert "Profile  gpu" in output
    assert "assumes 10,000 problems" not in output
    _, output = platform("sweep", ACT3, "--dry-run", "--data", "s3://bucket/data")
    assert "assumes 10,000 problems" in output
    assert "this machine" in platform("sweep", ACT3, "--dry-run", "--local")[1]

    (tmp_path / "ray-config-cluster.yaml").unlink()  # our own record now stands in
    (cluster,) = find_clusters(None, local=False)
    assert cluster.head.host == head["PublicIpAddress"]
    assert cluster.head.auth.ssh_private_key == "made-by-ray.pem"

    aws("ec2").terminate_instances(InstanceIds=[head["InstanceId"]])
    assert "this machine (cluster raven is down)" in platform("sweep", ACT3, "--dry-run")[1]
    on_the_head = "--cluster", "cluster.yaml", "--data", "/only/there", "--dry-run"
    assert "Cost     roughly 55 GPU-hours" in platform("sweep", ACT3, *on_the_head)[1]
    status, output = platform("sweep", ACT3, "--cluster", "cluster.yaml")
    assert (status, "`ray up cluster.yaml`" in output) == (2, True)


@pytest.mark.slow
def test_a_study_on_aws_says_its_cost_asks_if_that_is_high_and_warns_of_the_head(
    platform, launch, aws, monkeypatch, tmp_path
):
    def run(*_):
        raise WorkError("it was started")

    start_head(aws)
    monkeypatch.setattr(ClusterTarget, "run", run)
    monkeypatch.setattr(ClusterTarget, "is_running", lambda *_: False)

    def sweep(*flags, typed=None, **provider):
        launch("cluster.yaml", "s3://bucket/workspace", **provider)
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        sys.stdin.isatty = lambda: typed is not None
        output = platform("sweep", ACT3, "--set", "data.layouts=Center", *flags)[1]
        return output, "it was started" in output

    # 55 runs take 13.75 hours on four workers: 55 * 1.01 + 13.75 * 0.50 = 62.43.
    output, is_started = sweep(typed="")
    assert "Time     about 13 h 45 min, 4 at a time" in output
    assert "Cost     roughly 55 GPU-hours and $62 on g5.xlarge\n" in output
    assert "the head bills $0.50 an hour until `ray down cluster.yaml`" in output
    assert is_started

    output, is_started = sweep(typed="n\n", gpu_speed=0.1)
    assert ("110 GPU-hours and $120" in output, "over $100" in output) == (True, True)
    assert not is_started
    assert sweep(typed="y\n", ask_above=50)[1]
    assert sweep("--yes", typed="", ask_above=50)[1]
    assert sweep(ask_above=50)[1]
    assert "GPU-hours on its workers; for a price, give" in sweep(prices={})[0]

    output, is_started = sweep("--data", "s3://bucket/data", typed="n\n")
    assert ("$62" in output, "may be over $100" in output, is_started) == (True, True, False)


def test_a_search_in_waves_takes_longer_than_its_cluster_could(platform, launch, aws, tmp_path):
    launch("cluster.yaml", "s3://bucket/workspace", trace=False)
    file = tmp_path / "cluster.yaml"
    file.write_text(file.read_text().replace("max_workers: 4", "max_workers: 32"))
    flags = "--set", "data.layouts=Center", "--set", "search.random_trials=4", "--dry-run"
    output = platform("sweep", ACT3, "--cluster", "cluster.yaml", *flags)[1]
    # 40 trials take ten hours in waves of four, and 15 confirming runs one more.
    assert "Time     about 11 h 0 min" in output
    assert "55 GPU-hours and $61" in output


def test_the_last_run_of_an_ablation_takes_as_long_on_many_workers(tmp_path, workspace):
    study = written(tmp_path, "solver: johnny-act1\narms: {a: {}}", {"ablate.seeds": 1})
    one, many = (
        estimate(study, workspace, replace(INLINE, gpus=1, parallel=n), Tariff()).seconds
        for n in (1, 32)
    )
    assert many == one > 0


@pytest.mark.parametrize(
    ("cpus", "parallel", "held_back_by"), [(32, 2, "to stay within 4.0 GiB"), (2, 4, "")]
)
def test_slurm_trials_keep_within_each_nodes_memory(monkeypatch, cpus, parallel, held_back_by):
    nodes = [Nodes(name, cpus=cpus, gpus=0) for name in "ab"]
    monkeypatch.setattr(ClusterTarget, "_jobs", SimpleNamespace(live_nodes=lambda: nodes))
    monkeypatch.setenv("SLURM_MEM_PER_NODE", "4096")
    with ClusterTarget(Cluster(address="http://127.0.0.1:9", slurm_job="7"), None, None, None) as x:
        placement = x.place(tiny_study())
    assert (placement.parallel, placement.held_back_by) == (parallel, held_back_by)


@pytest.mark.slow
def test_results_on_s3_outlive_their_cluster(platform, launch, s3, dataset):
    launch("cluster.yaml", s3)
    run = finish(tiny_job(dataset, Workspace.create(s3)))
    assert run.run_id in platform("status")[1]
    assert run.run_id in platform("status", "--cluster", "cluster.yaml")[1]
    assert "holds no results" in platform("status", "--local")[1]


def test_a_cloud_that_cannot_be_asked_is_an_error(platform, launch, aws, monkeypatch, free_port):
    launch("cluster.yaml")
    monkeypatch.setenv("AWS_ENDPOINT_URL", f"http://127.0.0.1:{free_port}")
    status, output = platform("sweep", ACT3)
    assert (status, "cannot ask EC2" in output) == (1, True)


@pytest.mark.parametrize("state", ["running", None])
@pytest.mark.parametrize("command", [("sweep", ACT3), ("status",), ("stop",)])
def test_a_head_out_of_reach_is_an_error_and_never_a_local_run(
    platform, launch, tmp_path, state, command
):
    launch("cluster-lab.yaml")
    if state:
        lab_state(tmp_path, state)
    status, output = platform(*command)
    assert (status, "No route to host" in output, "--local" in output) == (1, True, True)


def test_a_lab_that_was_taken_down_gives_way_to_this_machine(platform, launch, tmp_path):
    launch("cluster-lab.yaml")
    lab_state(tmp_path, "terminated")
    assert "this machine (cluster raven-lab is down)" in platform("sweep", ACT3, "--dry-run")[1]


def test_of_two_clusters_that_are_up_one_must_be_chosen(platform, launch, aws):
    launch("cluster.yaml")
    launch("cluster-lab.yaml")
    start_head(aws)
    assert "choose with --cluster cluster-lab.yaml or" in platform("sweep", ACT3)[1]


@pytest.mark.parametrize("scheme", ["", "http://"])
def test_a_dead_ray_address_is_an_error(platform, monkeypatch, free_port, scheme):
    monkeypatch.setenv("RAY_ADDRESS", f"{scheme}127.0.0.1:{free_port}")
    status, output = platform("sweep", ACT3)
    assert (status, "Ray does not answer" in output) == (1, True)


def test_on_the_head_its_own_cluster_is_used(platform, launch, tmp_path):
    launch("cluster-lab.yaml", trace=False)
    (tmp_path / "cluster-lab.yaml").rename(tmp_path / "ray_bootstrap_config.yaml")
    assert "cluster raven-lab, 2 at a time" in platform("sweep", ACT3, "--dry-run")[1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--set", "resources.cpus=9"], "needs 9 CPU and 1 GPU, but provider.worker_resources"),
        (["--set", "resources.workers=4"], "needs 4 workers of 1 CPU and 1 GPU"),
        (["--set", "resources.workers=3"], "must divide train.batch_size"),
        (["--set", "resources.workers=2", "--set", "resources.gpus=0.5"], "cannot share a GPU"),
        (["--set", "resources.workers=2", "--executor", "actor"], "needs Ray Train"),
        (["--workspace", "here"], "absolute path of a shared folder"),
        (["--local", "--cluster", "cluster-lab.yaml"], "contradict"),
        (["--cluster", REPOSITORY / "cluster.yaml"], "still has FILL-IN marks"),
        (["--cluster", "absent.yaml"], "cannot read the cluster file"),
        (["--cluster", ACT3], "cluster_name: Field required"),
    ],
)
def test_bad_input_is_refused_before_the_head_is_called(platform, launch, words, message):
    launch("cluster-lab.yaml")
    status, output = platform("sweep", ACT3, *words)
    assert (status, message in output) == (2, True), output


@pytest.mark.slow
def test_storage_out_of_reach_is_refused(platform, aws, free_port):
    uri = f"s3://bucket/x?endpoint_override=127.0.0.1:{free_port}&scheme=http&region=us-east-1"
    status, output = platform("sweep", ACT3, "--workspace", uri, *tiny_flags())
    assert (status, "cannot use s3://bucket/x" in output) == (2, True)


@pytest.mark.slow
def test_a_cluster_launched_from_another_file_is_used_too(platform, launch, tmp_path):
    launch("cluster-lab.yaml")
    (tmp_path / "cluster-lab.yaml").unlink()
    (tmp_path / "cluster-size.yaml").write_text("solver: johnny-act1")
    assert "cluster raven-lab, 2 at a time" in platform("sweep", ACT3, "--dry-run")[1]
    lab_state(tmp_path, "terminated")
    assert "Runs on  this machine, " in platform("sweep", ACT3, "--dry-run")[1]
