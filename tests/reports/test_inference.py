import math
from functools import cache

import numpy as np
import pytest
from scipy import stats

from raven_reports.analysis.statistics import Difference, holm, paired_difference, verdict

# The standard deviation of a seed's difference, and the most by which a problem favours an arm.
NOISES = {
    "seeds": (0.08, 0.0),
    "problems": (0.0, 0.6),
    "neither": (0.0, 0.0),
    "both": (0.03, 0.6),
    "mostly seeds": (0.08, 0.5),  # where plain Satterthwaite does worst
}


@cache
def simulated(*arguments, **options):
    return list(studies(*arguments, **options))


def studies(noise, n_seeds, effect=0.0, n_studies=1500, n_problems=300):
    """Yield studies that each draw their own seeds and problems, and answer right or wrong."""
    seed_sd, favour = NOISES[noise]
    rng = np.random.default_rng(n_seeds)
    for _ in range(n_studies):
        ease = rng.uniform(0.4, 0.6, n_problems)
        lead = (
            effect + rng.uniform(-favour, favour, n_problems) + rng.normal(0, seed_sd, (n_seeds, 1))
        )
        right = rng.random((2, n_seeds, n_problems)) < [ease + lead / 2, ease - lead / 2]
        yield paired_difference([right[0].astype(float) - right[1]])


@pytest.mark.slow
@pytest.mark.parametrize("n_seeds", [3, 5, 10])
@pytest.mark.parametrize("noise", NOISES)
def test_equal_arms_are_seldom_called_different(noise, n_seeds):
    verdicts = [verdict(each.mean, each.p) for each in simulated(noise, n_seeds)]
    assert 1 - verdicts.count("inconclusive") / len(verdicts) <= 0.075


@pytest.mark.slow
@pytest.mark.parametrize("noise", NOISES)
def test_five_seeds_find_an_effect_of_four_standard_errors(noise):
    standard_error = np.std([each.mean for each in simulated(noise, 5)])
    verdicts = [verdict(each.mean, each.p) for each in simulated(noise, 5, 4 * standard_error)]
    assert verdicts.count("better") / len(verdicts) >= 0.8


@pytest.mark.parametrize("n_seeds", [3, 5, 10])
def test_equal_arms_that_get_almost_everything_right_are_seldom_called_different(n_seeds):
    wrong = np.random.default_rng(0).random((1500, 2, n_seeds, 100)) < 0.005
    p_values = [paired_difference([ours.astype(float) - theirs]).p for ours, theirs in wrong]
    assert np.mean(np.less(p_values, 0.05)) <= 0.075


def test_one_answer_a_seed_is_no_proof_although_the_seeds_agree():
    found = paired_difference([np.eye(3, 2000)])
    assert found.p == pytest.approx(2 * stats.norm.sf(math.sqrt(3)), rel=0.01)
    assert found.interval[0] < 0


def test_a_test_over_seeds_alone_would_fail_that_simulation():
    p_values = [
        Difference(
            mean=each.mean, n_seeds=10, seed_variance=each.seed_variance, problem_variance=0
        ).p
        for each in simulated("both", 10)
    ]
    assert np.mean(np.less(p_values, 0.05)) > 2 * 0.075


def test_the_components_equal_those_of_a_least_squares_analysis_of_variance():
    rng = np.random.default_rng(0)
    data = rng.normal(size=(4, 9)) + rng.normal(size=(4, 1)) + 2 * rng.normal(size=9)
    seeds, problems = np.repeat(np.eye(4), 9, axis=0), np.tile(np.eye(9), (4, 1))

    def unexplained(design):
        return np.square(data.ravel() - design @ np.linalg.lstsq(design, data.ravel())[0]).sum()

    rest = unexplained(np.hstack([seeds, problems]))
    by_seed, by_problem = (unexplained(problems) - rest) / 3, (unexplained(seeds) - rest) / 8
    residual = rest / 24
    cautious = by_seed * 3 / stats.chi2.ppf(0.25, 3)
    df = (cautious + by_problem - residual) ** 2 / (
        cautious**2 / 3 + by_problem**2 / 8 + residual**2 / 24
    )
    expected = stats.t(df, data.mean(), math.sqrt((by_seed + by_problem - residual) / 36))

    found = paired_difference([data])
    assert found.df == pytest.approx(df)
    assert found.interval == pytest.approx(expected.interval(0.95))
    assert found.p == pytest.approx(2 * min(expected.cdf(0), expected.sf(0)))


def test_where_problems_favour_no_arm_it_is_the_paired_t_test():
    means = np.array([0.02, 0.05, -0.01, 0.04])
    found, expected = paired_difference([np.tile(means[:, None], 8)]), stats.ttest_1samp(means, 0)
    assert found.p == pytest.approx(expected.pvalue)
    assert found.interval == pytest.approx(tuple(expected.confidence_interval()))


def test_layouts_weigh_alike_and_their_difference_is_no_noise():
    small, large = np.tile([1.0, 0.0], (3, 5)), np.tile([0.0, -1.0, 0.0, 0.0], (3, 25))
    found = paired_difference([small, large])
    assert found.mean == pytest.approx((0.5 - 0.25) / 2)
    assert found.standard_error == pytest.approx(
        math.hypot(stats.sem(small[0]), stats.sem(large[0])) / 2
    )


def test_identical_arms_and_single_problems_give_numbers():
    same = paired_difference([np.zeros((3, 50))])
    assert (same.p, same.interval) == (1, (0, 0))
    assert paired_difference([np.array([[1.0], [0.0]])]).p == pytest.approx(0.5)


def test_holm_by_hand():
    assert holm([0.01, 0.04, 0.03, 0.005]) == pytest.approx([0.03, 0.06, 0.06, 0.02])
    assert holm([0.9, 0.6]) == [1, 1]
    assert holm([]) == []


def test_verdicts():
    cases = [(0.1, 0.01), (-0.1, 0.01), (0.1, 0.05), (0.1, None)]
    assert [verdict(*each) for each in cases] == ["better", "worse", "inconclusive", "inconclusive"]


def test_a_margin_replaces_only_inconclusive():
    cases = [(0.1, 0.01, 0.01), (0.1, 0.5, 0.01), (0.1, 0.5, 0.05)]
    assert [verdict(*each) for each in cases] == ["better", "equivalent", "inconclusive"]


@pytest.mark.parametrize("sign", [1, -1])
def test_where_problems_favour_no_arm_equivalence_is_two_one_sided_t_tests(sign):
    means = np.array([0.002, 0.005, -0.001, 0.004])
    found = Difference(
        mean=sign * means.mean(), n_seeds=4, seed_variance=means.var(ddof=1), problem_variance=0
    )
    expected = stats.ttest_1samp(means, 0.01, alternative="less").pvalue
    assert found.p_equivalent(0.01) == pytest.approx(expected)
    assert found.p_equivalent(0.002) == 1


@pytest.mark.parametrize("n_problems", [100, 1000])
def test_arms_that_never_differ_are_as_equivalent_as_the_problems_are_many(n_problems):
    found = paired_difference([np.zeros((3, n_problems))]).p_equivalent(0.01)
    assert found == pytest.approx(stats.norm.sf(math.sqrt(0.01 * n_problems)))


def test_one_answer_a_seed_is_no_proof_of_equivalence_either():
    assert paired_difference([np.eye(3, 2000)]).p_equivalent(0.0006) > 0.3


@pytest.mark.parametrize(("effect_size", "n_seeds"), [(0.2, 199), (0.5, 34), (0.8, 15), (1, 10)])
def test_seeds_needed_equal_the_textbook_sizes_for_a_paired_t_test(effect_size, n_seeds):
    noise = Difference(mean=0, n_seeds=3, seed_variance=0.01**2, problem_variance=0)
    assert noise.seeds_needed(0.01 * effect_size) == n_seeds


def test_no_number_of_seeds_makes_up_for_a_small_test_set():
    noise = Difference(mean=0, n_seeds=3, seed_variance=0.01**2, problem_variance=0.01**2)
    floor = 0.01 * (stats.norm.ppf(0.975) + stats.norm.ppf(0.8))
    assert noise.seeds_needed(0.999 * floor) == math.inf
    assert 40 < noise.seeds_needed(1.01 * floor) < 60


if __name__ == "__main__":  # the table in docs/reports.md
    for name in NOISES:
        nulls = [list(studies(name, n_seeds, n_studies=10_000)) for n_seeds in (3, 5, 10)]
        effect = 4 * np.std([each.mean for each in nulls[1]])
        found = list(studies(name, 5, effect, n_studies=10_000))
        print(name, *(f"{np.mean([x.p < 0.05 for x in each]):.1%}" for each in (*nulls, found)))
