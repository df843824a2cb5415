from itertools import count

import numpy as np
import pytest
from scipy import stats

from made_up import START, MadeUp
from raven_reports.analysis.search import (
    best_by_budget,
    edge_warnings,
    edges,
    explained_share,
    importance,
)
from raven_reports.store.declaration import Parameter, SweepDeclaration
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.rows import StudyRow, Trial
from raven_reports.store.study import StudyRecord


@pytest.fixture
def search(tmp_path):
    """Stores a sweep from its space, and from (state, value, step, params) of each trial."""
    results, ids = Results.at(Folder.at(str(tmp_path))), count()

    def stored(space, *trials, late=()):
        names = {"study_id": str(next(ids)), "study": "s"}
        declaration = SweepDeclaration(
            solver="scl",
            profile="laptop",
            layouts={},
            fixed={},
            space={key: Parameter(**each) for key, each in space.items()},
            late=late,
            search={},
        )
        for number, (state, value, step, params) in enumerate(trials):
            outcome = {"state": state, "value": value, "step": step, "params": params}
            results.put_trial(
                Trial(**names, **outcome, phase="search", number=number, run_id="r", seed=0)
            )
        row = StudyRow(**names, declaration=declaration, dataset="d", created=START)
        return StudyRecord(results, row)

    return stored


@pytest.mark.parametrize(
    ("declared", "value", "edge"),
    [
        ({"low": 0.01, "high": 10, "log": True}, 0.015, "lower"),
        ({"low": 0.01, "high": 10, "log": True}, 0.3, None),
        ({"low": 0.01, "high": 10, "log": False}, 0.3, "lower"),
        ({"low": 0.01, "high": 10, "log": True}, 6, "upper"),
        ({"low": 0, "high": 1, "log": False}, 0.0, None),
        ({"choices": [64, 16, 32]}, 64, "upper"),
        ({"choices": [64, 16, 32]}, 32, None),
        ({"choices": [16, 32]}, 32, None),
        ({"choices": ["a", "b", "c"]}, "c", None),
    ],
)
def test_edges(search, declared, value, edge):
    study = search({"x": declared}, ("complete", 0.1, 9, {}), ("complete", 0.9, 9, {"x": value}))
    assert edges(study).get("x") == edge


@pytest.mark.parametrize(
    ("widened", "tried", "new", "edge"),
    [
        ({"low": 0.001, "high": 1, "log": True}, [0.0095, 0.002, 0.01], 0.1, "upper"),
        ({"low": 1e-5, "high": 0.01, "log": True}, [0.0011, 0.002, 0.01], 1e-4, "lower"),
        ({"low": 0, "high": 1, "log": False}, [0.06, 0.5, 0.9], 0.01, "lower"),
        ({"choices": [16, 32, 64, 128]}, [64, 16, 32], 128, "upper"),
    ],
)
def test_an_edge_stays_one_until_a_trial_has_ended_beyond_it(search, widened, tried, new, edge):
    trials = [("complete", 0.9 - 0.1 * rank, 9, {"x": x}) for rank, x in enumerate(tried)]

    def after(state, late=()):
        return search({"x": widened}, *trials, (state, 0.1, 3, {"x": new}), late=late)

    assert edges(after("running")) == edges(after("pruned", late=["x"])) == {"x": edge}
    (warning,) = edge_warnings(after("running"))
    assert f"{edge} edge of what was tried ({min(tried)} to {max(tried)}). Add trials" in warning
    assert edges(after("pruned")) == edges(after("complete")) == {}


def test_the_best_by_budget_pays_for_every_trial_and_credits_only_complete_ones(search):
    trials = [
        ("pruned", 0.9, 3),
        ("complete", 0.5, 10),
        ("failed", None, 2),
        ("complete", 0.7, 10),
        ("running", 0.99, 5),
    ]
    study = search({}, *((*each, {}) for each in trials))
    assert best_by_budget(study) == [(13, 0.5), (15, 0.5), (25, 0.7)]


def test_the_explained_share_follows_from_scipys_kruskal_wallis_statistic():
    rng = np.random.default_rng(0)
    bins = rng.integers(3, size=40)
    values = bins + rng.integers(4, size=40)  # with ties
    statistic = stats.kruskal(*(values[bins == each] for each in range(3))).statistic
    assert explained_share(values, bins) == pytest.approx((statistic / 39, 2 / 39))
    assert explained_share(np.ones(6), np.arange(6) % 2).explained == 0


def test_importance_finds_the_one_setting_that_matters(tmp_path):
    study = MadeUp(tmp_path).sweep("sweep", n_trials=40, n_seeds=0)
    shares = {key: each.explained for key, each in importance(study).items()}
    assert shares.pop("train.lr") > 0.8
    assert len(shares) == 2
    assert max(shares.values()) < 0.2
    study.trials = study.trials[:5]
    assert importance(study) == {}


def test_a_late_setting_gets_no_blame_for_trials_that_were_pruned_before_it_acted(search):
    trials = [("complete", 0.5, 10, {"x": "a"}), ("complete", 0.5, 10, {"x": "b"})]
    space, trials = {"x": {"choices": ["a", "b"]}}, [*trials, ("pruned", 0.1, 3, {"x": "b"})] * 3
    assert importance(search(space, *trials))["x"].explained > 0.2
    assert importance(search(space, *trials, late=["x"]))["x"].explained == 0


def test_a_pruned_trial_ranks_below_a_complete_one_whatever_its_value(search):
    trials = [
        ("complete", 0.5, 10, {"x": "a"}),
        ("pruned", 0.9, 3, {"x": "b"}),
        ("pruned", 0.1, 3, {"x": "b"}),
    ]
    assert importance(search({"x": {"choices": ["a", "b"]}}, *trials * 3))["x"].explained > 0.7
