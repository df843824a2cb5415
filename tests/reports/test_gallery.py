"""The error analysis on validation, from answers that are worked out by hand."""

import math
from dataclasses import replace

import pytest

from made_up import MadeUp, arm, benchmark
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.gallery import galleries_of
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files
from raven_reports.store import Prediction, Scored
from raven_reports.store.presentation import Presentation
from raven_reports.tables.composed import composed_table

# For each arm and seed, x marks the problems that it gets wrong. The last was trained on.
WRONG = {"base": ["xx..xx", "xx...x", "x....x"], "<new>": ["x.x...", "x.xx..", "..x..."]}
RULES = ["0:Size:Arithmetic"] * 2 + ["0:Type:Progression"] * 4


def ablation(folder, target=lambda name: 1):
    made_up = MadeUp(folder, 10)
    data = [benchmark("own", "RAVEN"), benchmark("far", "I-RAVEN", train="RAVEN")]
    study = made_up.ablation("s", list(map(arm, WRONG)), data)
    for trial in study.trials:
        scored = Scored(trial.run_id, study.runs[trial.run_id].dataset, "val")
        rows = [
            Prediction(
                **scored._asdict(),
                layout="center_single",
                problem=10 * at,
                choice=2 if mark == "x" else target(trial.arm),
                correct=mark != "x",
                rules=["0:Number/Position:Constant", RULES[at]],
                trained_on=at == 5,
                target=target(trial.arm),
                scores=[0, 0, math.log(3), 0, 0, 0, 0, 0],
            )
            for at, mark in enumerate(WRONG[trial.arm][trial.seed - 100])
        ]
        made_up.results.put_predictions(scored, rows)
    return made_up.record(study.study_id)


def test_rates_and_examples_by_rule(tmp_path):
    base, _ = galleries_of(Experiment(ablation(tmp_path)))  # both datasets have the same runs
    assert base.rates["Center"] == {
        "All": (pytest.approx(6 / 15), 5),
        "Arithmetic": (pytest.approx(5 / 6), 2),
        "Progression": (pytest.approx(1 / 9), 3),
    }
    assert [(x.heading, x.problem.number, x.answers[0].n_right) for x in base.mistakes] == [
        ("Center, Arithmetic", 0, 0),
        ("Center, Arithmetic", 10, 1),
        ("Center, Progression", 40, 2),
    ]
    assert base.mistakes[0].answers[0].shares == pytest.approx([0.1, 0.1, 0.3, *[0.1] * 5])


def test_a_gallery_is_not_named_after_a_dataset_that_is_only_scored(tmp_path):
    study = ablation(tmp_path).presented(Presentation(order=["far"], names={"own": "Ours"}))
    assert [each.data for each in galleries_of(Experiment(study))] == ["Ours", "Ours"]


def test_arms_disagree_where_most_of_their_seeds_do(tmp_path):
    base, new = galleries_of(Experiment(ablation(tmp_path)))
    assert base.contrast is None
    assert new.contrast[:4] == ("base", 5, 1, 1)
    shown = [(x.problem.number, *(y.choice for y in x.answers)) for x in new.contrast.examples]
    assert shown == [(10, 1, 2), (20, 2, 1)]


def test_arms_with_other_problems_are_not_compared(tmp_path):
    study = ablation(tmp_path, target=lambda name: len(name))
    assert [each.contrast for each in galleries_of(Experiment(study))] == [None, None]


def test_the_page_needs_only_parquet_and_is_absent_without_the_answers(tmp_path, undrawn):
    files = report_files(Contents(ablation(tmp_path / "with")))
    assert b'href="errors.html"' in files["report.html"]
    assert b"solved only by &lt;new&gt;" in files["errors.html"]
    assert b"<new>" not in files["errors.html"]
    study = MadeUp(tmp_path / "without", 10).sweep("s", n_trials=2, n_seeds=1)
    assert galleries_of(Experiment(study)) == []


def test_composed_answers_are_averaged_over_seeds(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    data = [benchmark("d", "I-RAVEN", train="RAVEN")]
    study = made_up.ablation("s", [arm("a"), arm("b")], data, n_seeds=2)
    assert composed_table(Experiment(study)) is None
    for trial, count in zip(study.trials, (40, 60), strict=False):
        (own,) = made_up.results.validation(trial.run_id)
        made_up.results.put_validation(trial.run_id, [replace(own, composed=count)])
    table = composed_table(Experiment(made_up.record(study.study_id)))
    assert [(row[0], row[2]) for row in table.rows] == [("a", "25.0 ± 7.1")]
    assert "I-RAVEN" not in f"{table.caption} {table.blocks}"  # which only test is of
