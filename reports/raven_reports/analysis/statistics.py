"""Test a paired difference, with both seeds and test problems taken as random."""

import bisect
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000
_CAUTION = 0.75  # confidence of the upper limit at which the seeds' term enters the df
_LEAST_TAIL = 1e-30


def special() -> ModuleType:
    """Import scipy's distribution functions on first use, since `platform status` needs none."""
    return import_module("scipy.special")


@dataclass(frozen=True, kw_only=True)
class Difference:
    """Holds a mean difference, whose variance is `seed_variance / n_seeds + problem_variance`."""

    mean: float
    n_seeds: int
    seed_variance: float  # of one seed's mean difference, on these very problems
    problem_variance: float  # from the draw of the problems, which no number of seeds reduces
    problem_doubt: float = 0  # that term's part of Satterthwaite's denominator
    answer_variance: float = 0  # what `seed_variance` would be if seeds had no effect of their own
    n_problems: float = math.inf  # one over the weight in `mean` of the weightiest problem

    @property
    def standard_error(self) -> float:
        return math.sqrt(self.seed_variance / self.n_seeds + self.problem_variance)

    @property
    def df(self) -> float:
        """Return Satterthwaite's degrees of freedom, with the seeds' term at its upper limit.

        That is a 75% confidence limit. Few seeds often agree by luck. The plain formula then both
        narrows the interval and takes it for well estimated, and calls equal arms different up to
        7.8% of the time at three seeds.
        """
        seed_df = self.n_seeds - 1
        seeds = self.seed_variance / self.n_seeds * seed_df / special().chdtri(seed_df, _CAUTION)
        doubt = seeds**2 / seed_df + self.problem_doubt
        return max(seed_df, (seeds + self.problem_variance) ** 2 / doubt) if doubt else seed_df

    @property
    def interval(self) -> tuple[float, float]:
        margin = self._margin(1 - ALPHA / 2)
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        tails = [
            2 * special().stdtr(df, -abs(self.mean) / error) for error, df in self._tests if error
        ]
        return float(max(tails, default=self.mean == 0))

    def reach(self, tail: float) -> float:
        """Return a distance that the mean's error exceeds with probability `tail` on each side.

        Satterthwaite's approximation fails far out in the tails, where few seeds agree by luck.
        Banerjee's bound, in which each term has its own quantile, holds at any level.
        """
        seeds = special().stdtrit(self.n_seeds - 1, tail) ** 2 * self.seed_variance / self.n_seeds
        problems = special().ndtri(tail) ** 2 * self.problem_variance
        spans = [float(-special().stdtrit(df, tail) * error) for error, df in self._tests]
        return max(math.sqrt(seeds + problems), *spans)

    def outer_reach(self, tail: float) -> float:
        """Return `reach` with an allowance for rare problems that the test set happens to lack.

        Arms that agree on all of 100 problems may well differ on one in 100, and show no variance.
        So the problems' term becomes a score limit h, with h² = z² (problem_variance + h / P).
        """
        z = -special().ndtri(tail)
        seen, half = z**2 * self.problem_variance, z**2 / (2 * self.n_problems)
        return math.sqrt(self.reach(tail) ** 2 - seen + (half + math.sqrt(half**2 + seen)) ** 2)

    def p_equivalent(self, margin: float) -> float:
        """Return the p of two one-sided tests that the difference lies within ±margin.

        Where the mean itself lies outside, all that is said is 1.
        """
        return least_tail(lambda tail: abs(self.mean) + self.outer_reach(tail) < margin)

    def detectable(self, n_seeds: int) -> float:
        """Return the true difference that so many seeds find with probability POWER."""
        return replace(self, n_seeds=n_seeds)._margin(1 - ALPHA / 2, POWER)

    @property
    def _tests(self) -> list[tuple[float, float]]:
        """Return two standard errors with their degrees of freedom. The more cautious counts.

        Near 100%, seeds may each differ in a single answer and so show no spread at all. The
        second test allows for no seed effect, but for the noise of single answers.
        """
        floor = math.sqrt(self.answer_variance / self.n_seeds + self.problem_variance)
        return [(self.standard_error, self.df), (floor, math.inf)]

    def _margin(self, *quantiles: float) -> float:
        return float(
            max(special().stdtrit(df, quantiles).sum() * error for error, df in self._tests)
        )

    def seeds_needed(self, difference: float) -> float:
        """Return the number of seeds that detects this difference, capped at MOST_SEEDS + 1.

        The result is infinite if the test set is too small for any number of seeds.
        """
        if self.detectable(10**12) >= difference:
            return math.inf
        counts = range(2, MOST_SEEDS + 1)
        return 2 + bisect.bisect(counts, False, key=lambda n: self.detectable(n) <= difference)


def paired_difference(layouts: Sequence[NDArray[np.floating]]) -> Difference:
    """Estimate the mean difference and its variance from an array of differences per layout.

    Each array has a row for each of two or more seeds, and a column for each problem.

    Layouts are fixed and weigh alike, as in a table's average. Within each, seeds and problems are
    crossed random effects, whose components follow from the mean squares of a two-way analysis.
    """
    n_seeds = len(layouts[0])
    seed_means = np.mean([layout.mean(axis=1) for layout in layouts], axis=0)
    variance = doubt = residuals = 0.0
    for layout in layouts:
        n_problems = layout.shape[1]
        if n_problems < 2:
            continue
        centred = layout - layout.mean(axis=1, keepdims=True)
        problem_effects = centred.mean(axis=0)
        problem_df, residual_df = n_problems - 1, (n_problems - 1) * (n_seeds - 1)
        weight = 1 / (len(layouts) ** 2 * layout.size)
        problems = weight * n_seeds * np.square(problem_effects).sum() / problem_df
        residual = weight * np.square(centred - problem_effects).sum() / residual_df
        variance += problems - residual  # the seeds' term holds the residual already
        residuals += residual
        doubt += problems**2 / problem_df + residual**2 / residual_df
    return Difference(
        mean=float(seed_means.mean()),
        n_seeds=n_seeds,
        seed_variance=float(seed_means.var(ddof=1)),
        problem_variance=max(0.0, float(variance)),
        problem_doubt=float(doubt) if variance > 0 else 0.0,
        answer_variance=float(n_seeds * residuals),
        n_problems=len(layouts) * min(layout.shape[1] for layout in layouts),
    )


def least_tail(rejects: Callable[[float], bool]) -> float:
    """Return the least one-sided level at which a test rejects, or 1 if none below a half does."""
    low, high = _LEAST_TAIL, 0.5
    for _ in range(36):  # leaves a relative error of 1e-9
        middle = math.sqrt(low * high)
        low, high = (low, middle) if rejects(middle) else (middle, high)
    return high if high < 0.5 else 1.0


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction, in the order given."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return [float(each) for each in adjusted]


def verdict(mean: float, p: float | None, p_equivalent: float | None = None) -> str:
    """Say whether an arm is "better", "worse" or "equivalent", or else "inconclusive".

    A difference that is both real and within the margin is "better" or "worse", so a margin only
    ever replaces "inconclusive".
    """
    if p is not None and p < ALPHA:
        return "better" if mean > 0 else "worse"
    return "equivalent" if p_equivalent is not None and p_equivalent < ALPHA else "inconclusive"
