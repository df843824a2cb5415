"""A-I-RAVEN and I-RAVEN-Mesh, whose files have four more rows of rules than I-RAVEN's."""

import shutil

import numpy as np
import pytest
import torch

import raven_platform as rp
from forms import with_mesh, with_twelve_rule_rows
from raven_data.audit import summary, survey
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.export import export
from raven_data.families.files import layout_of, read_file
from raven_data.families.sources import folder_sources
from raven_data.generator.puzzle import Recipe
from raven_data.problem import DataError
from raven_data.records import rule_labels
from raven_solvers.settings import TrainSettings
from raven_solvers.training.batches import Batches

CENTER, SIDES = "center_single", "left_center_single_right_center_single"


def prepared(folder, size=16):
    return prepare(folder_sources(folder, ()), size)


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("mesh")
    export(root / "plain", Recipe(), (CENTER, SIDES), 7, Workers())
    with_twelve_rule_rows(shutil.copytree(root / "plain", root / "held out"))
    with_mesh(shutil.copytree(root / "held out", root / "mesh"))
    return root


def test_a_i_raven_has_its_own_name_and_nothing_that_gives_the_answer_away(root):
    ours, plain = prepared(root / "held out"), prepared(root / "plain")
    assert ours.name == f"A-I-RAVEN@{plain.fingerprint}"
    for part, same in zip(ours.parts, plain.parts, strict=True):
        assert part.path.read_bytes() == same.path.read_bytes()


@pytest.mark.parametrize("name", ["held out", "mesh"])
def test_the_marks_of_changed_options_are_never_loaded(root, tmp_path, name):
    for path in shutil.copytree(root / name, tmp_path / "set").rglob("*.npz"):
        unloadable = {"meta_answer_mods": np.array([{}]), "predict": np.int64(0)}
        np.savez_compressed(path, **dict(np.load(path)) | unloadable)
    assert prepared(tmp_path).name == prepared(root / name).name


def test_a_mesh_adds_its_rule_to_those_of_the_shapes(root, tmp_path):
    mesh, plain = prepared(root / "mesh"), prepared(root / "plain")
    assert mesh.name.startswith("I-RAVEN-Mesh@")
    for part, same in zip(mesh.parts, plain.parts, strict=True):
        assert part.labels == ("objects", "rules")
        assert np.array_equal(part.open()["objects"], same.open()["objects"])
        for ours, theirs in zip(part.open(), same.open(), strict=True):
            assert rule_labels(ours) == [*rule_labels(theirs), "mesh:Number/Position:Constant"]
    alone = shutil.copy(root / "mesh" / SIDES / "RAVEN_0_train.npz", tmp_path / "one.npz")
    assert read_file(alone, layout_of(alone)).rule_matrix.shape == (12, 9)


def test_augmentation_turns_all_panels_of_a_mesh_alike(root):
    parts = [x for x in prepared(root / "mesh", 160).split("train") if x.layout == CENTER]
    settings = TrainSettings(augment=True, batch_size=6)
    panels = Batches(parts, settings, 0, torch.device("cpu")).at(0).panels
    is_always_ink = (panels == 1).all(1)  # as the line is, if it keeps its place
    edges = is_always_ink[:, :, [12, 147]].sum((1, 2)) + is_always_ink[:, [12, 147]].sum((1, 2))
    assert (edges >= 69).all()
    assert not is_always_ink[:, 12:81, 12].all()


def test_problems_with_and_without_a_mesh_are_never_mixed(root, tmp_path):
    shutil.copytree(root / "mesh" / CENTER, tmp_path / CENTER)
    shutil.copytree(root / "held out" / SIDES, tmp_path / SIDES)
    with pytest.raises(DataError, match="keep the two datasets in separate folders"):
        prepared(tmp_path)
    shutil.copy(root / "mesh" / SIDES / "RAVEN_3_train.npz", tmp_path / SIDES)
    with pytest.raises(DataError, match=r"RAVEN_3_train\.npz: it has a mesh"):
        prepared(tmp_path)


@pytest.mark.parametrize(
    ("archive", "variant", "count"),
    [("a-i-raven", "A-I-RAVEN", 20), ("i-raven-mesh", "I-RAVEN-Mesh", 10)],
)
def test_the_genuine_samples_are_audited_and_keep_their_rules(genuine, archive, variant, count):
    report = summary(survey(folder_sources(genuine(archive), ()), Workers()))
    assert (report["variant"], report["problems"]) == (variant, count)
    assert report["with_objects"] == count
    assert report["options_only_accuracy"] == pytest.approx(1 / 8, abs=0.03)
    for part in prepared(genuine(archive)).parts:
        for record in part.open():
            name = f"*/{part.layout}/RAVEN_{record['number']}_{part.split}.npz"
            theirs = np.load(next(genuine(archive).glob(name)))["meta_matrix"]
            assert np.array_equal(record["rule_matrix"], theirs[: len(record["rule_matrix"])])
            assert not theirs[len(record["rule_matrix"]) :].any()


@pytest.mark.slow
def test_a_solver_trains_on_a_meshs_labels_and_its_predictions_name_them(root, tmp_path, unguarded):
    settings = {"data.folder": root / "mesh", "train.steps": 2, "train.batch_size": 2}
    run = rp.train("johnny-act1-rules", overrides=settings, workspace=tmp_path)
    rp.evaluate(run.run_id, data=root / "mesh", split="val", workspace=tmp_path)
    predictions = rp.load_results(tmp_path).table("predictions")
    assert [each[-1] for each in predictions.rules] == ["mesh:Number/Position:Constant"] * 2
