"""The page opens with the answer, names the data once, and shows how training went."""

import html
import re

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

from made_up import MadeUp, arm, benchmark
from near_ceiling import NearCeiling
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files

CENTER = [benchmark("d", "generated_I-RAVEN")]


@pytest.fixture(scope="module")
def grid(tmp_path_factory):
    return Contents(NearCeiling(tmp_path_factory.mktemp("grid"), 300).grid(CENTER))


def content(contents, name):
    return next(each.content for each in contents.sections if each.float_name == name)


def panels(contents, name):
    content(contents, name).draw(figure := Figure())
    return {axes.get_title(): axes for axes in figure.axes}


def test_the_answer_and_one_picture_come_first_and_the_data_is_named_once(grid, undrawn):
    page = html.unescape(report_files(grid)["report.html"].decode())
    start = page[: page.index("<h2")]
    assert grid.answer[0] in start
    assert start.count("<img") == 1
    assert page.count("I-RAVEN-style") == start.count("I-RAVEN-style") == 1
    assert set(re.findall(r'href="#(.*?)"', page)) <= set(re.findall(r'id="(.*?)"', page))


def test_the_answer_follows_the_verdicts_and_not_the_means(tmp_path):
    skills = {"base": 0.6, "far": 0.9, "near": 0.605, "poor": 0.2}
    arms = [arm(name, skill=skill) for name, skill in skills.items()]
    contents = Contents(MadeUp(tmp_path, 100).ablation("s", arms, CENTER, n_seeds=4))
    cells = {row[0]: row for row in content(contents, "ablation").rows}
    assert contents.answer == [
        f"far has the highest test accuracy, {cells['far'][1]}% over 4 seeds. "
        f"The reference, base, has {cells['base'][1]}%. In points against base, "
        f"far ({cells['far'][3]}) is better; poor ({cells['poor'][3]}) is worse; "
        f"near ({cells['near'][3]}) is not shown to differ."
    ]


def test_an_answer_without_enough_results_says_so(tmp_path):
    made_up, arms = MadeUp(tmp_path, 10), [arm("a", skill=0.3), arm("b", labels=["rules"])]
    one, marks = Contents(made_up.ablation("one", arms, CENTER, n_seeds=1)).answer
    assert one.endswith("is run on too few seeds to tell.")
    assert marks.startswith("† Given rule labels")
    none = made_up.ablation(
        "none", [arm("c")], CENTER, n_seeds=1, fates={("c", "d", 100): "absent"}
    )
    assert Contents(none).answer == ["No arm has a test score yet."]
    sweep = made_up.sweep("s", 2, n_seeds=0)
    assert Contents(sweep).answer == ["After 2 trials, no settings are confirmed yet."]


def test_an_answer_counts_only_the_datasets_that_have_scores(tmp_path):
    data = [benchmark(name, f"generated_RAVEN_{name}") for name in "abcde"]
    fates = {("x", "e", 100): "absent"}
    study = MadeUp(tmp_path, 10).ablation("s", [arm("x")], data, n_seeds=1, fates=fates)
    assert Contents(study).answer == [
        "x has the highest test accuracy on 4 of 4 datasets. There is no score on 1 other dataset."
    ]


def test_a_page_names_data_that_is_not_the_studys_own(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    sweep = made_up.sweep("tuning", 2, variant="RAVEN", n_seeds=1).study_id
    contents = Contents(made_up.ablation("s", [arm("a", sweep=sweep)], CENTER, n_seeds=1))
    budget = next(each for each in contents.sections if each.name == "budget")
    assert " on RAVEN (Center)" in contents.on_page(budget).caption


def test_a_grid_has_each_arms_score_in_its_place_to_two_decimals(grid):
    scores = {row[0]: row[1] for row in content(grid, "ablation").rows}
    table = content(grid, "grid")
    assert table.header == ["τ", "K=16", "K=64", "n"]
    assert [row[:3] for row in table.rows] == [
        [tau, *(scores[f"K={size}, τ={tau}"] for size in (16, 64))] for tau in ("0.1", "1", "10")
    ]
    assert all(re.fullmatch(r"\d+\.\d\d ± \d\.\d\d", each) for each in scores.values())
    (axes,) = panels(grid, "grid-figure").values()
    means = [row[2].numbers[0].value for row in table.rows]
    assert list(axes.containers[1].lines[0].get_ydata()) == pytest.approx(means)


@pytest.mark.parametrize(
    ("figure", "panel", "line", "metric", "scale"),
    [
        ("losses", "training loss", 0, "loss/total", 1),
        ("losses", "validation loss", 0, "val/loss", 1),
        ("fit", "ACT2", 0, "train/accuracy", 100),
        ("fit", "ACT2", 1, "val/accuracy", 100),
        ("codebook", "perplexity", 0, "val/codebook_perplexity", 1),
    ],
)
def test_a_curve_is_the_mean_of_the_stored_metric(grid, figure, panel, line, metric, scale):
    trials, metrics = (
        pd.read_parquet((grid.study.results.folder / name).path) for name in ("trials", "metrics")
    )
    logged = metrics[metrics.name == metric].merge(trials[["run_id", "arm"]])
    first = next(each.name for each in grid.experiment.arms if each.name in set(logged.arm))
    wanted = scale * logged[logged.arm == first].groupby("step").value.mean()
    drawn = panels(grid, figure)[panel].lines[line]
    np.testing.assert_allclose(drawn.get_xydata(), wanted.reset_index())


def test_an_axis_stretched_towards_100_hides_no_curve(grid):
    for axes in panels(grid, "fit").values():
        low, high = axes.get_ylim()
        assert axes.get_yscale() == "function"
        assert all(low <= y <= high for line in axes.lines for y in line.get_ydata())
