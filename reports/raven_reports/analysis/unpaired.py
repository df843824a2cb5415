"""Test a difference between runs that answered the same problems, but share no seeds."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from raven_reports.analysis.statistics import Difference

Answers = Sequence[NDArray[np.floating]]  # for each layout, a row a seed and a column a problem


def unpaired_difference(first: Answers, second: Answers) -> Difference:
    """Estimate the second's mean minus the first's, from two or more seeds of each.

    Each side's seeds add their own variance, as in Welch's test, and the degrees of freedom are
    cautiously those of the side with fewer. The problems are paired, as in `paired_difference`.
    """
    seed_means = [np.mean([x.mean(axis=1) for x in side], axis=0) for side in (first, second)]
    n_seeds = min(map(len, seed_means))
    of_problems = of_answers = doubt = 0.0
    for one, other in zip(first, second, strict=True):
        if (n_problems := one.shape[1]) > 1:
            weight = 1 / (len(first) ** 2 * n_problems)
            spread = weight * (other.mean(axis=0) - one.mean(axis=0)).var(ddof=1)
            noise = weight * (_noise_of_mean(one) + _noise_of_mean(other))
            of_problems += spread - noise
            of_answers += noise
            doubt += (spread**2 + noise**2 / (n_seeds - 1)) / (n_problems - 1)
    return Difference(
        mean=float(seed_means[1].mean() - seed_means[0].mean()),
        n_seeds=n_seeds,
        seed_variance=float(n_seeds * sum(each.var(ddof=1) / len(each) for each in seed_means)),
        problem_variance=max(0.0, float(of_problems)),
        problem_doubt=float(doubt) if of_problems > 0 else 0.0,
        answer_variance=float(n_seeds * of_answers),
    )


def _noise_of_mean(answers: NDArray[np.floating]) -> float:
    """Return the variance that single answers give one problem's mean over the seeds."""
    n_seeds, n_problems = answers.shape
    centred = answers - answers.mean(axis=1, keepdims=True)
    return float(centred.var(axis=0, ddof=1).sum() / (n_problems - 1) / n_seeds)
