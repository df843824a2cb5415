"""Installed outside the checkout. To stay offline, the dependencies are those already here."""

import json
import shutil
import subprocess
import sys
import sysconfig
import venv

import pytest

from common import REPOSITORY, table, tiny_flags
from processes import platform
from raven_platform.workspace.workspace import Workspace

SOURCES = ("platform", "reports", "search_spaces", "solvers")


def run(*words, cwd):
    return subprocess.run(
        list(map(str, words)), cwd=cwd, check=True, stdout=subprocess.PIPE, text=True
    ).stdout


def wheel(source):
    run(sys.executable, "-m", "build", "--no-isolation", cwd=source)  # by way of the sdist
    return next(source.glob("dist/*.whl"))


def git_url(source):
    identity = [
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@example.org",
        "-c",
        "commit.gpgsign=false",
    ]
    for words in (["init"], ["add", "."], [*identity, "commit", "-m", "test"]):
        run("git", *words, cwd=source)
    return f"git+{source.as_uri()}"


@pytest.mark.parametrize(
    ("package", "words", "n_runs"),
    [
        (wheel, ["sweep", "act3", "--trials", 1, "--seeds", 1], 2),
        (git_url, ["train", "johnny-act3"], 1),
    ],
    ids=["wheel", "git"],
)
def test_an_installed_copy_trains(tmp_path, package, words, n_runs):
    source, environment = tmp_path / "source", tmp_path / "environment"
    for name in SOURCES:
        shutil.copytree(REPOSITORY / name, source / name)
    for name in ("pyproject.toml", "README.md", ".gitignore"):
        shutil.copy(REPOSITORY / name, source)
    venv.create(environment, symlinks=True)
    (packages,) = environment.glob("lib/python*/site-packages")
    # A path in a .pth file does not bring its own .pth files, so the checkout stays out of sight.
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"]
    run(environment / "bin/python", "-m", "pip", "install", *options, package(source), cwd=tmp_path)
    shutil.rmtree(source)
    assert (packages / "raven_studies/act3.yaml").exists()
    assert Workspace.existing(str(packages / "raven_studies/example")).results.studies()

    platform(*words, *tiny_flags(), cwd=tmp_path, command=[environment / "bin/platform"])
    runs = table(Workspace.existing(str(tmp_path / "workspace")), "runs")
    assert list(runs.status) == ["complete"] * n_runs
    assert not any("code" in json.loads(each) for each in runs.config)  # its digests came along
    assert runs.commit.notna().all() == (package is git_url)
