"""Verdicts reached in rounds hold their error rates, and can be replayed."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import special, stats

import seeds_until_decided as simulation
from raven_reports.analysis.boundary import all_looks, overall_error, tails
from raven_reports.analysis.sequential import Design
from raven_reports.analysis.statistics import Difference, paired_difference
from seeds_until_decided import EQUIVALENT, any_arm, auto, differs, middling, simulate

DESIGN = Design(margin=0.01, n_comparisons=3, limits=(30,))


def steady(mean, seed_sd=0.01, problem_sd=0.0):
    """Return a comparison whose estimates are the same at every number of seeds."""
    return lambda n_seeds: Difference(
        mean=mean, n_seeds=n_seeds, seed_variance=seed_sd**2, problem_variance=problem_sd**2
    )


def first_seeds(differences):
    return lambda n_seeds: paired_difference([differences[:n_seeds]])


@pytest.mark.parametrize(
    ("limits", "looks"),
    [
        ((3,), (3,)),
        ((7,), (3, 4, 5, 6, 7)),
        ((7, 12), (3, 4, 5, 6, 7, 8, 10, 12)),
        ((7, 9, 14), (3, 4, 5, 6, 7, 8, 10, 12)),
    ],
)
def test_only_the_first_limit_adds_a_look_of_its_own(limits, looks):
    assert replace(DESIGN, limits=limits).looks == looks


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"margin": 1}, "fraction between 0 and 1, not 1"),
        ({"margin": math.nan}, "not nan"),
        ({"n_comparisons": 0}, "at least one comparison"),
        ({"limits": ()}, "must be a limit"),
        ({"limits": (2,)}, "from 3 to 1000 seeds, not 2"),
        ({"limits": (30, 1001)}, "not 1001"),
        ({"limits": (30, 20)}, "not lowered to 20"),
    ],
)
def test_an_impossible_design_is_refused(change, message):
    with pytest.raises(ValueError, match=message):
        replace(DESIGN, **change)


@pytest.mark.parametrize(
    ("comparison", "verdict", "n_seeds", "next_look"),
    [
        (steady(0.1), "better", 5, None),
        (steady(-0.1), "worse", 5, None),
        (steady(0), "equivalent", 15, None),
        (steady(0, seed_sd=0.05), "out of budget", 30, 40),
    ],
)
def test_each_ending(comparison, verdict, n_seeds, next_look):
    state = DESIGN.state(comparison, 100)
    assert (state.verdict, state.n_seeds, state.next_look) == (verdict, n_seeds, next_look)


def test_seeds_between_looks_wait_for_the_next():
    assert DESIGN.state(steady(0), 2) is None
    state = DESIGN.state(steady(0), 7)
    assert (state.verdict, state.n_seeds, state.next_look) == ("open", 6, 8)


def test_a_look_with_a_seed_missing_is_refused():
    with pytest.raises(ValueError, match="look at 4 seeds was given 3"):
        DESIGN.state(first_seeds(np.eye(3, 50)), 4)


def test_a_real_difference_within_the_margin_is_called_better():
    state = DESIGN.state(steady(0.005, seed_sd=1e-6), 3)
    assert (state.verdict, state.interval[1] < DESIGN.margin) == ("better", True)


def test_without_a_margin_nothing_is_equivalent():
    assert replace(DESIGN, margin=None).state(steady(0, 0), 30).verdict == "out of budget"


def test_later_seeds_and_a_raised_limit_leave_a_verdict_as_it_was():
    differences = np.random.default_rng(0).normal(0.1, 0.1, (60, 200))
    decided = DESIGN.state(first_seeds(differences), 30)
    assert decided.verdict == "better"
    differences[decided.n_seeds :] = -1
    assert replace(DESIGN, limits=(30, 60)).state(first_seeds(differences), 60) == decided


def test_a_raised_limit_decides_what_was_out_of_budget():
    assert DESIGN.state(steady(0.01, 0.02), 100).verdict == "out of budget"
    assert replace(DESIGN, limits=(30, 100)).state(steady(0.01, 0.02), 100).verdict == "better"


@pytest.mark.parametrize("problem_sd", [0, 0.001])
def test_p_and_the_interval_agree_with_the_verdict(problem_sd):
    means = np.linspace(-0.02, 0.02, 81)
    states = [DESIGN.state(steady(mean, 0.012, problem_sd), 20) for mean in means]
    assert {state.verdict for state in states} == {"better", "worse", "equivalent", "open"}
    for state in states:
        (low, high), different = state.interval, state.verdict in ("better", "worse")
        assert low < state.difference.mean < high
        assert (state.p < 0.05) == different == (low > 0 or high < 0)
        assert (state.verdict == "equivalent") == (not different and -0.01 <= low < high <= 0.01)


def test_arms_that_agree_on_a_few_problems_are_not_yet_equivalent():
    few, many = (first_seeds(np.zeros((30, n_problems))) for n_problems in (100, 5000))
    assert DESIGN.state(few, 30).verdict == "out of budget"
    assert DESIGN.too_few_problems(few(3))
    assert DESIGN.state(many, 30).verdict == "equivalent"
    assert not DESIGN.too_few_problems(many(3))


@pytest.mark.parametrize(
    ("comparison", "hopeless"),
    [
        (steady(0, 0.005, 0.02), True),
        (steady(0.1, 0.005, 0.02), False),  # the effect is large
        (steady(0, 0.1, 0.02), False),  # it may yet prove to be
        (steady(0, 0.001, 0.002), False),  # the margin is within reach
    ],
)
def test_a_small_test_set_is_pointed_out_only_if_it_stands_in_the_way(comparison, hopeless):
    assert DESIGN.too_few_problems(comparison(3)) == hopeless


@pytest.mark.parametrize("ratio", [0, 0.25])
def test_the_error_is_the_sum_of_bivariate_normal_probabilities(ratio):
    counts = np.array(all_looks(30))
    levels = np.array(list(tails(30, ratio, 0.05).values()))
    z, t, variance = stats.norm.isf(levels), stats.t.isf(levels, counts - 1), 1 / counts + ratio
    stretch = np.sqrt((t**2 / counts + z**2 * ratio) / variance) / z
    rho = (variance[1:] / variance[:-1]) ** (stretch[1:] / 2)
    after = z[1:] + np.linspace(0, 4, 20_001)[:, None]
    stayed = special.ndtr((z[:-1] - rho * after) / np.sqrt(1 - rho**2))
    fresh = np.trapezoid(stats.norm.pdf(after) * stayed, after, axis=0)
    assert 2 * (levels[0] + fresh.sum()) == pytest.approx(0.05, rel=1e-3)
    assert overall_error(30, ratio, 5, levels[2]) == pytest.approx(0.05)


@pytest.mark.parametrize("n_comparisons", [1, 16_000])
@pytest.mark.parametrize("first_limit", [3, 30, 1000])
def test_repeated_t_tests_use_up_their_error_rate_and_no_more(first_limit, n_comparisons):
    assert 0.85 < simulation.boundary_error(first_limit, 0.05 / n_comparisons, 5000) < 1.04


@pytest.mark.parametrize("ratio", [0, 0.1, 10])
def test_seeds_that_agree_by_luck_raise_few_false_alarms(ratio):
    ended = auto(simulation.simulate_normal(ratio, 3, 60, 2000), None, (30, 60))
    assert any_arm(differs(ended.verdict)) < 0.06


@cache
def at_zero_and_at_the_margin(noise):
    if noise == "blind spots":
        model, margin = simulation.blind_spots, 0.04
    else:
        model, margin = middling(noise), 5 * simulation.standard_error(noise, 15)
    data = simulate(model, [0, 0, -margin, -margin], 25, 500)
    return data.arms(0, 1), data.arms(2, 3), margin


@pytest.mark.slow
@pytest.mark.parametrize("noise", [*simulation.NOISES, "blind spots"])
def test_verdicts_are_seldom_false_although_the_limit_is_raised(noise):
    equal, apart, margin = at_zero_and_at_the_margin(noise)
    alarms, edge = auto(equal, None, (15, 25)), auto(apart, margin, (15, 25))
    assert any_arm(differs(alarms.verdict)) < 0.07
    assert any_arm(edge.verdict == EQUIVALENT) < 0.07
    assert simulation.misses(edge, -margin) < 0.07
    assert any_arm(simulation.fixed(apart, margin, 10) == EQUIVALENT) < 0.07
    assert np.mean(auto(equal, margin, (15, 25)).verdict == EQUIVALENT) > 0.6


@pytest.mark.slow
def test_uncorrected_looks_would_fail_that_simulation():
    equal, _, _ = at_zero_and_at_the_margin("seeds")
    ended = simulation.follow(equal, None, all_looks(15)[:10], lambda look, weight: 0.025 / 2)
    assert any_arm(differs(ended.verdict)) > 0.1


@pytest.mark.slow
def test_it_takes_fewer_runs_than_fixed_seeds_of_the_same_power():
    small = 5 * simulation.standard_error("seeds", 30)
    data = simulate(middling("seeds"), [3 * small, small, 0], 40, 1000)
    power, _, saved = simulation.saving(data, small, auto(data, small, (30,)))
    assert power > 0.9
    assert saved > 0.15
