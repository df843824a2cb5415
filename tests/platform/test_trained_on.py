"""No validation or test score counts a problem whose context was trained on."""

import re
import shutil
from dataclasses import replace

import numpy as np
import pytest

from ablations import run_inline, written
from common import CPU, finish, table, tiny_flags, tiny_job, write_dataset, zero
from raven_data.cache.contexts import TrainingContexts
from raven_data.cache.prepare import prepare
from raven_data.families.sources import folder_sources, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.datasets.trained_on import store_contexts, stored_contexts
from raven_solvers.training.loop import train, trained_model
from raven_solvers.training.scoring import score


def with_copies(root, **copies):
    """24 training, 8 validation and 8 test problems, the first few being training problems."""
    folder = write_dataset(root, 40)
    for split, count in copies.items():
        originals = sorted(folder.glob("*_train.npz"))
        for original, path in zip(originals, sorted(folder.glob(f"*_{split}.npz"))[:count]):  # noqa: B905
            arrays = dict(np.load(original))
            order = [*range(8), *np.roll(np.arange(8, 16), 1)]  # the options are no part of it
            moved = (arrays["target"] + 1) % 8
            np.savez(path, **arrays | {"image": arrays["image"][order], "target": moved})
    return root


def test_validation_and_test_leave_out_copies_of_training_problems(platform, workspace, tmp_path):
    folder = with_copies(tmp_path / "data", val=2, test=3)
    status, output = platform("train", "johnny-act3", "--data", folder, "--test", *tiny_flags())
    assert status == 0
    assert re.search(r"Problems +Left out.*\n.*\nval +Center +6 +2 .*\ntest +Center +5 +3 ", output)
    scores = table(workspace, "evaluations").set_index("split")
    assert scores[["n", "left_out"]].to_dict("index") == {
        "val": {"n": 6, "left_out": 2},
        "test": {"n": 5, "left_out": 3},
    }
    assert table(workspace, "runs").val_accuracy[0] == scores.correct["val"] / 6
    predictions = table(workspace, "predictions")
    assert sorted(predictions.problem[predictions.trained_on]) == [18, 19, 28]
    assert predictions.correct[~predictions.trained_on].sum() == scores.correct["test"]


def test_what_is_left_out_does_not_reach_the_loss_or_the_models_measures(workspace, tmp_path):
    folder = with_copies(tmp_path / "data", val=3)
    marked = prepare(folder_sources(folder, ()), 16)
    for path in sorted(folder.glob("*/*_val.npz"))[:3]:
        path.unlink()
    without = prepare(folder_sources(folder, ()), 16)
    spec = tiny_job(marked, workspace).spec
    *_, state = train(spec, marked, workspace.checkpoints, CPU)
    model = trained_model(spec, state, CPU)
    assert score(model, marked.split("val"), CPU).metrics == pytest.approx(
        score(model, without.split("val"), CPU).metrics
    )
    # A release that counted them chose other weights, so its run must not be taken for this one.
    assert spec.n_left_out == 3
    assert spec.run_id != replace(spec, n_left_out=0).run_id


@pytest.mark.parametrize("split", ["val", "test"])
@pytest.mark.parametrize("command", [["train", "johnny-act3", "--test"], ["sweep", "act3"]])
def test_a_study_that_holds_little_out_is_refused(command, split, platform, tmp_path):
    folder = with_copies(tmp_path / "data", **{split: 5})
    status, output = platform(*command, "--data", folder, *tiny_flags())
    assert status == 2
    assert f"5 of the 8 {split} problems have the context of a training problem" in output
    assert not (tmp_path / "workspace").exists()


def test_exported_problems_are_recognised(platform, dataset, workspace, tmp_path):
    run = finish(tiny_job(dataset, workspace))
    flags = "--count", 20, "--layout", "center_single"
    assert platform("data", "generate", "exported", *flags)[0] == 0
    status, output = platform("evaluate", run.run_id, "--data", "exported", "--split", "all")
    assert status == 0
    assert re.search(r"train +Center +0 +12 *\n(.*\n){2}all +8 +12 ", output)

    study = "solver: johnny-act1\narms: {a: {}, b: {train.lr: 0.1}}\n"
    study += "datasets: {files: {test: {folder: exported, split: all}}}"
    (tmp_path / "study.yaml").write_text(study)
    status, output = platform("ablate", "study.yaml", *tiny_flags())
    assert status == 2
    assert "12 of the 20 problems of files" in output


def test_a_run_remembers_its_contexts_when_its_data_is_gone(platform, workspace, tmp_path):
    write_dataset(tmp_path / "own", 20)
    assert platform("train", "johnny-act3", "--data", "own", *tiny_flags())[0] == 0
    shutil.rmtree(tmp_path / "own")
    write_dataset(tmp_path / "more", 30)
    run_id = table(workspace, "runs").run_id[0]
    output = platform("evaluate", run_id, "--data", "more", "--split", "train")[1]
    assert re.search(r"train +Center +6 +12 ", output)


def test_training_accuracy_is_shown_but_stays_out_of_the_total(platform, dataset, workspace):
    run = finish(tiny_job(dataset, workspace))
    output = platform("evaluate", run.run_id, "--split", "all")[1]
    assert re.search(r"train +Center +120 .*\n(.*\n){2}val and test +80 ", output)


def test_problems_that_are_drawn_on_demand_are_recognised(tmp_path):
    sources = generated_sources(Recipe(), ("center_single",), 10**6)
    contexts = TrainingContexts.of(prepare(sources[:1], 16))
    for seed, expected in ((0, 12), (1, 0)):
        files = prepare(folder_sources(write_dataset(tmp_path / str(seed), 20, seed=seed), ()), 16)
        assert contexts.marked(files, ["train"]).n_left_out("train") == expected


@pytest.mark.slow
def test_raven_fair_shares_29_of_70_problems_with_ravens_training(genuine, workspace, tmp_path):
    study = f"""
solver: johnny-act1
arms: {{a: {{}}, b: {{data.max_train: 2}}}}
datasets:
  fair: {{folder: {genuine("raven")}, test: {{folder: {genuine("raven-fair")}, split: all}}}}
"""
    run_inline(written(tmp_path, study, {"ablate.seeds": 1}), workspace)
    runs = table(workspace, "trials").set_index("arm").run_id
    predictions = table(workspace, "predictions").groupby("run_id").trained_on
    assert (predictions.size()[runs["a"]], predictions.sum()[runs["a"]]) == (70, 29)
    assert 0 < predictions.sum()[runs["b"]] < 29


def test_contexts_that_other_code_prepared_are_not_compared(dataset, workspace, monkeypatch):
    store_contexts(workspace, dataset)
    assert len(stored_contexts(workspace, dataset.name, dataset.size).stored) == 120
    monkeypatch.setattr("raven_platform.datasets.trained_on.edit_mark", lambda _: " edit 0123")
    assert stored_contexts(workspace, dataset.name, dataset.size) is None


def test_damaged_contexts_are_stored_again(dataset, workspace):
    store_contexts(workspace, dataset)
    (path,) = workspace.local.glob("checkpoints/contexts/*")
    whole = path.read_bytes()
    for start in range(0, len(whole), 97):
        zero(path, start, 16)
        assert stored_contexts(workspace, dataset.name, dataset.size) is None
        store_contexts(workspace, dataset)
        assert path.read_bytes() == whole
