import numpy as np
import pandas as pd
import pytest
from scipy import stats

import raven_platform as rp
from made_up import MadeUp, arm, benchmark
from raven_reports.analysis.unpaired import unpaired_difference

DATA = [benchmark("d", "generated_I-RAVEN")]


@pytest.fixture
def made_up(tmp_path):
    return MadeUp(tmp_path / "workspace", 40)


@pytest.fixture
def results(made_up, tmp_path):
    return rp.load_results(tmp_path / "workspace")


def test_two_studies_compare_as_their_arms_would_in_one_ablation(made_up, results):
    a = arm("a", skill=0.5, seen={"center_single": [0, 1, 2]})
    b = arm("b", skill=0.9, seen={"center_single": [2, 3]})
    for name, arms in (("one", [a]), ("other", [b]), ("both", [a, b])):
        made_up.ablation(name, arms, DATA)
    (row,), wanted = (
        results.compare("one", "other").itertuples(),
        results.study("both").comparison(),
    )
    assert (row.basis, row.left_out, row.verdict) == ("seeds and problems", 4, "better")
    assert [row.mean_a, row.mean_b] == list(wanted["mean"])
    for name in ("difference", "low", "high", "p"):
        assert getattr(row, name) == pytest.approx(wanted[name][1])
    assert list(results.compare("one", "both").verdict) == ["same runs", "better"]
    assert results.compare("both", "both", arm_a="b", arm_b="a").verdict[0] == "worse"


def test_only_shared_seeds_are_paired_and_others_are_said_to_differ(made_up, results, platform):
    made_up.ablation("two", [arm("a")], DATA, n_seeds=2)
    made_up.ablation("three", [arm("b"), arm("c")], DATA)
    made_up.sweep("sweep", 1, n_seeds=3)
    shared = results.compare("two", "three")
    assert shared[["arm_b", "n_b", "n_pairs"]].values.tolist() == [["b", 3, 2], ["c", 3, 2]]
    (row,) = results.compare("two", "sweep").itertuples()
    assert (row.basis, row.n_pairs) == ("problems", 0)
    assert row.low < row.difference == pytest.approx(row.mean_b - row.mean_a)
    assert "the seeds differ" in platform("compare", "two", "sweep")[1]


def test_unpaired_seeds_have_the_standard_error_of_welchs_test():
    one, other = np.array([0.5, 0.6, 0.8]), np.array([0.7, 0.75, 0.9, 0.95, 0.6])
    found = unpaired_difference([np.tile(one[:, None], 9)], [np.tile(other[:, None], 9)])
    welch = stats.ttest_ind(other, one, equal_var=False)
    assert found.mean / found.standard_error == pytest.approx(welch.statistic)
    assert found.p >= welch.pvalue


def test_unpaired_seeds_allow_for_problems_that_favour_one_side():
    random, n_alarms = np.random.default_rng(0), 0
    for _ in range(400):
        favour = random.uniform(-0.4, 0.4, 100)
        one, other = (random.random((n, 100)) < 0.5 + x for n, x in ((8, favour), (12, -favour)))
        n_alarms += unpaired_difference([one.astype(float)], [other.astype(float)]).p < 0.05
    assert 8 <= n_alarms <= 28


def test_different_problems_are_never_subtracted(made_up, results, platform):
    made_up.ablation("one", [arm("a")], [*DATA, benchmark("e", "RAVEN")], n_seeds=1)
    made_up.ablation("other", [arm("b")], [benchmark("e", "PGM"), benchmark("f", DATA[0].test)])
    rows = results.compare("one", "other")
    assert rows[["dataset_a", "dataset_b", "basis"]].values.tolist() == [
        ["d", "f", "seeds and problems"],
        ["e", "e", "other problems"],
    ]
    assert (list(rows.difference.isna()), rows.p.isna().all()) == ([False, True], True)
    assert "on different problems" in platform("compare", "one", "other")[1]


def test_without_test_scores_or_predictions_there_is_no_difference(made_up, results):
    (run_id,) = made_up.ablation("one", [arm("a")], DATA, n_seeds=1).runs
    made_up.ablation("untested", [arm("b")], DATA, n_seeds=1, fates={("b", "d", 100): "untested"})
    made_up.ablation("tested", [arm("c")], DATA, n_seeds=1)
    made_up.lose("predictions", run_id)
    rows = pd.concat(results.compare("one", other) for other in ("untested", "tested"))
    assert list(rows.basis) == ["validation", "no predictions"]
    assert rows.difference.isna().all()
    assert rows.mean_a.iloc[0] == results.study("one").comparison().validation[0]


def test_arms_are_matched_by_name_and_bad_names_are_refused(made_up, results):
    made_up.ablation("one", [arm("a"), arm("b"), arm("c")], DATA, n_seeds=1)
    made_up.ablation("other", [arm("c"), arm("b"), arm("e")], DATA, n_seeds=1)
    made_up.sweep("begun", 1, n_seeds=0)
    assert results.compare("one", "other")[["arm_a", "arm_b"]].values.tolist() == [
        ["b"] * 2,
        ["c"] * 2,
    ]
    for other, options, message in (
        ("other", {"arm_b": "a"}, "has no arm a"),
        ("one", {}, "name two studies"),
        ("begun", {}, "has not chosen"),
    ):
        with pytest.raises(rp.InputError, match=message):
            results.compare("one", other, **options)
