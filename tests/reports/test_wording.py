"""Numbers, tuning counts and captions say what is true."""

from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

from common import REPOSITORY
from made_up import MadeUp, arm, benchmark
from raven_reports.report.captions import percent, setting_text
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.study import load_studies


@pytest.fixture(scope="module")
def ours():
    results = Results.at(Folder.at(str(REPOSITORY / "reports/results/results")))
    return {study.name: study for study in load_studies(results)}


def shown(study, name):
    return next(each.content for each in Contents(study).sections if each.name == name)


def column(table, heading):
    return [row[table.header.index(heading)] for row in table.rows]


def test_only_a_perfect_score_prints_as_100_and_only_none_right_as_0():
    fractions = [1, 1999 / 2000, 0.99996, 1 - 1e-9, 0.9994, 0.5, 1 / 5000, 1e-9, 0]
    assert list(map(percent, fractions)) == [
        *("100.0", "99.95", "99.996", ">99.999", "99.9", "50.0", "0.02", "<0.001", "0.0")
    ]


def test_one_miss_in_2000_shows_in_every_file(ours, undrawn):
    files = report_files(Contents(ours["long"]))
    assert rb"{long/scl/generated/mean}{99.95}" in files["macros.tex"]
    assert rb"{long/scl/i-raven/mean}{100.00}" in files["macros.tex"]
    for name in ("accuracy.csv", "ablation.tex", "report.md", "report.html"):
        assert b"99.95" in files[name]


@given(st.floats(allow_nan=False, allow_infinity=False))
def test_a_setting_reads_back_as_the_same_value(value):
    assert float(setting_text(value)) == value


def test_a_setting_takes_no_more_digits_than_it_needs():
    values = [0.0003125, 1 / 32, 1.0, 1500.0, 0.1, 1e-5]
    assert list(map(setting_text, values)) == ["0.0003125", "0.03125", "1", "1500", "0.1", "1e-05"]


def test_settings_from_our_own_sweeps_count_as_tuning(ours):
    acts = shown(ours["acts"], "ablation")
    trials = dict(zip(column(acts, "Arm"), column(acts, "Tuning trials"), strict=True))
    assert {name: n for name, n in trials.items() if n != "0"} == {"ACT4": "8", "ACT4 Straw": "8"}
    assert column(shown(ours["acts"], "budget"), "Trials") == list(trials.values())
    assert column(shown(ours["long"], "ablation"), "Tuning trials") == ["10"] * 4


def test_an_arm_that_spells_out_a_sweeps_winner_shows_that_sweep(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    chosen = made_up.sweep("tuning", 7, n_seeds=1).winner()[0].params
    arms = [arm("base"), arm("copy", changes=chosen), arm("near", changes=chosen | {"train.lr": 1})]
    study = made_up.ablation("s", arms, [benchmark("d", "generated_I-RAVEN")], n_seeds=1)
    assert column(shown(study, "ablation"), "Tuning trials") == ["0", "7", "0"]
    assert column(shown(study, "arms"), "Settings") == ["fixed", "from a sweep", "fixed"]


@pytest.mark.parametrize(("n_shared", "trials"), [(6, ["0", "6"]), (4, ["0", "6", "2"])])
def test_retuning_for_a_transfer_dataset_counts_each_run_once(tmp_path, n_shared, trials):
    made_up = MadeUp(tmp_path, 10)
    first, second = (made_up.sweep(name, 6, variant="RAVEN", n_seeds=0) for name in "ab")
    for old, new in list(zip(first.trials, second.trials, strict=True))[:n_shared]:
        made_up.results.put_trial(replace(old, study_id=new.study_id))
    datasets = [benchmark("own", "RAVEN"), benchmark("far", "I-RAVEN", train="RAVEN")]
    arms = [arm("base"), arm("new", sweep=first.study_id)]
    study = made_up.ablation("s", arms, datasets, n_seeds=1)
    made_up.results.put_trial(replace(study.trials[-1], sweep=second.study_id))
    study = made_up.record(study.study_id)
    assert column(shown(study, "budget"), "Trials") == trials
    assert column(shown(study, "ablation"), "Tuning trials") == ["0", "6", "0", "6"]
    assert len(shown(study, "space").blocks) == len(trials) - 1


def test_a_caption_names_the_data_of_its_own_rows(ours):
    generated = "generated I-RAVEN-style problems"
    for name in ("paper", "rules", "curves", "cost"):
        assert f" on {generated} (7 layouts), in the" in shown(ours["layouts"], name).caption
    assert (
        f"on I-RAVEN, RAVEN, RAVEN-FAIR and {generated} (7 layouts), after training on {generated}"
        in shown(ours["layouts"], "ablation").caption
    )


def test_the_tuning_tables_name_the_data_that_was_tuned_on(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    sweep = made_up.sweep("tuning", 3, variant="I-RAVEN", n_seeds=1).study_id
    study = made_up.ablation("s", [arm("new", sweep=sweep)], [benchmark("d", "RAVEN")], n_seeds=1)
    for name in ("budget", "space", "progress"):
        assert " on I-RAVEN (Center)" in shown(study, name).caption


@pytest.mark.parametrize(
    ("study", "table", "words"),
    [
        ("tau", "ablation", "at laptop size"),
        ("alans-generalization", "paper", "at laptop size"),
        ("act4", "accuracy", "at laptop size"),
        ("act3", "search", "in the laptop profile (with johnny-act3 resized)"),
        ("layouts", "paper", "in the laptop profile (with Johnny ACT1 and Johnny ACT3 resized)"),
        ("estimator", "ablation", "in the laptop profile (with exact and sampled resized)"),
        ("johnny-search", "accuracy", "in the laptop profile (with johnny-act1 resized)"),
    ],
)
def test_only_a_model_of_the_profiles_size_is_at_laptop_size(ours, study, table, words):
    assert f"{words}." in Contents(ours[study]).summary
    assert f"{words.partition(' (')[0]}." in shown(ours[study], table).caption


def test_no_profile_gives_a_plug_in_a_size(tmp_path):
    study = MadeUp(tmp_path, 10).ablation("s", [arm("a", "mine.py")], [benchmark("d", "RAVEN")])
    assert "on RAVEN (Center), in the laptop profile." in shown(study, "accuracy").caption


def test_a_sweep_that_two_arms_share_is_drawn_once_and_credited_to_neither(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    sweep = made_up.sweep("tune", 6, n_seeds=0).study_id
    arms = [arm("ours", sweep=sweep), arm("without", sweep=sweep)]
    study = made_up.ablation("s", arms, [benchmark("d", "generated_I-RAVEN")], n_seeds=1)
    (remark,) = shown(study, "budget").remarks
    assert remark.startswith("ours and without take their settings from the one sweep tune,")
    shown(study, "progress").draw(figure := Figure())
    assert [each.get_text() for each in figure.legends[0].texts] == [f"Sweep tune, {sweep[:8]}"]
