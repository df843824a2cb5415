import subprocess
import sys

import pytest

from common import ACT3, REPOSITORY, table, tiny_flags, write_dataset
from raven_platform.workspace.workspace import Workspace


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["sweep", "act33"], "did you mean act3?"),
        (["sweep", ACT3, "--set", "model.temprature=1"], "did you mean model.temperature?"),
        (["sweep", ACT3, "--set", "train.steps"], "expected KEY=VALUE"),
        (["sweep", ACT3, "--set", "model.codebook_update=moving_average"], "has no effect"),
        (["sweep", ACT3, "--set", "resources.cpus=9999"], "but this machine offers"),
        (["sweep", ACT3, "--trials", "0"], "--trials: search.trials: must be greater"),
        (["sweep", ACT3, "--data", "no [such] folder"], "no [such] folder is not a folder"),
        (["sweep", ACT3, "--data", ""], "--data is empty"),
        (["sweep", ACT3, "--layout", "middle"], "unknown layout"),
        (["sweep", ACT3, "--device", "cuda"], "finds no GPU"),
        (["sweep", ACT3, "--workspace", ACT3, *tiny_flags()], "cannot use"),
        (["ablate", ACT3], "use `platform sweep`"),
        (["sweep", "tau"], "run it with `platform ablate`"),
        (["train", "johny-act1"], "did you mean johnny-act1?"),
        (["evaluate", "abc"], "holds no results"),
        (["status"], "holds no results"),
        (["report", "--example", "act33"], "did you mean act3?"),
        (["report", "--example", "--workspace", "mine"], "leave out --workspace"),
        (["list", "johnny"], "choose from johnny-act1, johnny-act2"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(platform, tmp_path, words, message):
    status, output = platform(*words)
    assert (status, message in output) == (2, True), output
    assert not list(tmp_path.iterdir())


def test_damaged_or_incomplete_data_is_refused_before_anything_starts(platform, tmp_path):
    folder = write_dataset(tmp_path / "data")
    (folder / "RAVEN_8_test.npz").write_text("junk")
    status, output = platform("sweep", ACT3, "--data", "data")
    assert (status, "RAVEN_8_test.npz" in output) == (2, True)
    for path in folder.glob("*_val.npz"):
        path.unlink()
    status, output = platform("sweep", ACT3, "--data", "data")
    assert (status, "has no val problems" in output) == (2, True)
    assert not (tmp_path / "workspace").exists()


@pytest.mark.parametrize("profile", ["laptop", "gpu", "paper"])
@pytest.mark.slow
def test_a_dry_run_says_what_would_run_and_writes_nothing(platform, tmp_path, profile):
    status, output = platform("sweep", ACT3, "--profile", profile, "--dry-run")
    assert status == 0
    assert [line.split()[:2] for line in output.splitlines()[:3]] == [
        ["Runs", "on"],
        ["Data", "generated"],
        ["Profile", profile],
    ]
    assert ("Runs     at most 12;" in output) == (profile == "laptop")
    assert ("Time     about " if profile == "laptop" else "GPU-hours and $") in output
    assert not list(tmp_path.iterdir())


def test_train_then_evaluate_on_other_data(platform, tmp_path):
    assert platform("train", "johnny-act2", *tiny_flags())[0] == 0
    workspace = Workspace.existing("workspace")
    assert list(table(workspace, "evaluations").split) == ["val"]
    runs = table(workspace, "runs")
    for _ in range(2):
        assert platform("train", "johnny-act2", "--test", *tiny_flags())[0] == 0
    assert table(workspace, "runs").equals(runs)
    assert sorted(table(workspace, "evaluations").split) == ["test", "val"]

    run_id = runs.run_id[0]
    assert run_id in platform("status")[1]
    assert platform("evaluate", run_id[:6], "--split", "val")[0] == 0
    assert (
        table(workspace, "predictions").query("split == 'val'").correct.mean()
        == runs.val_accuracy[0]
    )

    for layout in ("center_single", "distribute_four"):
        write_dataset(tmp_path / "data", layout=layout, seed=1)
    assert platform("evaluate", run_id, "--data", "data", "--split", "all")[0] == 0
    keys = ["split", "layout"]
    scored = (
        table(workspace, "evaluations")
        .query("dataset != @runs.dataset[0]")
        .set_index(keys)
        .sort_index()
    )
    predicted = (
        table(workspace, "predictions").query("dataset != @runs.dataset[0]").groupby(keys).correct
    )
    assert list(scored.n) == list(predicted.size()) == [2, 2, 6, 6, 2, 2]
    assert list(scored.correct) == list(predicted.sum())
    status, output = platform("evaluate", "zzz")
    assert (status, "no run starts with 'zzz'" in output) == (2, True)


def test_a_diverged_run_ends_with_status_1(platform):
    status, output = platform("train", "johnny-act1", *tiny_flags({"train.lr": 1e30}))
    assert (status, "diverged" in output) == (1, True)


@pytest.mark.slow
def test_train_keeps_its_workspace_on_s3(platform, mirrored, s3, tmp_path):
    assert platform("train", "johnny-act1", "--test", "--workspace", s3, *tiny_flags())[0] == 0
    workspace = Workspace.existing(s3)
    assert len(workspace.results.table("predictions")) == 40
    assert (workspace.local / "mlflow.db").exists()
    assert not list(tmp_path.iterdir())


def test_list_shows_solvers_studies_and_settings(platform):
    assert {"johnny-act1", "johnny-act2", "johnny-act3", "act3"} <= set(platform("list")[1].split())
    assert "τ, which divides" in platform("list", "johnny-act3")[1]
    assert "0.01 to 10, log scale" in platform("list", ACT3)[1]


@pytest.mark.parametrize("command", ["--help", "list", "status", "report"])
def test_commands_that_only_read_import_no_heavy_library(workspace, tmp_path, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "raven_platform", command]
    result = subprocess.run(arguments, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "ray", "mlflow", "optuna"}


def test_the_platform_folder_does_not_shadow_the_standard_library():
    assert not (REPOSITORY / "platform/__init__.py").exists()


def test_a_slip_in_a_study_is_told_without_the_slow_imports(tmp_path):
    (tmp_path / "slip.yaml").write_text("solver: johnny-act3\nmodel: {temprature: 1}")
    command = [sys.executable, "-X", "importtime", "-m", "raven_platform", "sweep", "slip.yaml"]
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (ended.returncode, "did you mean model.temperature" in ended.stderr) == (2, True)
    imported = {line.rpartition("|")[2].strip() for line in ended.stderr.splitlines()}
    assert imported & {"typer", "torch", "ray", "mlflow", "pandas"} == {"typer"}
