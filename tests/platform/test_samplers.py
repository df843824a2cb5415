"""What each sampler and pruner decides, and that a search goes on from Parquet under each."""

import math
from itertools import count, product
from types import SimpleNamespace

import optuna
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import raven_platform as rp
from cheap import cheap_study, run_cheap
from raven_platform.study.settings import SearchSettings
from raven_platform.trials.pruners import Median
from raven_platform.trials.samplers import Outcome, Sampler
from raven_reports.store import Results, Trial

pytestmark = pytest.mark.usefixtures("unguarded")

SAMPLERS = ["tpe", "random", "grid", "qmc", "gp"]
STEPPED = {
    "model.spare": {"low": 0.1, "high": 0.3, "step": 0.2},
    "model.kind": {"choices": ["a", "b"]},
    "model.width": {"low": 2, "high": 6, "step": 4, "when": {"model.kind": "b"}},
}
POINTS = [
    {"model.spare": spare, **rest}
    for spare, rest in product(
        (0.1, 0.3),
        ({"model.kind": "a"}, *({"model.kind": "b", "model.width": x} for x in (2, 6))),
    )
]
BOWL = {
    "model.spare": {"low": -5, "high": 5},
    "train.lr": {"low": 1e-5, "high": 1, "log": True},
    "model.kind": {"choices": ["a", "b", "c"]},
}


def bowl(params):
    depth = (params["model.spare"] - 2) ** 2 + (math.log10(params["train.lr"]) + 3) ** 2
    return -depth - 2 * (params["model.kind"] != "b")


def searched(setup, n_trials, objective=bowl):
    sampler, outcomes = Sampler(setup), []
    for number in range(n_trials):
        params = sampler.propose(outcomes, lambda x: all(x != o.trial.params for o in outcomes))
        trial = Trial(
            study_id="",
            study="",
            phase="search",
            number=number,
            run_id="",
            seed=0,
            params=params,
            state="complete",
        )
        outcomes.append(Outcome(trial, (objective(params),)))
    return [each.trial.params for each in outcomes]


def best_found(tmp_path, sampler, seed, n_trials):
    study = cheap_study(tmp_path, {"space": BOWL, "search.sampler": sampler, "seed": seed})
    return max(map(bowl, searched(study.setup, n_trials)))


@pytest.mark.slow
def test_our_tpe_finds_values_as_good_as_plain_optunas(tmp_path):
    optuna.logging.set_verbosity(optuna.logging.WARNING)

    def plain(seed):
        def objective(trial):
            trial.suggest_float("model.spare", -5, 5)
            trial.suggest_float("train.lr", 1e-5, 1, log=True)
            trial.suggest_categorical("model.kind", ["a", "b", "c"])
            return bowl(trial.params)

        sampler = optuna.samplers.TPESampler(seed=seed)
        study = optuna.create_study(direction="maximize", sampler=sampler)
        study.optimize(objective, n_trials=50)
        return study.best_value

    ours, blind = (
        [best_found(tmp_path, x, seed, 50) for seed in range(20)] for x in ("tpe", "random")
    )
    theirs = list(map(plain, range(20)))
    assert stats.mannwhitneyu(ours, theirs, alternative="less").pvalue > 0.1
    assert stats.mannwhitneyu(blind, theirs, alternative="less").pvalue < 0.01


@pytest.mark.slow
def test_a_gaussian_process_homes_in(tmp_path):
    assert best_found(tmp_path, "gp", 0, 20) > -0.3 > best_found(tmp_path, "random", 0, 20)


def test_quasi_random_points_fill_a_range_evenly(tmp_path):
    space = {"model.spare": {"low": 0, "high": 16}, "train.lr": {"low": 1, "high": 17}}
    setup = cheap_study(tmp_path, {"space": space, "search.sampler": "qmc"}).setup
    points = searched(setup, 16, lambda _: 0)
    for key, declared in space.items():
        assert sorted(int(x[key] - declared["low"]) // 2 for x in points) == sorted([*range(8)] * 2)


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.parametrize("sampler", SAMPLERS)
@pytest.mark.usefixtures("undrawn")
def test_a_search_killed_again_and_again_has_the_trials_of_an_unbroken_one(
    sampler, tmp_path, monkeypatch
):
    search = {"sampler": sampler, "random_trials": 2, "enqueue": [{"model.width": 6}]}
    content = {"space": STEPPED, "search": search | {"trials": 6}}
    (tmp_path / "whole").mkdir()
    whole = run_cheap(tmp_path / "whole", content).record.trials
    put, n_kills = Results.put_trial, 0

    def put_or_die(results, trial):
        # By turns the driver dies before and after a write, and so in every state of a trial.
        if (index := next(writes)) == 3 and n_kills % 2:
            raise Killed
        put(results, trial)
        if index == 3:
            raise Killed

    monkeypatch.setattr(Results, "put_trial", put_or_die)
    for budget in (3, 6):
        while True:
            writes = count(n_kills % 3)
            try:
                broken = run_cheap(tmp_path, content, {"search.trials": budget}).record.trials
                break
            except Killed:
                n_kills += 1
    ours, theirs = ([x for x in each if x.phase == "search"] for each in (broken, whole))
    assert n_kills >= 6
    assert ours == theirs
    assert sorted(map(repr, map(dict.items, POINTS))) == sorted(
        repr({key: x.params[key] for key in STEPPED if key in x.params}.items()) for x in ours
    )
    assert (ours[0].params["model.kind"], ours[0].params["model.width"]) == ("b", 6)


@pytest.mark.usefixtures("undrawn")
def test_a_grid_needs_no_budget_and_grows_with_its_choices(tmp_path):
    def widths(choices):
        content = {"space": {"model.width": {"choices": choices}}, "search.sampler": "grid"}
        return [
            x.params["model.width"] for x in run_cheap(tmp_path, content).record.phase("search")
        ]

    first = widths([1, 2, 3])
    assert sorted(first) == [1, 2, 3]
    assert widths([1, 2, 3, 4]) == [*first, 4]
    assert widths([3, 4, 5]) == [*first, 4, 5]


@pytest.mark.usefixtures("undrawn")
def test_enqueued_settings_go_first_also_in_a_study_that_has_begun(tmp_path):
    known = {"model.spare": 1.23456, "train.lr": 0.01, "model.kind": "c"}
    notes = []

    def trials(enqueue, budget, **overrides):
        content = {"space": BOWL, "search": {"enqueue": enqueue, "trials": budget}}
        done = run_cheap(tmp_path, content, overrides, on_event=notes.append)
        return [each.params for each in done.record.phase("search")]

    first = trials([known], 2)
    assert first[0] == known
    more = [known, {"model": {"spare": -1}}]
    assert trials(more, 2) == first
    assert any("search.enqueue, 1 could not" in getattr(each, "text", "") for each in notes)
    assert [each["model.spare"] for each in trials(more, 3)[2:]] == [-1]
    assert trials([known], 1, **{"model.kind": "a"}) == [{"model.spare": 1.23456, "train.lr": 0.01}]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"search.sampler": "cmaes"}, "'tpe', 'random', 'grid', 'qmc' or 'gp'"),
        ({"search.sampler": "grid"}, "a grid needs `choices` or a `step` for model.spare"),
        ({"search.enqueue": [{"model.spare": 9}]}, "model.spare=9 lies outside the space"),
        ({"search.enqueue": [{"train.steps": 9}]}, "train.steps is not searched"),
        ({"search.enqueue": [{"train.lrr": 9}]}, "did you mean train.lr"),
        (
            {"space": STEPPED, "search.enqueue": [{"model.kind": "a", "model.width": 2}]},
            "model.width has no effect when model.kind is a",
        ),
        ({"space": {"model.spare": {"low": 0, "high": 1, "step": 0.3}}}, "do not end at 1"),
        ({"space": {"model.spare": {"low": 0, "high": 1, "step": 0}}}, "greater than 0"),
        ({"space": {"model.width": {"low": 1, "high": 4, "step": 1.5}}}, "valid integer"),
        ({"space": {"train.lr": {"low": 1, "high": 4, "step": 1, "log": True}}}, "not both"),
        ({"space": {"data.size": {"low": 8, "high": 80}}}, "at most 16"),
        ({"space": {"data.count": {"choices": [10, 20]}}}, "data.size can"),
        (
            {
                "space": {"model.spare": {"low": 0, "high": 1, "step": 1e-9}},
                "search.sampler": "grid",
            },
            "at most 100,000 points",
        ),
    ],
)
def test_a_slip_in_a_search_is_refused(content, message, tmp_path):
    with pytest.raises(rp.InputError, match=message):
        cheap_study(tmp_path, {"space": BOWL} | content)


@settings(derandomize=True, max_examples=30, database=None, deadline=None)
@given(st.lists(st.lists(st.integers(0, 9), min_size=4, max_size=4), min_size=8, max_size=14))
def test_the_median_pruner_decides_as_optunas_does(curves):
    spec = SimpleNamespace(late_step=0, train=SimpleNamespace(steps=5))
    ours, ended = Median(SearchSettings(first_rung=0.4)), []
    pruner = optuna.pruners.MedianPruner(n_warmup_steps=2)
    study = optuna.create_study(direction="maximize", pruner=pruner)
    for number, curve in enumerate(curves):
        asked, state = study.ask(), "complete"
        for step, accuracy in enumerate(curve, start=1):
            asked.report(accuracy, step)
            assert ours.falls_behind(number, spec, step, accuracy, ended) == asked.should_prune()
            if asked.should_prune():
                state = "pruned"
                break
        study.tell(asked, *([0] if state == "complete" else [None, optuna.trial.TrialState.PRUNED]))
        ended.append(SimpleNamespace(number=number, state=state))


@pytest.mark.slow
@pytest.mark.parametrize(("pruner", "prunes"), [("asha", True), ("median", True), ("none", False)])
@pytest.mark.usefixtures("undrawn")
def test_the_named_pruner_acts(pruner, prunes, tmp_path):
    space = {"model.width": {"low": 1, "high": 40}}
    done = run_cheap(tmp_path, {"space": space, "search": {"pruner": pruner, "trials": 14}})
    assert ("pruned" in set(done.trials.state)) == prunes


def test_steps_give_the_decimals_that_were_meant(tmp_path):
    space = {"model.spare": {"low": 0.1, "high": 0.7, "step": 0.1}}
    points = searched(cheap_study(tmp_path, {"space": space}).setup, 7, lambda _: 0)
    assert sorted(each["model.spare"] for each in points) == [0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7]
