"""What goes to a web proxy, and what does not. Real Ray is behind one in the end-to-end tests."""

import os
import subprocess
import sys
import urllib.request
from contextlib import suppress

import pytest
import requests
import yaml

from common import ACT3, REPOSITORY
from proxy import VARIABLES, recording_proxy, without_proxies
from raven_platform.environment import configure_environment

OUTSIDE = "http://bucket.s3.invalid/key"


@pytest.fixture
def proxied(monkeypatch):
    """Yields the requests that have reached the proxy."""
    for name in os.environ.keys() - without_proxies(os.environ).keys():
        monkeypatch.delenv(name)
    with recording_proxy() as (url, seen):
        for name in VARIABLES:
            monkeypatch.setenv(name, url)
        yield seen


@pytest.mark.parametrize("own", [None, "no_proxy", "NO_PROXY"])
def test_loopback_is_reached_directly_and_the_outside_through_the_proxy(proxied, monkeypatch, own):
    if own:
        monkeypatch.setenv(own, "lab.invalid")
    configure_environment()
    with recording_proxy() as (server, served):
        for url in (server, server.replace("127.0.0.1", "localhost"), OUTSIDE):
            requests.get(url, timeout=10)
            with suppress(urllib.error.HTTPError):
                urllib.request.build_opener().open(url, timeout=10)
    assert served == ["GET / HTTP/1.1"] * 4
    assert proxied == [f"GET {OUTSIDE} HTTP/1.1"] * 2
    assert bool(urllib.request.proxy_bypass("lab.invalid")) == bool(own)


def test_a_wildcard_still_turns_the_proxy_off(proxied, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    configure_environment()
    assert urllib.request.proxy_bypass("bucket.s3.invalid")


def test_mlflow_on_loopback_is_reached_directly(proxied, platform, workspace, monkeypatch):
    with recording_proxy() as (server, served):
        monkeypatch.setenv("MLFLOW_TRACKING_URI", server)
        platform("ui", "--workspace", workspace.folder)
    assert (proxied, served[0].startswith("GET /api/")) == ([], True)


def test_the_jobs_api_is_reached_directly_at_any_address(proxied, platform, monkeypatch):
    """Only by its address in RAY_ADDRESS can this name be known as a node's."""
    with recording_proxy() as (server, served):
        monkeypatch.setenv("RAY_ADDRESS", server.replace("127.0.0.1", "127.1"))
        monkeypatch.setenv("RAY_AUTH_TOKEN", "secret")
        platform("sweep", ACT3)
    assert (proxied, served[0].startswith("GET /api/")) == ([], True)


@pytest.mark.parametrize("node", ["head", "worker"])
def test_a_nodes_start_command_keeps_ray_from_the_proxy(proxied, tmp_path, node):
    """The command is run with a program in Ray's place that shows what Ray would inherit."""
    config = yaml.safe_load((REPOSITORY / "cluster.yaml").read_bytes())
    (tmp_path / "ray").write_text(
        f"#!{sys.executable}\nimport os, urllib.request as r\n"
        "hosts = 'localhost', '127.0.0.1', 'lab.invalid', 'bucket.s3.invalid'\n"
        "print(*map(r.proxy_bypass, hosts), repr(os.environ['grpc_proxy']))"
    )
    (tmp_path / "ray").chmod(0o755)
    path = f"{tmp_path}{os.pathsep}{os.environ['PATH']}"
    shown = subprocess.check_output(
        ["bash", "-c", config[f"{node}_start_ray_commands"][-1]],
        env=os.environ | {"PATH": path, "NO_PROXY": "lab.invalid"},
        text=True,
    )
    assert shown == "True True True False ''\n"
