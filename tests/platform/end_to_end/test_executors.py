"""The same sweep on both executors. It runs behind a recording proxy. Where the machine allows, it
runs in a network namespace that has only loopback, and its system calls are watched."""

import os
import re
import sys
from ipaddress import ip_address
from itertools import dropwhile
from pathlib import Path

import pytest

from common import REPOSITORY, final_weights, same_weights, table, tiny_flags
from processes import ON_LOOPBACK, PLATFORM, UNMIRRORED, can_isolate, platform
from raven_platform.workspace.workspace import Workspace

CAN_WATCH = can_isolate("strace")
watched = pytest.mark.skipif(not CAN_WATCH, reason="needs strace, ip and Linux namespaces")
each_executor = pytest.mark.parametrize("executor", ["actor", "train"])

# At one trial at a time the order is fixed, and ASHA stops the second, so the confirming run can
# start only if the stopped trial's worker was freed.
STUDY = "solver: johnny-act3\nspace: {train.lr: {choices: [1e-9, 5e-3]}}\nseed: 1"
SETTINGS = {
    "train.steps": 200,
    "resources.parallel": 1,
    "confirm.seeds": 1,
    "search.first_rung": 0.4,
}


def sweep_in(folder, executor):
    (folder / "rates.yaml").write_text(STUDY)
    (folder / "home").mkdir()
    for name in ("profile", "random"):  # as on a shared machine: stray files, and a long TMPDIR
        (folder / f"{name}.py").write_text(f"open({str(folder / 'stray')!r}, 'a').write({name!r})")
    (temporary := folder / ("scratch-" * 12)).mkdir()
    environment = {**os.environ, "HOME": str(folder / "home"), "TMPDIR": str(temporary)}
    for name in (
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER",
        "RAY_USAGE_STATS_ENABLED",
        "MLFLOW_DISABLE_TELEMETRY",
        "CI",
        "PYTEST_CURRENT_TEST",
    ):
        environment.pop(name, None)  # the command must see to these itself
    # MLflow and the files that are opened do not depend on the executor, and are slow to watch.
    watched_command, more = (PLATFORM, ",openat") if executor == "actor" else (UNMIRRORED, "")
    command = [sys.executable, REPOSITORY / "tests/support/proxy.py", "proxied", *watched_command]
    if CAN_WATCH:
        calls = f"trace=bind,listen,connect,sendto{more}"
        strace = ["strace", "--follow-forks", "--seccomp-bpf", "-yy", "-o", "calls", "-e", calls]
        command = [*ON_LOOPBACK, *strace, *command]
    platform(
        "sweep",
        "rates.yaml",
        "--executor",
        executor,
        *tiny_flags(SETTINGS),
        cwd=folder,
        command=command,
        env=environment,
    )
    return folder


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    return {name: sweep_in(tmp_path_factory.mktemp(name), name) for name in ("actor", "train")}


def calls(folder):
    return (folder / "calls").read_text(errors="replace").splitlines()


def is_loopback(text):
    return ip_address(text.removeprefix("::ffff:")).is_loopback


def without(*packages):
    """Return a command that runs the platform where importing those packages fails."""
    block = f"import sys; sys.modules.update(dict.fromkeys({packages}))"
    return [sys.executable, "-c", f"{block}; from raven_platform.cli.app import main; main()"]


def test_all_executors_give_the_same_weights(folders, tmp_path):
    (tmp_path / "rates.yaml").write_text(STUDY)
    sweep = "sweep", "rates.yaml", "--executor", "inline", *tiny_flags(SETTINGS)
    platform(*sweep, cwd=tmp_path, command=without("ray", "mlflow"))
    actor, *others = (
        Workspace.existing(str(x / "workspace")) for x in (*folders.values(), tmp_path)
    )
    trials = table(actor, "trials")
    assert sorted(trials.state) == ["complete", "complete", "pruned"]
    for other in others:
        assert trials.equals(table(other, "trials"))
        assert table(actor, "predictions").equals(table(other, "predictions"))
        for run_id in trials.query("state == 'complete'").run_id:
            assert same_weights(final_weights(actor, run_id), final_weights(other, run_id))


def test_an_inline_ablation_needs_neither_ray_nor_optuna_nor_mlflow(tmp_path):
    study = "solver: johnny-act3\narms: {a: {}, b: {model.temperature: 0.5}, c: {train.lr: 1e30}}"
    (tmp_path / "arms.yaml").write_text(study)
    ablate = "ablate", "arms.yaml", "--seeds", 2, "--executor", "inline", *tiny_flags()
    platform(*ablate, cwd=tmp_path, command=without("ray", "optuna", "mlflow"))
    workspace = Workspace.existing(str(tmp_path / "workspace"))
    runs = table(workspace, "runs")
    assert sorted(runs.status) == ["complete"] * 4 + ["diverged"] * 2
    assert (runs.shared_seconds > 0).sum() == 2
    assert list(table(workspace, "evaluations").split).count("test") == 4
    assert list(tmp_path.glob("workspace/reports/*/report.md"))


@watched
@each_executor
def test_rays_session_and_our_scratch_folder_are_gone(folders, executor):
    found = (re.search(r'"(/[^"]*?/session_\d[^/"]*)', line) for line in calls(folders[executor]))
    (session,) = {Path(match[1]) for match in found if match}
    assert not session.exists()
    assert not list(folders[executor].glob("scratch-*/raven-platform-*"))


@each_executor
def test_no_file_in_the_working_folder_is_run(folders, executor):
    assert not (folders[executor] / "stray").exists()


@each_executor
def test_nothing_is_sent_to_the_proxy(folders, executor):
    assert (folders[executor] / "proxied").read_text() == ""


@watched
@each_executor
def test_every_listener_is_on_loopback(folders, executor):
    pattern = re.compile(r"listen\(\d+<TCP(?:v6)?:\[\[?([0-9a-f.:]+?)\]?:\d+\]")
    addresses = {match[1] for line in calls(folders[executor]) if (match := pattern.search(line))}
    assert addresses
    assert all(map(is_loopback, addresses)), addresses


@watched
@each_executor
def test_nothing_is_asked_of_the_outside(folders, executor):
    lines = calls(folders[executor])
    pattern = re.compile(r'(?:connect|sendto)\(.*port=htons\((\d+)\).*?"([0-9a-f.:]+)"')
    targets = {(match[2], int(match[1])) for line in lines if (match := pattern.search(line))}
    assert targets
    assert [each for each in targets if not is_loopback(each[0]) or each[1] == 53] == []
    in_scratch = re.compile(r"/scratch-[^/]*/raven-platform-\w+/ray_bootstrap_config.yaml")
    assert executor == "train" or any(map(in_scratch.search, lines))
    assert not (folders[executor] / "home/.ray").exists()


@watched
def test_the_test_split_is_opened_only_after_all_training(folders):
    """Before Ray starts, the driver reads it for its checksum and its contexts."""
    opened = [
        match[1]
        for line in dropwhile(lambda line: "sockets/raylet" not in line, calls(folders["actor"]))
        if (match := re.search(r'openat\(.*/(train|test)\.npy", O_RDONLY', line))
    ]
    assert opened.count("train") >= 3
    assert "train" not in opened[opened.index("test") :]
