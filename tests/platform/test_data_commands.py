import json
import shutil

import numpy as np
import pytest
from PIL import Image

from common import ACT3, load_setup, stored_runs, table, tiny_flags, write_dataset
from forms import as_parquet, packed, resized
from pgm import write_pgm
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_platform.datasets.prepare import RESIZED_APART
from raven_solvers.models.johnny.settings import JohnnySettings


def audit(platform, *words):
    status, output = platform("data", "audit", *words, "--json")
    assert status == 0, output
    return json.JSONDecoder().raw_decode(output)[0]  # the progress bar follows, on stderr


@pytest.mark.slow
def test_generating_again_adds_what_is_missing_and_overwrites_nothing(platform, tmp_path):
    words = ["data", "generate", "my data", "--style", "raven", "--seed", 3, "--count"]
    assert "14 problems; 0 were there" in platform(*words, 2)[1]
    assert "7 problems; 14 were there" in platform(*words, 3)[1]
    files = {path: path.read_bytes() for path in tmp_path.glob("my data/*/*")}
    assert len(files) == 2 * 3 * 7
    for other in (["--seed", 4], ["--style", "I-RAVEN"]):
        status, output = platform(*words, 3, *other)
        assert (status, "choose a new folder" in output) == (2, True)
    foreign = write_dataset(tmp_path / "theirs", count=4) / "RAVEN_3_train.npz"
    foreign = foreign.rename(tmp_path / "my data/center_single" / foreign.name)
    files[foreign] = foreign.read_bytes()
    assert platform(*words, 4)[0] == 2
    assert files == {path: path.read_bytes() for path in tmp_path.glob("my data/*/*")}


def test_the_audit_finds_planted_twins_and_leaks(platform, tmp_path):
    platform("data", "generate", "a", "--layout", "Center", "--count", 10)
    clean = audit(platform, "a")
    assert [clean[key] for key in ("problems", "ambiguous", "leaked")] == [10, 0, 0]
    assert clean["options_only_accuracy"] == 1 / 8

    folder = shutil.copytree(tmp_path / "a", tmp_path / "b") / "center_single"
    arrays = dict(np.load(folder / "RAVEN_0_train.npz"))
    arrays["image"][8 + (arrays["target"] + 1) % 8] = arrays["image"][8 + arrays["target"]]
    np.savez(folder / "RAVEN_18_test.npz", **arrays)
    spoilt = audit(platform, "b")
    assert [spoilt[key] for key in ("problems", "ambiguous", "leaked")] == [11, 1, 1]
    assert spoilt["leaked_problems"] == ["center_single train 0", "center_single test 18"]
    both = audit(platform, "b", "--against", "a")
    assert (both["leaked"], both["against"]["our_test_in_their_train"]) == (10, 1)
    assert "center_single test 18" in platform("data", "audit", "b", "--against", "a")[1]


def test_show_draws_generated_problems_a_folder_or_a_file(platform, tmp_path):
    write_pgm(tmp_path / "pgm")
    heights = []
    for words in ([], ["--data", "pgm", "--count", 2], ["--data", "pgm/PGM_neutral_val_1.npz"]):
        assert platform("data", "show", *words)[0] == 0
        with Image.open(tmp_path / "problems.png") as picture:
            heights.append(picture.height)
    assert heights == [7 * heights[2], 2 * heights[2], heights[2]]


def test_prepared_data_is_what_training_then_uses(platform, tmp_path):
    write_dataset(tmp_path / "data", seed=11)
    _, output = platform("data", "prepare", "data", "--set", "data.size=16")
    assert "Preparing" in output
    assert "Labels   answers, rules\n" in output
    status, output = platform("train", "johnny-act1", "--data", "data", *tiny_flags())
    assert (status, "Preparing" in output) == (0, False)


def test_listing_a_tar_shows_progress_the_first_time(platform, tmp_path):
    packed(write_pgm(tmp_path / "pgm", counts=(1, 1, 1)), tmp_path / "packed/a.tar.gz")
    outputs = [platform("data", "prepare", place)[1] for place in ("packed", "packed/a.tar.gz")]
    assert [each.count("Listing: done") for each in outputs] == [1, 0]


def test_absent_parquet_shards_are_counted(platform, tmp_path):
    as_parquet(write_pgm(tmp_path / "pgm", counts=(3, 3, 3)), tmp_path / "copy", "data", n_shards=3)
    (tmp_path / "copy/data/validation-00001-of-00003.parquet").unlink()
    status, output = platform("data", "prepare", "copy")
    assert (status, output.count("shards are read")) == (0, 1), output
    assert "Only 2 of the 3 validation shards" in output


@pytest.mark.slow
def test_files_that_were_resized_apart_are_warned_of(platform, workspace, tmp_path):
    write_dataset(tmp_path / "whole")
    resized(shutil.copytree(tmp_path / "whole", tmp_path / "small"), 40, Image.Resampling.NEAREST)
    status, output = platform("train", "johnny-act1", "--data", "small", *tiny_flags())
    assert (status, RESIZED_APART in output) == (0, False)
    (run,) = stored_runs(workspace)
    assert RESIZED_APART not in platform("evaluate", run.run_id, "--data", "small")[1]
    mixed = shutil.copytree(tmp_path / "small", tmp_path / "mixed") / "center_single"
    shutil.rmtree(tmp_path / "small")
    assert RESIZED_APART in platform("evaluate", run.run_id, "--data", "whole")[1]
    for path in tmp_path.glob("whole/*/*_test.npz"):
        shutil.copy(path, mixed)
    assert RESIZED_APART in platform("train", "johnny-act1", "--data", "mixed", *tiny_flags())[1]


def test_a_subset_of_pgm_is_trained_on_and_the_rest_is_never_read(platform, workspace, tmp_path):
    write_pgm(tmp_path / "pgm", "attr.rel.pairs", counts=(12, 3, 3))
    (tmp_path / "pgm/PGM_attr.rel.pairs_train_10.npz").write_text("junk")
    flags = tiny_flags({"data.max_train": 9, "data.max_held_out": 2})
    status, output = platform("train", "johnny-act1", "--data", "pgm", "--test", *flags)
    assert (status, "9 train, 2 val, 2 test" in output) == (0, True), output
    predictions = table(workspace, "predictions")
    assert list(predictions.layout) == ["attr.rel.pairs"] * 2
    assert [list(each) for each in predictions.rules] == [["shape:size:progression"]] * 2


@pytest.mark.slow
def test_a_run_trains_on_problems_that_are_never_stored(platform, workspace):
    settings = {"data.count": 10**6, "data.max_held_out": 10, "data.generalization": "localism"}
    status, output = platform("train", "johnny-act1", *tiny_flags(settings))
    assert (status, "3x3Grid: 600,000 train, 10 val" in output) == (0, True), output
    (run,) = stored_runs(workspace)
    assert platform("evaluate", run.run_id)[0] == 0
    assert set(table(workspace, "evaluations").dataset) == {run.dataset}


def test_absent_labels_are_named_before_training(platform, workspace, tmp_path, monkeypatch):
    write_dataset(tmp_path / "data")
    monkeypatch.setattr(JohnnySettings, "labels_needed", lambda _: {"objects"})
    status, output = platform("sweep", ACT3, "--data", "data", *tiny_flags())
    assert (status, "needs object labels" in output) == (2, True)
    assert table(workspace, "runs").empty


def test_beyond_the_laptop_all_layouts_are_generated():
    assert load_setup(ACT3, "gpu", {}).data.layouts == tuple(RAVEN_LAYOUTS)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["generate", "x", "--style", "pgm"], "'RAVEN', 'I-RAVEN' or 'RAVEN-FAIR'"),
        (["generate", "x", "--layout", "neutral"], "cannot be generated"),
        (["generate", "x", "--layout", "Center", "--generalization", "localism"], "nine only"),
        (["show", "--layout", "neutral", "--layout", "attr.rels"], "one PGM-style regime"),
        (["show", "--layout", "neutral", "--layout", "Center"], "one PGM-style regime"),
        (["show", "--layout", "neutral", "--style", "RAVEN"], "not for PGM-style"),
        (["prepare", ".", "--set", "data.distraction=0"], "for generated problems"),
        (["generate", "x", "--seed", -1], "--seed"),
        (["generate", "s3://bucket/x"], "a folder on this machine"),
        (["audit", "~absent"], "is not a folder"),
        (["prepare", ".", "--set", "train.lr=1"], "only data.*"),
        (["show", "--data", ".", "--style", "RAVEN"], "for generated problems"),
        (["show", "--out", "x.txt"], "must end in .png"),
    ],
)
def test_bad_input_is_refused(platform, tmp_path, words, message):
    status, output = platform("data", *words)
    assert (status, message in output) == (2, True), output
    assert not (tmp_path / "x").exists()
