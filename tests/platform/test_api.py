"""The Python API, as docs/python.md describes it. A notebook is tested end to end."""

import os
import shlex
import subprocess
import sys

import numpy as np
import optuna
import pandas as pd
import pytest
import torch

import raven_platform as rp
from common import ACT3, REPOSITORY, TINY, TINY_MODELS, replace_losses, table, write_dataset

SMALL = TINY | TINY_MODELS["johnny"]
ARMS = {"solver": "johnny-act1", "ablate": {"seeds": 2}, "arms": {"a": {}, "b": {"train.lr": 0.02}}}

pytestmark = pytest.mark.usefixtures("unmirrored", "undrawn")


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def loaded(source, **overrides):
    return rp.load_study(source, profile="laptop", overrides=SMALL | overrides)


def counts(model, batches):
    with torch.no_grad():
        right = torch.cat([model(x.panels).argmax(1) == x.targets for x in batches])
    return len(right), int(right.sum())


def test_importing_the_package_imports_nothing_else():
    program = "import sys, raven_platform; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not {"numpy", "pyarrow", "pydantic", "torch"} & set(modules)
    assert all(getattr(rp, name).__doc__ for name in rp.__all__)


def test_a_dict_is_the_same_study_as_its_file(tmp_path):
    (tmp_path / "mine.yaml").write_text(
        "solver: johnny-act3\ntrain: {steps: 1e3, augment: no}\ndata.layouts: [Center, L-R]\n"
        "space: {model.codebook_size: {choices: [16, 32]}, "
        "train.lr: {low: 1e-4, high: 1, log: true}}"
    )
    declared = {
        "solver": "johnny-act3",
        "train": {"steps": np.array(1000), "augment": False},
        "data.layouts": ("Center", "L-R"),
        "space": {
            "model.codebook_size": {"choices": np.array([16, 32])},
            "train.lr": {"low": 1e-4, "high": 1, "log": True},
        },
    }
    from_file = rp.load_study(tmp_path / "mine.yaml", profile="laptop")
    assert rp.load_study(declared, name="mine", profile="laptop").cells == from_file.cells


def test_unnamed_ablations_are_one_study_only_if_they_differ_in_their_seeds_alone():
    others = ARMS | {"ablate": {"seeds": 3}}, ARMS | {"solver": "johnny-act2"}
    assert [loaded(each).name == loaded(ARMS).name for each in others] == [True, False]


LOOP = {"solver": "johnny-act1"}
LOOP["model"] = LOOP


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: rp.load_study("act33"), "did you mean act3"),
        (lambda: rp.load_study("act3", profile="labtop"), "did you mean laptop"),
        (lambda: rp.load_study("act3", overrides={"train.step": 5}), "did you mean train.steps"),
        (lambda: rp.load_study("act3", overrides={"data.folder": None}), "data.folder is empty"),
        (lambda: rp.load_study("act3", overrides={"train.steps": True}), "train.steps"),
        (lambda: rp.load_study("act3", datasets={"a": "b"}), "names no datasets"),
        (lambda: rp.load_study("act3", overrides=["train.steps=5"]), "must be a dict"),
        (lambda: rp.load_study("tau", datasets={"a": None}), "a is empty"),
        (lambda: rp.load_study(5), "a name, a path or a dict"),
        (lambda: rp.load_study(LOOP), "nested more than"),
        (lambda: rp.run_study("act3", executor="ray"), "actor, train or inline"),
        (lambda: rp.run_study("act3", device="gpu"), "cpu or cuda"),
        (lambda: rp.run_study(loaded("act3", **{"data.folder": "absent"})), "is not a folder"),
        (lambda: rp.load_results("absent"), "holds no results"),
        (lambda: rp.load_model("abc"), "holds no results"),
        (lambda: rp.load_problems(), "give the `size`"),
        (lambda: rp.load_problems("absent", size=16), "is not a folder"),
        (lambda: rp.load_problems(size=16, split="all"), "train, val or test"),
        (lambda: rp.evaluate("abc", split="valid"), "train, val, test or all"),
    ],
)
def test_bad_input_is_an_input_error_and_leaves_nothing(call, message, tmp_path):
    with pytest.raises(rp.InputError, match=message):
        call()
    assert not list(tmp_path.iterdir())


def test_a_sweep_tells_of_its_trials_and_its_winner_can_be_trained_again(
    capfd, caplog, monkeypatch
):
    monkeypatch.setattr(optuna.logging.get_logger("optuna"), "propagate", True)
    events, environment = [], dict(os.environ)
    study = loaded(ACT3, **{"search.trials": 2, "confirm.seeds": 1})
    monkeypatch.setattr(torch, "get_num_threads", lambda: 3)  # really using more would be slow
    monkeypatch.setattr(torch, "set_num_threads", (threads := []).append)
    done = rp.run_study(study, executor="inline", on_event=events.append)
    assert capfd.readouterr() == ("", "")
    assert not caplog.records
    assert (dict(os.environ), threads[0], threads[-1]) == (environment, 1, 3)
    changes = [each for each in events if isinstance(each, rp.TrialChanged)]
    ended = [(x.trial.phase, x.n_ended, x.n_trials) for x in changes if x.trial.state != "running"]
    assert ended == [("search", 1, 2), ("search", 2, 2), ("confirm", 1, 1)]
    confirmed = done.trials.query("phase == 'confirm'")[list(done.best_settings)]
    assert confirmed.to_dict("records") == [done.best_settings]
    again = rp.train("johnny-act3", overrides=SMALL | done.best_settings | {"seed": 1})
    assert [again.run_id] == done.best_run_ids
    assert rp.estimate(study, executor="inline").runs == 0


@pytest.mark.slow
def test_an_ablation_gives_the_numbers_of_its_table_also_from_a_packed_copy(platform, tmp_path):
    done = rp.run_study(loaded(ARMS), executor="inline")
    results = rp.load_results()
    scores = results.table("evaluations").query("split == 'test'").merge(done.trials, on="run_id")
    means = (scores.correct / scores.n).groupby(scores.arm).mean()
    comparison = done.comparison().set_index("arm")
    assert comparison["mean"].to_dict() == pytest.approx(means.to_dict())
    assert comparison.difference["b"] == pytest.approx(means["b"] - means["a"])
    with pytest.raises(rp.InputError, match="is an ablation"):
        done.best_settings  # noqa: B018

    assert platform("export", "packed")[0] == 0
    assert len([path for path in (tmp_path / "packed").rglob("*") if path.is_file()]) == 6
    packed = rp.load_results("packed")
    pd.testing.assert_frame_equal(packed.study(done.study_id).comparison(), done.comparison())
    pd.testing.assert_frame_equal(packed.table("runs"), table(results.workspace, "runs"))
    assert platform("report", "--workspace", "packed", "--out", "paper")[0] == 0
    (rebuilt,), (original,) = (
        tmp_path.glob(f"{x}/*/report.md") for x in ("paper", "workspace/reports")
    )
    assert rebuilt.read_text() == original.read_text()
    run_id = done.trials.run_id[0]
    for words in (
        ["remove", run_id],
        ["evaluate", run_id],
        ["train", "johnny-act1", "--set", "data.count=10"],
    ):
        status, output = platform(*words, "--workspace", "packed")
        assert (status, "can only be read" in output) == (2, True), output
    status, output = platform("export", "workspace", "--workspace", "packed")
    assert (status, "is a workspace" in output) == (2, True)


def test_the_command_of_an_ablation_from_python_repeats_it(platform, tmp_path):
    (tmp_path / "arms.yaml").write_text("solver: johnny-act1\narms: {a: {}, b: {train.lr: 0.02}}")
    study = loaded("arms.yaml", **{"ablate.seeds": 1, "data.layouts": ["Center"]})
    done = rp.run_study(study, workspace="my runs", executor="inline")
    assert platform(*shlex.split(done.record.ablation.command)[1:], "--executor", "inline")[0] == 0
    assert not (tmp_path / "workspace").exists()
    assert list(rp.load_results("my runs").table("trials").study_id) == [done.study_id] * 2


def test_failed_runs_are_raised_after_the_rest_are_reported(monkeypatch, tmp_path):
    replace_losses(monkeypatch, lambda _: 1 / 0)
    with pytest.raises(rp.WorkError, match=r"(?s)some runs failed.*ZeroDivisionError"):
        rp.run_study(loaded(ARMS), executor="inline")
    assert list(tmp_path.glob("workspace/reports/*/report.md"))


def test_a_model_and_its_problems_give_the_score_without_those_trained_on(tmp_path):
    run = rp.train("johnny-act1", overrides=SMALL, test=True)
    model, results = rp.load_model(run.run_id[:6]), rp.load_results()
    assert not model.training
    stored = results.table("evaluations").set_index("split")
    for split in ("val", "test"):
        found = counts(model, rp.load_problems(split=split, run_id=run.run_id, batch_size=7))
        assert found == (stored.n[split], stored.correct[split])

    write_dataset(tmp_path / "files", 20)  # whose training split the run has trained on
    scores = rp.evaluate(run.run_id, data="files", split="all").set_index("split")
    assert list(scores.left_out) == [12, 0, 0]
    assert not list(rp.load_problems("files", split="train", run_id=run.run_id))
    found = counts(model, rp.load_problems(tmp_path / "files", split="val", size=16))
    assert found == (4, scores.correct["val"])


def test_a_runs_own_folder_is_cut_as_it_was_for_the_stored_score(tmp_path):
    for layout in ("center_single", "distribute_four"):
        write_dataset(tmp_path / "files", layout=layout, seed=len(layout))
    data = {"data.folder": "files", "data.layouts": "Center", "data.max_held_out": 1}
    run = rp.train("johnny-act1", overrides=SMALL | data)
    batches = rp.load_problems(tmp_path / "files", split="val", run_id=run.run_id)
    assert counts(rp.load_model(run.run_id), batches) == (1, run.val_accuracy)


def test_a_plugins_model_is_of_its_own_class():
    run = rp.train(REPOSITORY / "tests/fixtures/format-1/small.py", overrides=TINY)
    model = rp.load_model(run.run_id)
    n, correct = counts(model, rp.load_problems(split="val", run_id=run.run_id))
    assert (type(model).__name__, correct / n) == ("Model", run.val_accuracy)
