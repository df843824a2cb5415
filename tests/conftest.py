import os
import socket
import tarfile
from pathlib import Path

import pytest
import torch

from raven_data.cache import prepare
from raven_data.sources import generated_sources
from raven_platform.environment import configure_environment
from raven_platform.workspace import Workspace
from support import REPOSITORY, TINY

configure_environment()
torch.set_num_threads(1)
os.environ.pop("MLFLOW_TRACKING_URI", None)
os.environ["CUDA_VISIBLE_DEVICES"] = ""


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["RAVEN_PLATFORM_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def dataset(private_cache):
    return prepare(generated_sources((), TINY["data.count"], 0), TINY["data.size"])


@pytest.fixture
def workspace(tmp_path):
    return Workspace.create(str(tmp_path / "workspace"))


@pytest.fixture(scope="session")
def genuine(tmp_path_factory):
    """Unpacks an archive of files that the datasets' own generators wrote."""
    archives = Path(os.environ.get("RAVEN_GENUINE_ARCHIVES", REPOSITORY.parent / "shared/data"))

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
def s3(monkeypatch, free_port):
    """The URI of a folder in a bucket of moto's server, on loopback."""
    import boto3
    from moto.server import ThreadedMotoServer

    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.setenv(name, "test")
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    server = ThreadedMotoServer("127.0.0.1", free_port, verbose=False)
    server.start()
    endpoint = f"127.0.0.1:{free_port}"
    bucket = f"bucket-{free_port}"
    boto3.client("s3", "us-east-1", endpoint_url=f"http://{endpoint}").create_bucket(Bucket=bucket)
    yield f"s3://{bucket}/lab?endpoint_override={endpoint}&scheme=http&region=us-east-1"
    server.stop()
