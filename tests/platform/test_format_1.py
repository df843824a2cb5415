"""A workspace that the release of format 1 wrote opens whole."""

import re
import shlex
import shutil
from itertools import count, pairwise
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

from common import REPOSITORY, forget_plugins, table, write_dataset
from raven_data.cache.dataset import Dataset
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.reproduction import reproductions
from raven_reports.store.folder import Folder
from raven_reports.store.schema import SCHEMAS
from raven_reports.store.study import load_studies
from raven_solvers.training.learner import Learner

FIXTURE = REPOSITORY / "tests/fixtures/format-1"
SETTINGS = [*(FIXTURE / "johnny.txt").read_text().split(), "model.stem=patches", "train.hold=0"]
TRAIN = ["train", "johnny-act3", "--test", *(word for each in SETTINGS for word in ("--set", each))]
JOHNNY = "34a04b3f55427d0b"


@pytest.fixture
def old(tmp_path):
    forget_plugins()
    for name in ("results", "checkpoints"):
        shutil.copytree(FIXTURE / name, tmp_path / "workspace" / name)
    for name in ("small.py", "small.yaml"):
        shutil.copy(FIXTURE / name, tmp_path)
    return Workspace.existing(str(tmp_path / "workspace"))


def assert_rows_are_kept(workspace):
    for name in SCHEMAS:
        released = pd.read_parquet(FIXTURE / "results" / name).drop(
            columns="labels", errors="ignore"
        )
        pd.testing.assert_frame_equal(table(workspace, name)[released.columns], released)


def figures_in(path):
    """A bound such as >1000 is no number, so CSV now leaves its field empty."""
    return re.findall(r"(?<![>\d.])\d[\d.]*", path.read_text())


@pytest.mark.slow
def test_its_commands_train_nothing_and_report_the_same_numbers(
    old, platform, monkeypatch, undrawn
):
    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained again"))
    assert platform(*TRAIN)[0] == 0
    status, output = platform("sweep", "small.yaml", "--local")
    assert status == 0
    assert "†" not in output  # the plug-in asks for labels, but never got any
    for name in ("runs", "metrics", "evaluations", "predictions"):
        now, released = table(old, name), pd.read_parquet(FIXTURE / "results" / name)
        if name == "predictions":  # all that is new is the winner's answers on validation
            assert len(now) > len(released)
            now, released = (each.query("split != 'val'") for each in (now, released))
        assert len(now) == len(released)
    (report,) = Path(old.reports.path).iterdir()
    for released in (FIXTURE / "report").iterdir():
        printed, unrounded = map(figures_in, (released, report / released.name))
        assert printed
        for text, number in zip(printed, unrounded, strict=True):
            n_decimals = len(text.partition(".")[2])
            assert text == (f"{float(number):.{n_decimals}f}" if n_decimals else number)
        # The page still prints what the released CSV did, such as "13.8 ± 5.3" and ">1000".
        page = (report / "report.md").read_text().replace("**", "").replace("\\", "")
        for row in released.read_text().replace("†", "").splitlines()[1:]:
            assert all(f"| {cell} |" in page for cell in row.split(",")[1:] if cell), row


def test_its_weights_give_its_predictions(old, platform):
    released = table(old, "predictions")
    for name in ("predictions", "evaluations"):
        for path in Path(old.results.folder.path, name).glob("*-test*"):
            path.unlink()
    assert platform("list", "small.py")[0] == 0
    for run_id in released.run_id.unique():
        assert platform("evaluate", run_id)[0] == 0
    pd.testing.assert_frame_equal(table(old, "predictions")[released.columns], released)


def test_the_command_in_a_released_sweeps_report_still_names_its_run():
    results = Workspace.bundled().results
    study = next(each for each in load_studies(results) if each.name == "act4")
    first = reproductions(study, "workspace")[0]
    stated = assignment_layer(
        x for flag, x in pairwise(shlex.split(first.command)) if flag == "--set"
    )
    data = Dataset(results.run(first.run_id).dataset, 24, ())
    spec = single_run_setup("johnny-act4", "laptop", stated).spec({}, data, first.seed)
    assert spec.run_id == first.run_id


def test_reading_it_changes_nothing(old, platform, tmp_path, undrawn):
    assert platform("report", "small", "--out", "paper", "--local")[0] == 0
    assert "†" not in next(tmp_path.glob("paper/**/report.md")).read_text()
    written = {path.name for path in tmp_path.glob("paper/*/*")}
    assert {"report.html", "accuracy.tex", "accuracy-tabular.tex", "losses.png"} <= written
    assert "fit.png" not in written  # it logged no accuracy on training problems
    for path in FIXTURE.glob("results/*/*"):
        assert Path(old.folder.path, path.relative_to(FIXTURE)).read_bytes() == path.read_bytes()


@pytest.mark.slow
def test_a_migration_may_be_killed_at_any_write(old, monkeypatch):
    write = Folder.write

    def until(n_writes):
        writes = count()

        def dying(*given):
            if next(writes) >= n_writes:
                raise KeyboardInterrupt
            write(*given)

        return dying

    n_kills = 0
    while not old.results.tables.is_current():
        monkeypatch.setattr(Folder, "write", until(1))
        try:
            old.migrate()
        except KeyboardInterrupt:
            n_kills += 1
        assert_rows_are_kept(old)
    paths = list(Path(old.results.folder.path).glob("*/*"))
    assert n_kills == len(paths) - 1
    for path in paths:
        assert pq.read_schema(path).equals(SCHEMAS[path.parent.name])
    assert not any(map(len, table(old, "runs").labels))


def test_a_stored_score_that_counted_training_problems_is_corrected(old, platform, tmp_path):
    write_dataset(tmp_path / "files", 20)
    evaluate = "evaluate", JOHNNY, "--data", "files", "--split", "train"
    assert re.search(r"train +Center +0 +12", platform(*evaluate)[1])
    (key,), (scoring,) = (
        [each for each in old.results.tables.keys(name) if "-train" in each]
        for name in ("predictions", "evaluations")
    )
    predictions = old.results.tables.get("predictions", key)
    counted = {"n": 12, "correct": sum(row["correct"] for row in predictions), "left_out": None}
    old.results.tables.put("predictions", key, [row | {"trained_on": None} for row in predictions])
    old.results.tables.put(
        "evaluations", scoring, [old.results.tables.get("evaluations", scoring)[0] | counted]
    )

    assert platform(*evaluate)[0] == 0
    assert old.results.tables.get("predictions", key) == predictions
    assert [
        (row.n, row.left_out)
        for row in old.results.evaluations([JOHNNY])[JOHNNY]
        if row.split == "train"
    ] == [(0, 12)] * 2


def test_predictions_that_a_later_scoring_overwrote_are_made_again(old, platform):
    (key,) = old.results.tables.keys("predictions", JOHNNY)
    old.migrate()
    released = old.results.tables.get("predictions", key)
    old.results.tables.put(
        "predictions", key, [row | {"choice": 0, "correct": True} for row in released]
    )
    assert platform(*TRAIN)[0] == 0
    again = old.results.tables.get("predictions", key)
    assert [row | {"target": None, "scores": None} for row in again] == [
        row | {"trained_on": False} for row in released
    ]
