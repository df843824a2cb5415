"""Reports leave out, for every arm, the problems that any of them trained on."""

import csv
import io
from dataclasses import replace

import pandas as pd
import pytest

from made_up import MadeUp, arm, benchmark
from raven_reports.analysis.statistics import paired_difference
from raven_reports.formats.mlflow_runs import study_entry, trial_entries
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files

TWO = ("center_single", "distribute_four")
SEEN = {"base": {"center_single": range(10)}, "new": {"center_single": range(5, 25)}}
NOTE = "Of the 120 problems scored in d, 25 are left out for every arm, because a run trained on"


def ablation(folder, seen=SEEN, **options):
    arms = [
        arm(name, skill=skill, seen=seen.get(name))
        for name, skill in (("base", 0.4), ("new", 0.7), ("clean", 0.5))
    ]
    made_up = MadeUp(folder / "workspace", 60)
    return made_up.ablation("s", arms, [benchmark("d", "RAVEN", TWO)], **options)


def kept_answers(study):
    trials, predictions = (
        pd.read_parquet((study.results.folder / name).path) for name in ("trials", "predictions")
    )
    answers = predictions.merge(trials[["run_id", "arm", "seed"]])
    return answers[~answers.groupby(["layout", "problem"]).trained_on.transform("any")]


def spread(fractions):
    return pytest.approx([100 * fractions.mean(), 100 * fractions.std()])


def score(row, column):
    return [float(row[column]), float(row[f"{column} sd"])]


def table(files, name, key="Arm"):
    return {row[key]: row for row in csv.DictReader(io.StringIO(files[f"{name}.csv"].decode()))}


def lose_predictions(folder, trials):
    """Delete these trials' predictions, and return their study as it then is."""
    made_up = MadeUp(folder / "workspace")
    for trial in trials:
        made_up.lose("predictions", trial.run_id)
    return made_up.record(trials[0].study_id)


@pytest.mark.parametrize("per_layout", [False, True])
def test_every_number_is_over_the_problems_that_no_arm_trained_on(tmp_path, undrawn, per_layout):
    study = ablation(tmp_path, per_layout=per_layout, table="johnny-1")
    contents, answers = Contents(study), kept_answers(study)
    files = report_files(contents)
    accuracy = answers.groupby(["arm", "seed", "layout"]).correct.mean().unstack()
    average = accuracy.mean(axis=1)
    arithmetic = answers[answers.rules.map(lambda labels: "Arithmetic" in " ".join(labels))]
    for name in ("base", "new", "clean"):
        assert score(table(files, "accuracy")[name], "Center") == spread(
            accuracy.center_single[name]
        )
        assert score(table(files, "ablation")[name], "Accuracy") == spread(average[name])
        assert table(files, "ablation")[name]["Left out"] == "25"
        by_seed = arithmetic[arithmetic.arm == name].groupby("seed").correct.mean()
        assert score(table(files, "rules")[name], "Arithmetic") == spread(by_seed)
        assert (
            f"{{s/{name}/mean}}{{{100 * average[name].mean():.1f}}}" in files["macros.tex"].decode()
        )
    assert table(files, "rules")["Problems"]["Arithmetic"] == str(len(arithmetic) // 9)
    wide = answers.pivot(index=["layout", "arm", "seed"], columns="problem", values="correct")
    arrays = [wide.loc[layout].dropna(axis=1).astype(float) for layout in TWO]
    wanted = paired_difference([(x.loc["new"] - x.loc["base"]).to_numpy() for x in arrays])
    effect, _ = contents.effects.values()
    assert effect.difference.interval == pytest.approx(wanted.interval)
    assert b"{s/clean/left-out}{25}" in files["macros.tex"]
    for name in ("paper", "ablation", "forest", "accuracy", "seeds", "rules", "attributes"):
        assert NOTE in files[f"{name}.tex"].decode()
    assert contents.warnings == []


def test_the_terminal_says_how_many_are_left_out(tmp_path, platform, undrawn):
    ablation(tmp_path)
    status, output = platform("report")
    assert status == 0
    assert NOTE in " ".join(output.split())


def test_nothing_is_said_when_none_is_left_out(tmp_path, undrawn):
    files = report_files(Contents(ablation(tmp_path, seen={})))
    assert [name for name, content in files.items() if b"eft out" in content] == []


def test_a_layout_of_which_nothing_remains_is_in_no_average(tmp_path, undrawn):
    study = ablation(tmp_path, seen={"base": {"center_single": range(60)}}, table="johnny-1")
    files = report_files(Contents(study))
    grid = kept_answers(study).groupby(["arm", "seed"]).correct.mean()
    row = table(files, "accuracy")["new"]
    assert (row["Center"], score(row, "Average"), row["n"]) == ("", spread(grid["new"]), "3")
    difference = 100 * (grid["new"] - grid["base"]).mean()
    assert float(table(files, "ablation")["new"]["Δ"]) == pytest.approx(difference)
    assert b"None remains of Center" in files["report.md"]
    first, *_ = trial_entries(study, study_entry(study))
    assert {each.name for each in first.scores if "/test/" in each.name} == {
        "final/test/distribute_four"
    }
    (tested,) = (each.value for each in first.scores if each.name == "test_accuracy")
    assert tested == grid["base"].iloc[0]


def test_arms_that_together_trained_on_everything_get_no_number(tmp_path, undrawn):
    seen = {"base": dict.fromkeys(TWO, range(30)), "new": dict.fromkeys(TWO, range(30, 60))}
    row = table(report_files(Contents(ablation(tmp_path, seen))), "ablation")["new"]
    assert (row["Accuracy"], row["Δ"], row["Left out"]) == ("", "", "120")


def test_a_run_without_predictions_gives_no_number_over_other_problems(tmp_path, undrawn):
    study = ablation(tmp_path)
    wanted = kept_answers(study).query("arm == 'clean' and seed != 102")
    study = lose_predictions(tmp_path, study.trials[-1:])
    contents = Contents(study)
    row = table(report_files(contents), "ablation")["clean"]
    by_seed = wanted.groupby(["seed", "layout"]).correct.mean().groupby("seed").mean()
    assert (score(row, "Accuracy"), row["n"], row["n missing"]) == (spread(by_seed), "2", "1")
    (warning,) = contents.warnings
    assert study.trials[-1].run_id in warning
    assert "Repeat the study's command" in warning


def test_a_sweep_says_what_validation_and_test_leave_out(tmp_path, platform, undrawn):
    made_up = MadeUp(tmp_path / "workspace", 60)
    study = made_up.sweep("s", 2, seen=SEEN["base"])
    for trial in study.phase("confirm"):
        rows = made_up.results.validation(trial.run_id)
        made_up.results.put_validation(trial.run_id, [replace(x, left_out=7) for x in rows])
    wanted = spread(kept_answers(study).groupby("seed").correct.mean())
    # Its runs trained on the same data, so their stored counts need no predictions.
    study = lose_predictions(tmp_path, study.trials)
    contents = Contents(study)
    rows = table(report_files(contents), "accuracy", "Split")
    assert (score(rows["Test"], "Center"), rows["Test"]["Left out"]) == (wanted, "10")
    assert rows["Validation"]["Left out"] == "7"
    assert "Repeat the study's command" in contents.warnings[-1]
    assert "problems that a run trained on: 7." in platform("status", study.name)[1]


def test_each_dataset_leaves_out_what_its_own_runs_trained_on(tmp_path):
    made_up = MadeUp(tmp_path, 60)
    datasets = [benchmark("own", "RAVEN"), benchmark("far", "RAVEN", train="I-RAVEN")]
    study = made_up.ablation("s", [arm("a")], datasets, n_seeds=1)
    run_id, dataset = study.trials[0].run_id, study.trials[0].test
    made_up.lose("evaluations", run_id)
    made_up.score(run_id, dataset, ["center_single"], 0.5, seen=SEEN["base"])
    study = made_up.record(study.study_id)
    assert [group.left_out() for group in Contents(study).experiment.groups()] == [
        (10, 60),
        (0, 60),
    ]
