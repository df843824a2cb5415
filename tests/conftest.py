import logging
import os
import shutil
import signal
import socket
import sys
import tarfile
import urllib.request
import uuid
from functools import cache
from pathlib import Path

import pytest
import torch
from sqlalchemy import create_engine

from common import REPOSITORY, TINY
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.cli.app import main
from raven_platform.environment import configure_environment
from raven_platform.runs.job import Job
from raven_platform.tracking.process import MirrorProcess
from raven_platform.watchdog.watchdog import Watchdog
from raven_platform.workspace.workspace import Workspace
from raven_reports.figures.chart import Chart

configure_environment()
torch.set_num_threads(1)
# With the last, each of the hundreds of processes that tests start would compile our source.
for name in (
    "MLFLOW_TRACKING_URI",
    "RAY_ADDRESS",
    "RAY_API_SERVER_ADDRESS",
    "PYTHONDONTWRITEBYTECODE",
):
    os.environ.pop(name, None)
os.environ["CUDA_VISIBLE_DEVICES"] = ""
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["AWS_ENDPOINT_URL"] = "http://127.0.0.1:9"  # for a test that forgets the `aws` fixture


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["RAVEN_PLATFORM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session", autouse=True)
def quick_mlflow_databases(tmp_path_factory):
    """MLflow takes seconds to set up a database, so it sets up one, and tests get copies of it."""
    from raven_platform.tracking import mirror  # MLflow is imported after the environment is set

    set_up = mirror._initialize_tables

    @cache
    def first():
        path = tmp_path_factory.mktemp("mlflow") / "empty.db"
        set_up(create_engine(f"sqlite:///{path}"))
        return path

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            mirror, "_initialize_tables", lambda engine: shutil.copy(first(), engine.url.database)
        )
        yield


@pytest.fixture(scope="session")
def dataset(private_cache):
    return prepare(
        generated_sources(Recipe(), ("center_single",), TINY["data.count"]), TINY["data.size"]
    )


@pytest.fixture
def workspace(tmp_path):
    return Workspace.create(str(tmp_path / "workspace"))


@pytest.fixture(scope="session")
def genuine(tmp_path_factory):
    """Unpacks an archive of files that the datasets' own generators wrote."""
    archives = Path(os.environ.get("RAVEN_GENUINE_ARCHIVES", REPOSITORY.parent / "shared/data"))

    @cache
    def unpack(name):
        if not (archives / f"{name}.tar.xz").exists():
            pytest.skip(f"{name}.tar.xz is not ours to ship; set RAVEN_GENUINE_ARCHIVES")
        folder = tmp_path_factory.mktemp(name)
        with tarfile.open(archives / f"{name}.tar.xz") as archive:
            archive.extractall(folder, filter="data")
        return folder

    return unpack


@pytest.fixture
def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@pytest.fixture
def aws(monkeypatch):
    """Makes clients of moto's server on loopback, to which all requests for AWS then go."""
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_ENDPOINT_URL", endpoint)
    yield lambda service: boto3.client(service, "us-east-1")
    urllib.request.urlopen(f"{endpoint}/moto-api/reset", b"").close()
    server.stop()


@pytest.fixture
def s3(aws):
    """The URI of a folder in a bucket. Each has its own, since the cache keeps a mirror by URI."""
    aws("s3").create_bucket(Bucket="bucket")
    endpoint = os.environ["AWS_ENDPOINT_URL"].removeprefix("http://")
    folder = uuid.uuid4().hex
    return f"s3://bucket/{folder}?endpoint_override={endpoint}&scheme=http&region=us-east-1"


@pytest.fixture
def platform(request, monkeypatch, capsys, tmp_path):
    """Runs a command in this process, and returns its exit status and output."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ray.init", lambda **_: pytest.fail("Ray was started"))
    if "mirrored" not in request.fixturenames:
        request.getfixturevalue("unmirrored")

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["platform", *map(str, words)])
        handler = signal.getsignal(signal.SIGTERM)
        with pytest.raises(SystemExit) as ending:
            main()
        signal.signal(signal.SIGTERM, handler)
        captured = capsys.readouterr()
        return ending.value.code, captured.out + captured.err

    return run


@pytest.fixture
def undrawn(monkeypatch):
    """Spares tests that look at no figure the time to draw them."""
    monkeypatch.setattr(Chart, "render", lambda _: {"png": bytes(24), "pdf": b""})


@pytest.fixture
def unmirrored(monkeypatch):
    """Spares tests that do not look at MLflow the seconds that its process takes to start."""
    monkeypatch.setattr(MirrorProcess, "__enter__", lambda self: self)
    monkeypatch.setattr(MirrorProcess, "update", lambda *_: None)
    monkeypatch.setattr(MirrorProcess, "__exit__", lambda *_: None)


@pytest.fixture
def unguarded(monkeypatch, undrawn, unmirrored):
    """Spares tests of a driver's decisions the checks and watchers, which outlast a tiny run."""
    monkeypatch.setattr("raven_platform.study.resolve.check_plugin", lambda _: None)
    monkeypatch.setattr(Job, "_check_code", lambda _: None)
    monkeypatch.setattr(Watchdog, "__enter__", lambda self: self)
    monkeypatch.setattr(Watchdog, "expect_new_pace", lambda _: None)


@pytest.fixture
def mirrored():
    """Lets the `platform` fixture feed MLflow, as the command does."""


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that start Ray are all slow. They go first, so that quick ones fill the end."""

    def starts_ray(item):
        names = "test_ddp.py", "test_multi_node.py", "test_orphans.py"
        return item.path.parent.name == "end_to_end" or item.path.name in names

    items.sort(key=starts_ray, reverse=True)
    for item in filter(starts_ray, items):
        item.add_marker("slow")


@pytest.fixture(scope="session", autouse=True)
def unsynced_writes():
    """What tests write in this process need not survive a power cut, and syncing it is slow."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("os.fsync", lambda _: None)
        yield
