"""A study stores its runs' answers on validation, with the targets and the options' scores."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import raven_platform as rp
from cheap import run_cheap
from common import TINY, TINY_MODELS, write_dataset
from raven_data.problem import resize
from raven_platform.datasets.pictures import PanelFinder
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.sections import Contents
from raven_reports.store import SCHEMAS
from raven_reports.store.checksum import sealed
from raven_solvers.composing import NearestToComposed
from raven_solvers.training.batches import to_pixels

pytestmark = pytest.mark.usefixtures("unguarded")
ARMS = {"arms": {"plain": {}, "skilled": {"model.skill": 1.0}}, "ablate.seeds": 1}


def stored(folder, name):
    return pd.read_parquet(folder / "workspace/results" / name)


@torch.no_grad()
def answered(folder, run_id, wrap=lambda model: model):
    place = {"workspace": folder / "workspace"}
    (batch,) = rp.load_problems(split="val", run_id=run_id, **place)
    return wrap(rp.load_model(run_id, **place))(batch.panels).numpy(), batch.targets.numpy()


def test_every_arm_has_the_scores_that_its_model_gives(tmp_path):
    run_cheap(tmp_path, ARMS)
    accuracies = stored(tmp_path, "runs").set_index("run_id").val_accuracy
    by_run = stored(tmp_path, "predictions").query("split == 'val'").groupby("run_id")
    assert len(by_run) == 2
    for run_id, rows in by_run:
        scores, targets = answered(tmp_path, run_id)
        np.testing.assert_array_equal(np.stack(rows.scores), scores)
        assert list(rows.target) == list(targets)
        assert (rows.choice == rows.target).mean() == accuracies[run_id]
    scorings = stored(tmp_path, "evaluations")
    assert sorted(scorings.split) == ["test", "test", "val", "val"]  # no score is there twice
    assert scorings.composed.isna().all()


def test_a_merge_brings_the_answers(tmp_path):
    run_cheap(tmp_path, ARMS)
    rp.merge(tmp_path / "workspace", workspace=tmp_path / "other/workspace")
    for name in ("predictions", "evaluations"):
        assert stored(tmp_path / "other", name).equals(stored(tmp_path, name))


def test_a_sweep_stores_its_winners_once_and_trains_no_lost_weights_for_them(tmp_path):
    sweep = {"space": {"model.skill": {"choices": [0.0, 1.0]}}, "search.trials": 2}
    done = run_cheap(tmp_path, sweep)
    (winner,) = done.trials.query("phase == 'confirm'").run_id
    before = stored(tmp_path, "evaluations")
    assert set(stored(tmp_path, "predictions").query("split == 'val'").run_id) == {winner}
    run_cheap(tmp_path, sweep)
    assert stored(tmp_path, "evaluations").equals(before)

    weights = tmp_path / "workspace/checkpoints" / winner / "final.pt"
    for path in (weights, *tmp_path.glob("workspace/results/*/*-val*")):
        path.unlink()
    run_cheap(tmp_path, sweep)
    assert not weights.exists()


def test_composed_answers_are_counted_on_validation(tmp_path):
    arms = {"a": {}, "b": {"model.codebook_size": 0}}
    content = {"solver": "johnny-act2", **TINY, **TINY_MODELS["johnny"], **ARMS, "arms": arms}
    study = rp.load_study(content, profile="laptop", name="composing")
    rp.run_study(study, workspace=tmp_path / "workspace", executor="inline")
    (row,) = stored(tmp_path, "evaluations").query("composed.notna()").itertuples()
    scores, targets = answered(tmp_path, row.run_id, NearestToComposed)
    assert (row.split, row.composed) == ("val", (scores.argmax(1) == targets).sum())
    assert list(stored(tmp_path, "evaluations").split).count("val") == 2


def test_files_without_the_columns_are_read_and_then_given_them(tmp_path):
    run_cheap(tmp_path, ARMS)
    tables = Workspace.existing(str(tmp_path / "workspace")).results.tables
    for key in [*tables.keys("predictions"), "schema"]:
        rows = tables.read("predictions", key).drop_columns(["target", "scores"])
        Path(tables.folder.path, f"predictions/{key}.parquet").write_bytes(
            sealed(rows.schema, [rows])
        )
    assert rp.load_results(tmp_path / "workspace").table("predictions").target.isna().all()
    run_id = stored(tmp_path, "runs").run_id[0]
    rp.evaluate(run_id, workspace=tmp_path / "workspace", split="val")
    rows = stored(tmp_path, "predictions")
    assert list(rows.columns) == SCHEMAS["predictions"].names
    assert rows.target.notna().equals((rows.run_id == run_id) & (rows.split == "val"))
    run_cheap(tmp_path, ARMS)
    assert stored(tmp_path, "predictions").target.notna().equals(rows.split == "val")


@pytest.mark.parametrize("is_generated", [True, False])
def test_the_gallery_shows_the_problems_that_were_scored(tmp_path, is_generated):
    overrides = {}
    if not is_generated:
        write_dataset(tmp_path / "files", 20)
        overrides = {"data.folder": str(tmp_path / "files")}
    done = run_cheap(tmp_path, ARMS, overrides)
    (page,) = tmp_path.glob("workspace/reports/*/errors.html")
    assert ("image/png" in page.read_text(), "missing" in page.read_text()) == (True, False)

    problem, _, (answer,) = Contents(done.record).galleries[0].mistakes[0]
    (panels,) = PanelFinder()(answer.run, [problem]).values()
    place = {"run_id": answer.run.run_id, "workspace": tmp_path / "workspace"}
    (batch,) = rp.load_problems(overrides.get("data.folder"), split="val", **place)
    (seen,) = to_pixels(batch.panels).numpy()[batch.records["number"] == problem.number]
    assert np.abs(np.stack([resize(x, 8) for x in panels]).astype(int) - seen).max() <= 1

    if is_generated:
        assert PanelFinder()(replace(answer.run, dataset="generated@other"), [problem]) == {}
    else:
        assert PanelFinder()(answer.run, [problem._replace(target=problem.target ^ 1)]) == {}
        shutil.make_archive(tmp_path / "files/packed", "tar", tmp_path / "files", "center_single")
        shutil.rmtree(tmp_path / "files/center_single")
        assert PanelFinder()(answer.run, [problem]) == {}  # each layout would take a whole pass
        shutil.rmtree(tmp_path / "files")
        done.write_report(tmp_path / "workspace/reports")
        assert ("image/png" in page.read_text(), "missing" in page.read_text()) == (False, True)
