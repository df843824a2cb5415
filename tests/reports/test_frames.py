"""The data frames hold the very numbers that the tables print."""

import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest

from made_up import SPACE, MadeUp, arm, benchmark
from raven_reports.analysis.frames import comparison_frame, trials_frame
from raven_reports.report.captions import heading, points, setting_text
from raven_reports.report.sections import Contents
from raven_reports.store.study import StudyRecord

TRIAL_COLUMNS = ["phase", "number", "arm", "seed", "state", "value", "step", "run_id"]
EFFECT_COLUMNS = ["difference", "low", "high", "p", "verdict"]


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    return MadeUp(tmp_path_factory.mktemp("workspace"), 40)


@pytest.fixture(scope="module")
def sweep(made_up):
    return made_up.sweep("sweep", 5)


@pytest.fixture(scope="module")
def ablation(made_up, sweep):
    arms = [
        arm("base", "scl", skill=0.5, seen={"center_single": range(5)}),
        arm("new", skill=0.9, sweep=sweep.study_id),
        arm("late"),
    ]
    fates = {
        ("new", "b", 100): "failed",
        ("late", "a", 100): "absent",
        ("late", "a", 101): "running",
    }
    fates |= {("late", "b", seed): "absent" for seed in (100, 101, 102)}
    datasets = [benchmark("a", "RAVEN"), benchmark("b", "I-RAVEN")]
    return made_up.ablation("ablation", arms, datasets, fates=fates)


def printed(study, name):
    table = next(each.content for each in Contents(study).sections if each.name == name)
    return [
        dict(zip(table.header, row, strict=True), block=block)
        for block, row in table.rows_with_blocks()
    ]


def assert_same(value, cell, scale=1, part="value"):
    wanted = getattr(cell.numbers[0], part) if cell else None
    assert pd.isna(value) if wanted is None else scale * value == wanted


def test_an_ablations_comparison_equals_its_table(ablation):
    frame = comparison_frame(ablation)
    for row, cells in zip(frame.itertuples(), printed(ablation, "ablation"), strict=True):
        assert (row.arm, row.dataset, str(row.n)) == (cells["Arm"], cells["block"], cells["n"][0])
        assert_same(row.mean, cells["Accuracy"], 100)
        assert_same(row.sd, cells["Accuracy"], 100, "sd")
        assert_same(row.difference, cells["Δ"], 100)
        for value, name in ((row.p, "p (Holm)"), (row.parameters, "Params"), (row.flops, "FLOPs")):
            assert_same(value, cells[name])
        interval = "" if pd.isna(row.low) else f"[{points(row.low)}, {points(row.high)}]"
        assert interval == cells["95% interval"]
    verdicts = [cells["Verdict"] for cells in printed(ablation, "ablation")]
    assert frame.verdict.fillna("").tolist() == [x.removeprefix("reference") for x in verdicts]
    assert set(verdicts) == {"reference", "better", "inconclusive", ""}
    assert frame.n_failed.tolist() == [0, 0, 0, 0, 1, 0]
    assert frame.n_missing.tolist() == [0, 0, 2, 0, 0, 3]
    assert frame[frame.arm == "base"][EFFECT_COLUMNS].isna().all(axis=None)
    assert set(frame.select_dtypes(exclude="number")) == {"arm", "dataset", "verdict"}


def test_a_sweeps_comparison_is_its_winner(sweep):
    frame = comparison_frame(sweep)
    (row,) = frame.itertuples()
    validation, test = printed(sweep, "accuracy")
    assert (row.arm, row.dataset, row.n) == ("johnny-act3", "generated_I-RAVEN", 3)
    assert_same(row.validation, validation["Center"], 100)
    assert_same(row.mean, test["Center"], 100)
    assert_same(row.sd, test["Center"], 100, "sd")
    assert frame[EFFECT_COLUMNS].isna().all(axis=None)


def test_a_sweeps_trials_equal_its_search_table(sweep):
    frame = trials_frame(sweep)
    assert list(frame) == [*TRIAL_COLUMNS, *SPACE]
    assert frame.phase.value_counts().to_dict() == {"search": 5, "confirm": 3}
    assert [frame[key].dtype.kind for key in ("value", "step", *SPACE)] == list("fiiff")
    searched = frame[frame.phase == "search"].set_index("number").to_dict("index")
    for cells in printed(sweep, "search"):
        row = searched[int(cells["Trial"])]
        assert (row["state"], str(row["step"])) == (cells["State"], cells["Steps"])
        assert [setting_text(row[key]) for key in SPACE] == [cells[heading(key)] for key in SPACE]
        assert_same(row["value"], cells["Validation"], 100)
        assert cells["Validation"].numbers[0].runs == [row["run_id"]]


def test_an_ablations_trials_give_their_dataset_and_tuned_settings(ablation):
    frame = trials_frame(ablation)
    assert list(frame) == [*TRIAL_COLUMNS, "dataset", "layouts", "train.lr"]
    assert frame.groupby(["dataset", "layouts"]).size().to_dict() == {
        ("a", ("center_single",)): 8,
        ("b", ("center_single",)): 6,
    }
    assert frame["train.lr"].dtype == float
    assert frame.dropna(subset="train.lr").arm.tolist() == ["new"] * 6
    assert frame[frame.value.isna()].state.tolist() == ["failed"]


def test_a_sweep_without_trials_gives_the_columns_and_no_rows(made_up, sweep):
    row = replace(sweep.row, study_id="empty", chosen_arm=None)
    study = StudyRecord(made_up.results, row)
    for frame in (trials_frame, comparison_frame):
        assert frame(study).empty
        assert list(frame(study)) == list(frame(sweep))


def test_writing_a_report_does_not_import_the_frames():
    code = "import sys, raven_reports.report.write; sys.exit('pandas' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
