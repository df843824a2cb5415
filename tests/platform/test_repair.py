"""Whatever is lost or damaged is rebuilt, stored results never change, and all advice works."""

import glob
import re
import shlex
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from common import (
    CPU,
    Sweep,
    final_weights,
    finish,
    replace_losses,
    same_weights,
    table,
    tiny_flags,
    tiny_job,
    tiny_setup,
    work_through,
    write_dataset,
    zero,
)
from raven_platform.runs.scoring import ScoringJob
from raven_platform.workspace.workspace import Workspace

TRAIN = ["train", "johnny-act3", "--test", *tiny_flags()]
TABLES = "metrics", "evaluations", "predictions"


@pytest.fixture
def run_id(platform, workspace):
    assert platform(*TRAIN)[0] == 0
    return table(workspace, "runs").run_id[0]


def numbers(workspace):
    scores = table(workspace, "runs")[["run_id", "status", "val_accuracy", "best_step"]]
    tables = (table(workspace, name).drop(columns="time", errors="ignore") for name in TABLES)
    return [each.to_csv(index=False) for each in (scores, *tables)]


def final(workspace, run_id):
    return Path(workspace.checkpoints.path, run_id, "final.pt")


def move_away(output):
    """Do as the message says."""
    pattern = re.search(r"move (\S+) away", output)[1]
    assert glob.glob(pattern)  # noqa: PTH207
    for path in glob.glob(pattern):  # noqa: PTH207
        Path(path).unlink()


def train_otherwise(monkeypatch):
    """As another machine's arithmetic would, if more so."""
    replace_losses(monkeypatch, lambda losses: {"total": -losses()["total"]})


@pytest.mark.parametrize("harm", [Path.unlink, lambda path: zero(path, 8192, 4096)])
@pytest.mark.parametrize("command", ["train", "evaluate", "solve"])
@pytest.mark.slow
def test_lost_weights_are_trained_again(command, harm, run_id, platform, workspace, tmp_path):
    weights, before = final_weights(workspace, run_id), table(workspace, "runs")
    harm(final(workspace, run_id))
    problem = write_dataset(tmp_path / "data", 1) / "RAVEN_0_train.npz"
    words = {"train": TRAIN[1:], "evaluate": [run_id], "solve": [run_id, problem]}[command]
    status, output = platform(command, *words)
    assert status == 0
    assert "trained again" in output
    assert same_weights(weights, final_weights(workspace, run_id))
    assert table(workspace, "runs").equals(before)


@pytest.mark.parametrize("lost", [[], ["runs"], ["runs", "metrics", "evaluations"]])
@pytest.mark.slow
def test_other_weights_never_take_the_place_of_lost_ones(
    lost, run_id, platform, workspace, monkeypatch
):
    final(workspace, run_id).unlink()
    shutil.rmtree(Path(workspace.checkpoints.path, "first-stages"))
    for name in lost:
        Path(workspace.results.folder.path, name, f"{run_id}.parquet").unlink()
    before = numbers(workspace)
    train_otherwise(monkeypatch)
    status, output = platform(*TRAIN)
    assert status == 1
    assert "does not give its stored scores" in output
    assert not final(workspace, run_id).exists()
    assert numbers(workspace) == before
    assert not (workspace.checkpoints / "first-stages").names()

    assert platform(*shlex.split(re.search(r"`platform (.*)`", output)[1]), "--yes")[0] == 0
    assert platform(*TRAIN)[0] == 0
    assert list(table(workspace, "runs").status) == ["complete"]
    assert len(table(workspace, "evaluations").query("split != 'uncounted'")) == 2


@pytest.mark.slow
def test_lost_weights_are_trained_on_as_many_threads_as_before(platform, workspace, monkeypatch):
    assert platform(*TRAIN, "--set", "resources.cpus=2")[0] == 0
    run_id, threads = table(workspace, "runs").run_id[0], set()
    final(workspace, run_id).unlink()
    replace_losses(monkeypatch, lambda losses: threads.add(torch.get_num_threads()) or losses())
    assert platform("evaluate", run_id)[0] == 0
    assert threads == {2}


def test_a_removed_run_is_kept_aside_and_trained_from_its_first_step(
    run_id, platform, workspace, monkeypatch
):
    def files(folder):
        paths = (*folder.glob("results/*/*"), *folder.glob("checkpoints/*/*"))
        return {path.relative_to(folder): path.read_bytes() for path in paths}

    before, first_losses = files(workspace.local), table(workspace, "metrics").query("step == 2")
    assert platform("remove", run_id[:6], "--yes")[0] == 0
    (aside,) = workspace.local.glob("removed/*")
    assert (files(workspace.local) | files(aside)).items() >= before.items()
    assert list(table(workspace, "evaluations").split) == ["uncounted"]
    assert table(workspace, "runs").empty
    train_otherwise(monkeypatch)
    assert platform(*TRAIN)[0] == 0
    assert list(table(workspace, "metrics").query("step == 2").value) != list(first_losses.value)


def test_lost_weights_whose_data_has_moved(platform, workspace, tmp_path):
    write_dataset(tmp_path / "data", 20)
    assert platform(*TRAIN, "--data", "data")[0] == 0
    run_id = table(workspace, "runs").run_id[0]
    final(workspace, run_id).unlink()
    (tmp_path / "data").rename(tmp_path / "moved")
    status, output = platform("evaluate", run_id)
    assert status == 2
    assert platform(*re.search(r"`platform (.*)`", output)[1].split(), "moved")[0] == 0
    assert final(workspace, run_id).exists()


@pytest.mark.parametrize("name", ["runs", *TABLES])
@pytest.mark.slow
def test_a_damaged_table_is_rebuilt_once_it_is_moved_away(name, run_id, platform, workspace):
    before = numbers(workspace)
    paths = list(Path(workspace.results.folder.path, name).glob(f"{run_id}*"))
    for path in paths:
        zero(path, -200, 200)
    for _ in paths:
        status, output = platform(*TRAIN)
        if status == 0:  # which reads no predictions
            status, output = platform("evaluate", run_id)
        assert status == 2
        Path(re.search(r"Error: (\S+) is damaged.*Move it away", output)[1]).unlink()
    assert platform(*TRAIN)[0] == 0
    assert numbers(workspace) == before


@pytest.mark.slow
def test_a_sweep_rebuilds_what_was_moved_away(dataset, workspace):
    def sweep():
        study = tiny_setup(settings={"search.trials": 2, "search.min_survivors": 1})
        context = Sweep(study, dataset, workspace)
        search = context.search()
        trained = work_through(search)
        for trial in context.log.trials("search"):
            ScoringJob(search.job(trial), dataset).run(CPU)
        return [trial.run_id for trial in trained]

    _, second = sweep()
    before = numbers(workspace)
    for name in TABLES:
        shutil.rmtree(Path(workspace.results.folder.path, name))
    final(workspace, second).unlink()
    workspace.migrate()
    assert sweep() == [second]
    assert numbers(workspace) == before


@pytest.mark.parametrize("name", ["{run_id}/latest.pt", "first-stages/{stage}.pt"])
@pytest.mark.slow
def test_a_damaged_checkpoint_is_not_trained_on_from(name, dataset, workspace):
    job = tiny_job(dataset, workspace)
    next(run for run in job.run(CPU) if run.steps == 8)
    name = name.format(run_id=job.spec.run_id, stage=job.spec.first_stage_id)
    zero(Path(workspace.checkpoints.path, name), 20_000, 4096)
    other = tiny_job(dataset, workspace, {"model.temperature": 2})
    for each in (job, other):
        clean = replace(each, workspace=Workspace(workspace.folder / "clean"))
        weights = [final_weights(x.workspace, finish(x).run_id) for x in (each, clean)]
        assert same_weights(*weights)


def answer_perfectly(monkeypatch):
    monkeypatch.setattr(
        "raven_solvers.training.scoring.measured",
        lambda _, batch: (torch.eye(8)[batch.targets], {}),
    )


def test_scoring_again_changes_no_stored_result(run_id, platform, workspace, monkeypatch):
    before = table(workspace, "predictions")
    answer_perfectly(monkeypatch)
    status, output = platform("evaluate", run_id)
    assert status == 0
    assert table(workspace, "predictions").equals(before)
    scorings = table(workspace, "evaluations").query("split == 'test'")
    assert list(scorings.correct) == [before.correct.sum()] * 2

    move_away(output)
    assert "100.0" in platform("evaluate", run_id)[1]


def test_lost_predictions_are_not_replaced_by_others(run_id, platform, workspace, monkeypatch):
    next(Path(workspace.results.folder.path).glob(f"predictions/{run_id}*")).unlink()
    answer_perfectly(monkeypatch)
    status, output = platform(*TRAIN)
    assert status == 1
    assert table(workspace, "predictions").empty

    move_away(output)
    assert platform(*TRAIN)[0] == 0
    assert table(workspace, "predictions").correct.all()
