"""Test a paired difference, with both seeds and test problems taken as random."""

import bisect
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from importlib import import_module
from types import ModuleType

import numpy as np
from numpy.typing import NDArray

ALPHA = 0.05
POWER = 0.8
MOST_SEEDS = 1000
_CAUTION = 0.75  # confidence of the upper limit at which the seeds' term enters the df


def _special() -> ModuleType:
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
        seeds = self.seed_variance / self.n_seeds * seed_df / _special().chdtri(seed_df, _CAUTION)
        doubt = seeds**2 / seed_df + self.problem_doubt
        return max(seed_df, (seeds + self.problem_variance) ** 2 / doubt) if doubt else seed_df

    @property
    def interval(self) -> tuple[float, float]:
        margin = self._margin(1 - ALPHA / 2)
        return self.mean - margin, self.mean + margin

    @property
    def p(self) -> float:
        tails = [
            2 * _special().stdtr(df, -abs(self.mean) / error) for error, df in self._tests if error
        ]
        return float(max(tails, default=self.mean == 0))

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
            max(_special().stdtrit(df, quantiles).sum() * error for error, df in self._tests)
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
    )


def holm(p_values: Sequence[float]) -> list[float]:
    """Return the p-values after Holm's correction, in the order given."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.empty(len(order))
    scaled = np.asarray(p_values)[order] * np.arange(len(order), 0, -1)
    adjusted[order] = np.maximum.accumulate(scaled).clip(max=1)
    return [float(each) for each in adjusted]


def verdict(mean: float, p: float | None) -> str:
    """Say whether an arm is "better" or "worse" than the reference, or else "inconclusive"."""
    if p is None or p >= ALPHA:
        return "inconclusive"
    return "better" if mean > 0 else "worse"
