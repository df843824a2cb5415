"""Tables against pandas on the same Parquet, and against the papers."""

import json
from dataclasses import replace

import pandas as pd
import pytest
from scipy import stats

from made_up import MadeUp, arm, benchmark, digest
from raven_data.families.layouts import PGM_REGIMES, RAVEN_LAYOUTS
from raven_reports.formats.table import numbers_of
from raven_reports.published.forms import FORMS, MEASURE_FORMS, misprinted_averages
from raven_reports.published.numbers import quotes
from raven_reports.report.sections import Contents
from raven_reports.report.warnings import gaps
from raven_reports.report.write import report_files

TWO = ("center_single", "distribute_four")
ARMS = [arm("base", skill=0.6), arm("new", skill=0.9)]


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path, n_problems=60)


def table(study, name):
    return next(each.content for each in Contents(study).sections if each.name == name)


def cells(study, name):
    """By block, row and column."""
    found = table(study, name)
    return {
        (block, row[0], column): cell
        for block, row in found.rows_with_blocks()
        for column, cell in zip(found.full_header, row, strict=True)
    }


def frame(study, name):
    return pd.read_parquet((study.results.folder / name).path)


def answers(study):
    return frame(study, "predictions").merge(frame(study, "trials")[["run_id", "arm", "seed"]])


def text(fractions):
    return f"{100 * fractions.mean():.1f} ± {100 * fractions.std():.1f}"


def redeclared(made_up, study, **changes):
    made_up.results.put_study(replace(study.row, declaration=replace(study.declaration, **changes)))
    return made_up.record(study.study_id)


@pytest.mark.parametrize("per_layout", [False, True])
@pytest.mark.parametrize("splits", [["test"], ["train", "val", "test"]])
def test_accuracies_and_differences_equal_those_of_pandas(made_up, per_layout, splits):
    data = benchmark("far", "I-RAVEN", TWO, train="RAVEN", splits=splits)
    study = made_up.ablation("s", ARMS, [data], per_layout=per_layout)
    accuracy = answers(study).groupby(["arm", "seed", "layout"]).correct.mean().unstack()
    average = accuracy.mean(axis=1)
    found = {
        key[1:]: cell for key, cell in (cells(study, "accuracy") | cells(study, "ablation")).items()
    }
    assert found["new", "2x2Grid"] == text(accuracy.loc["new", "distribute_four"])
    assert found["new", "Average"] == found["new", "Accuracy"] == text(average["new"])
    assert found["new", "Δ"] == f"+{100 * (average['new'] - average['base']).mean():.2f}"
    assert (found["base", "Verdict"], found["new", "Verdict"]) == ("reference", "better")
    # The draw of the problems can only widen the interval's standard error.
    (effect,) = Contents(study).effects.values()
    assert effect.difference.standard_error >= stats.sem(average["new"] - average["base"]) - 1e-12


def test_accuracy_by_rule_and_attribute_equals_that_of_pandas(made_up):
    study = made_up.ablation("s", ARMS, [benchmark("d", "RAVEN", TWO)])
    ours = answers(study).query("arm == 'new'")
    wanted = {
        ("rules", "Distribute Three"): lambda label: label.endswith("Distribute_Three"),
        ("attributes", "Size"): lambda label: ":Size:" in label and "Constant" not in label,
    }
    for (name, column), holds in wanted.items():
        chosen = ours[[any(map(holds, labels)) for labels in ours.rules]]
        assert cells(study, name)["", "new", column] == text(chosen.groupby("seed").correct.mean())
        assert cells(study, name)["", "Problems", column] == str(len(chosen) // 3)


def test_seeds_that_gave_no_figure_are_shown_and_their_cells_stay_empty(made_up):
    fates = {
        ("new", "a", 100): "failed",
        ("new", "a", 101): "untested",
        ("base", "a", 102): "running",
    }
    fates |= {("new", "b", seed): "absent" for seed in (100, 101, 102)}
    study = made_up.ablation(
        "s", ARMS, [benchmark("a", "RAVEN"), benchmark("b", "I-RAVEN")], fates=fates
    )
    found = cells(study, "ablation")
    assert found["a", "new", "n"] == "1 (1 failed, 1 missing)"
    assert found["a", "base", "n"] == "2 (1 missing)"
    assert found["a", "new", "Δ"] == ""  # no seed has both
    assert [found["b", "new", each] for each in ("Accuracy", "n", "Verdict")] == [
        "",
        "0 (3 missing)",
        "",
    ]
    ((words, command),) = gaps(Contents(study).experiment)
    assert "5 missing and 1 failed" in words
    assert command == study.declaration.command


def test_one_seed_gives_a_difference_and_no_verdict(made_up):
    found = cells(made_up.ablation("s", ARMS, [benchmark("d", "RAVEN")], n_seeds=1), "ablation")
    assert found["", "new", "Δ"].startswith("+")
    assert [found["", "new", each] for each in ("95% interval", "Verdict")] == ["", "inconclusive"]


def test_holm_counts_every_declared_comparison_and_no_other(made_up):
    fates = {("late", "d", seed): "absent" for seed in (100, 101, 102, 103)}
    arms = [*ARMS, arm("late"), arm("dropped")]
    study = made_up.ablation("s", arms, [benchmark("d", "RAVEN")], n_seeds=4, fates=fates)
    study = redeclared(made_up, study, arms=study.declaration.arms[:3], seeds=[100, 101, 102])
    (effect,) = Contents(study).effects.values()
    assert effect.n_pairs == 3
    assert effect.p == pytest.approx(2 * effect.difference.p)


def test_the_first_scoring_counts_and_every_scoring_is_counted(made_up):
    study = made_up.ablation("s", ARMS, [benchmark("d", "RAVEN")])
    before, dataset = cells(study, "accuracy"), study.row.dataset
    made_up.score(study.trials[0].run_id, dataset, ["center_single"], skill=0.1)
    made_up.score(digest("a single run"), "RAVEN@0123", TWO, skill=0.5)
    made_up.score(digest("on other problems"), "RAVEN@4567", ["distribute_nine"], skill=0.5)
    study = made_up.record(study.study_id)
    assert cells(study, "accuracy") == before
    assert table(study, "scorings").rows == [[dataset, "Center", "7", "6", "2", "8", "7"]]


def test_lost_predictions_and_changed_code_are_flagged(made_up):
    study = made_up.ablation("s", ARMS, [benchmark("d", "RAVEN")])
    assert Contents(study).warnings == []
    results, run_id = made_up.results, study.trials[0].run_id
    results.put_run(replace(results.run(run_id), commit="abcdef0123456"))
    made_up.lose("predictions", run_id)
    study = made_up.record(study.study_id)
    code, predictions = Contents(study).warnings
    assert "0.1.0 (5 runs), 0.1.0 abcdef01 (1 run)" in code
    assert "Not every seed of new on d is compared" in predictions
    assert cells(study, "ablation")["", "new", "Δ"].endswith("(n=2)")


def test_an_arm_that_answers_as_the_reference_does_is_flagged(made_up):
    arms = [arm("base", skill=2), arm("idle", skill=2)]
    study = made_up.ablation("s", arms, [benchmark("d", "RAVEN")])
    (warning,) = Contents(study).warnings
    assert warning.startswith("idle gets the very same problems of d right")
    assert table(study, "seeds") is None


@pytest.mark.parametrize("variant", ["RAVEN", "I-RAVEN"])
def test_settings_that_were_tuned_on_other_data_are_flagged(made_up, variant):
    sweep = made_up.sweep("tuning", n_trials=2, variant=variant, n_seeds=1)
    arms = [arm("base"), arm("tuned", sweep=sweep.study_id)]
    study = made_up.ablation("s", arms, [benchmark("d", "RAVEN")])
    flagged = [each.split("@")[0] for each in Contents(study).warnings if "other data" in each]
    assert flagged == ([] if variant == "RAVEN" else ["tuned trains on RAVEN"])


def test_cost_and_tuning_budget_stand_beside_each_arm(made_up):
    sweep = made_up.sweep("tuning", n_trials=9)
    arms = [arm("base", "scl"), arm("new", sweep=sweep.study_id)]
    study = made_up.ablation("s", arms, [benchmark("d", "RAVEN")])
    assert [row[-4:] for row in table(study, "ablation").rows] == [
        ["12k", "12.3M", "1,000", "0"],
        ["44k", "12.3M", "1,000", "9"],
    ]
    spent = frame(study, "trials").query("study == 'tuning'").step.sum()
    assert cells(study, "budget")["", "new", "Steps"] == f"{spent:,}"
    runs = frame(study, "runs").query("solver == 'scl'")
    assert cells(study, "cost")["", "base", "Time (s)"] == text(
        (runs.train_seconds + runs.shared_seconds) / 100
    )


def test_every_table_marks_runs_that_had_other_labels(made_up):
    sweep = made_up.sweep("tuning", variant="RAVEN", labels=["rules"])
    arms = [arm("base"), arm("new", labels=["rules"], sweep=sweep.study_id)]
    ablation = made_up.ablation("s", arms, [benchmark("d", "RAVEN")], table="johnny-1")
    for study in (sweep, ablation):
        for section in Contents(study).sections:
            if hasattr(section.content, "rows") and section.name != "scorings":
                names = [
                    *(row[0] for row in section.content.rows),
                    *section.content.blocks.values(),
                ]
                assert any("†" in name for name in names), section.name
                assert "† Given rule labels as well as the answer." in section.content.notes
                assert "base†" not in names


def study_in_form(made_up, form, layouts=RAVEN_LAYOUTS):
    styles = ("RAVEN", "I-RAVEN")
    datasets = [benchmark(each, f"generated_{each}", layouts) for each in styles]
    if form in ("johnny-3", "johnny-4", "johnny-5"):
        datasets = [benchmark(each, "PGM", [each]) for each in PGM_REGIMES]
    elif form == "alans-generalization":
        datasets = [
            benchmark(f"{style} {split}", f"generated_{style}_{split}", ["distribute_nine"])
            for style in styles
            for split in ("systematicity", "productivity", "localism")
        ]
    arms = [ARMS[0], arm("new", skill=0.9, measures=["perception/size", "reasoning/color"])]
    return made_up.ablation("s", arms, datasets, n_seeds=2, table=form)


@pytest.mark.parametrize("form", FORMS)
def test_a_form_holds_all_our_cells_and_every_number_of_its_paper(made_up, form):
    found = table(study_in_form(made_up, form), "paper")
    ours, quoted = (
        [number for row in rows for cell in row[1:-1] for number in numbers_of(cell)]
        for rows in (found.rows[:2], found.rows[2:])
    )
    assert all(each.runs and not each.source for each in ours)
    assert [each.bold for each in ours] == [False] * (len(ours) // 2) + [True] * (len(ours) // 2)
    assert sorted(each.value for each in quoted if each.source) == sorted(
        float(each.value) for each in FORMS[form].quotes
    )
    assert not any(each.bold or each.runs for each in quoted)
    assert "laptop size" in found.caption
    assert ("on generated" in found.caption) == ("PGM" not in found.caption)


@pytest.mark.parametrize("form", ["johnny-3", "johnny-4", "johnny-5"])
def test_pgm_style_scores_stand_beside_no_published_ones(made_up, form):
    for variant in ("PGM", "generated_PGM-style"):
        data = [benchmark(each, variant, [each]) for each in PGM_REGIMES]
        arms = [arm("ACT1", solver="johnny-act1")]
        study = made_up.ablation(variant, arms, data, n_seeds=1, table=form)
        found, is_ours = table(study, "paper"), variant != "PGM"
        assert all(numbers_of(cell)[0].runs for cell in found.rows[0][1:-1])
        assert (len(found.rows) == 1) == ("PGM-style" in found.caption) == is_ours
        if form != "johnny-5":  # which has no row for ACT1
            assert (table(study, "distance") is None) == is_ours


def test_the_table_of_regimes_has_test_above_validation_and_quotes_nothing(made_up):
    regimes = {"Color": "color", "Position": "position"}
    data = [benchmark(name, f"generated_I-RAVEN_{each}", TWO) for name, each in regimes.items()]
    study = made_up.ablation("s", ARMS[:2], data, n_seeds=2, table="a-i-raven")
    found = table(study, "paper")
    assert found.header == ["Model", "Color", "Position", "Average", "n"]
    assert "our reconstruction of A-I-RAVEN's regimes" in found.caption
    scored = answers(study)
    accuracy = scored[scored.arm == ARMS[0].name].groupby(["dataset", "seed"]).correct.mean()
    expected = [text(each) for _, each in accuracy.groupby("dataset")]
    assert found.rows[0][1:4] == [*expected, text(accuracy.groupby("seed").mean())]
    assert [title.split(",")[0] for title in found.blocks.values()] == ["Test", "Validation"]
    experiment = Contents(study).experiment
    first = next(iter(experiment.groups())).score(validation=True)
    assert found.rows[2][1].numbers[0].value == pytest.approx(100 * first.mean)
    assert len(found.rows) == 4


def test_paired_cells_and_their_average(made_up):
    study = study_in_form(made_up, "johnny-1")
    found = {key[1:]: cell for key, cell in cells(study, "paper").items()}
    accuracy = answers(study).query("arm == 'new'").groupby(["dataset", "seed"]).correct.mean()
    i_raven, raven = (text(each) for _, each in accuracy.groupby("dataset"))
    assert found["new", "Average"] == f"{raven} / {i_raven}"
    assert found["Johnny ACT3", "Average"] == "99.4 / 99.6‡"
    assert found["Johnny ACT3", "3x3Grid"] == "98.1 / 99.1"
    assert (found["MRNet", "Average"], found["MRNet", "Center"]) == ("96.6 / \N{EN DASH}", "")


def test_some_layouts_make_no_average_to_set_beside_the_papers(made_up):
    study = study_in_form(made_up, "johnny-1", TWO)
    assert [bool(cell) for cell in table(study, "paper").rows[0][1:5]] == [False, True, True, False]
    assert gaps(Contents(study).experiment)[0][1].endswith(" --layout all")


def test_the_command_for_the_other_regimes_drops_the_choice_of_layouts(made_up):
    data = [benchmark("d", "PGM", ["interpolation"])]
    study = made_up.ablation("s", ARMS, data, n_seeds=1, table="johnny-4")
    command = "platform ablate table4 --layout interpolation --data 'my PGM' --layout=neutral"
    ((words, filling),) = gaps(Contents(redeclared(made_up, study, command=command)).experiment)
    assert "leaves out Extrapolation, Held-out" in words
    assert filling == "platform ablate table4 --data 'my PGM'"


def test_a_study_without_a_command_is_told_to_repeat_its_call(made_up, undrawn):
    data, fates = [benchmark("d", "RAVEN")], {("new", "d", 100): "absent"}
    study = made_up.ablation("s", ARMS, data, n_seeds=1, table="johnny-1", fates=fates)
    contents = Contents(redeclared(made_up, study, command=None))
    found = gaps(contents.experiment)
    assert [command for _, command in found] == [None, None]
    files = report_files(contents)
    for page in (files["report.md"].decode(), files["report.html"].decode()):
        assert page.count("repeat the call that made the study") == 2
        assert not any(each in page for each in ("None<", "    None", "<pre>", "platform ablate"))


def test_alans_measures_show_only_what_an_arm_reports(made_up):
    study = study_in_form(made_up, "alans-generalization")
    stored = frame(study, "evaluations").dropna(subset="measures").query("measures != '{}'")
    stored = stored[stored.dataset.str.startswith("generated_RAVEN")]
    for name, column in (("perception", "Size"), ("reasoning", "Color")):
        found = table(study, name)
        assert len(found.blocks) == 2  # one arm, and the poster
        average = dict(zip(found.header, found.rows[3], strict=True))
        assert {key for key, cell in average.items() if cell} == {"Split", column, "n"}
        values = [json.loads(each)[f"{name}/{column.lower()}"] for each in stored.measures]
        assert average[column].numbers[0].value == pytest.approx(100 * sum(values) / 6)
        n_quoted = sum(
            bool(x.source) for row in found.rows for cell in row for x in numbers_of(cell)
        )
        assert n_quoted == len(MEASURE_FORMS[name].quotes)


def test_three_published_averages_do_not_follow_from_their_cells():
    assert len(quotes()) == 654
    assert {
        (quote.model, quote.dataset, quote.value, round(mean, 2))
        for form in FORMS.values()
        for quote, mean in misprinted_averages(form).items()
    } == {
        ("Johnny ACT3", "I-RAVEN", "99.6", 99.71),
        ("ALANS-V", "I-RAVEN", "93.5", 92.1),
        ("ALANS-Ind", "RAVEN", "48.65", 49.65),
    }


def test_a_distance_is_given_only_on_the_papers_own_dataset(made_up):
    arms = [arm("SCL", "scl"), arm("narrow", "scl", changes={"model.width": 8})]
    datasets = [
        benchmark("own", "RAVEN", RAVEN_LAYOUTS),
        benchmark("generated", "generated_RAVEN"),
        benchmark("transfer", "I-RAVEN", train="RAVEN"),
    ]
    rows = table(made_up.ablation("s", arms, datasets, n_seeds=1), "distance").rows
    assert [(row[0], row[3]) for row in rows] == [("SCL", "91.6"), ("SCL", "74.2")]
    assert rows[0][-1].numbers[0].value == pytest.approx(rows[0][4].numbers[0].value - 91.6)


def test_an_average_printed_without_its_cells_needs_all_our_layouts(made_up):
    arms = [arm("PredRNet", "predrnet"), arm("Rel-Base", "rel-base")]
    datasets = [
        benchmark("all", "RAVEN-FAIR", RAVEN_LAYOUTS),
        benchmark("some", "I-RAVEN", TWO),
        benchmark("pgm", "PGM", ["extrapolation"]),
    ]
    rows = table(made_up.ablation("s", arms, datasets, n_seeds=1), "distance").rows
    assert sorted((row[0], row[1], row[3]) for row in rows) == [
        ("PredRNet", "PGM, Extrapolation", "22.9"),
        ("PredRNet", "RAVEN-FAIR, Average", "97.1"),
        ("PredRNet", "RAVEN-FAIR, Average", "97.9"),
        ("Rel-Base", "RAVEN-FAIR, Average", "93.5"),
    ]


def test_a_form_prefers_the_published_dataset_and_holds_no_arm_trained_elsewhere(made_up):
    arms = [arm("base"), replace(arm("moved"), trained_on={"real": "generated_I-RAVEN"})]
    datasets = [benchmark("made", "generated_RAVEN"), benchmark("real", "RAVEN")]
    study = made_up.ablation("s", arms, datasets, table="johnny-1")
    used = {run for row in table(study, "paper").rows for x in row for run in runs_in(x)}
    trials = frame(study, "trials").query("arm == 'base'")
    assert used == set(trials[trials.params.str.contains('"real"')].run_id)
    assert "I-RAVEN-style" in table(study, "ablation").caption


def runs_in(cell):
    return [run for number in numbers_of(cell) for run in number.runs]
