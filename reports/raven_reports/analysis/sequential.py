"""Decide a comparison from as few seeds as it needs, although it is looked at again and again.

Every verdict is read off one interval. The intervals of all comparisons at all looks hold together
with probability 1 - ALPHA, so that is also the chance that no verdict is false.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

from raven_reports.analysis.boundary import COUNTS, all_looks, overall_error, tails
from raven_reports.analysis.statistics import ALPHA, MOST_SEEDS, Difference, least_tail, special

Verdict = Literal["open", "better", "worse", "equivalent", "out of budget"]

FEWEST_SEEDS = COUNTS[0]
_DOUBT = 0.05  # the one-sided level of the limits at which estimated variances are taken
_INWARD = 1.8  # beyond the margin the two tails weigh 1.8 and 0.2, and within it 1 and 1
_HOPE = 0.1  # the one-sided level of the range in which further seeds may yet put the mean


@dataclass(frozen=True, kw_only=True)
class State:
    """Describes a comparison at the look that ended it, or else at its latest look."""

    verdict: Verdict
    difference: Difference
    interval: tuple[float, float]  # corrected for the looks and for the comparisons
    p: float  # corrected likewise, and below ALPHA just if the verdict is "better" or "worse"
    next_look: int | None  # None once decided; if out of budget, the least limit worth setting

    @property
    def n_seeds(self) -> int:
        return self.difference.n_seeds


@dataclass(frozen=True, kw_only=True)
class Design:
    """Says when to look at a study's comparisons, and what each look allows one to conclude.

    The first limit fixes every look and its level, up to MOST_SEEDS. A later limit only says how
    far to go, so it may be chosen with the results in view.

    >>> Design(margin=0.01, n_comparisons=3, limits=(16, 30)).looks
    (3, 4, 5, 6, 8, 10, 12, 15, 16, 20, 25, 30)
    """

    margin: float | None  # as a fraction; without one, nothing is ever "equivalent"
    n_comparisons: int  # all that are declared, run or not
    limits: tuple[int, ...]  # each `max_seeds` that has been in force, from the first look on

    def __post_init__(self) -> None:
        if self.margin is not None and not 0 < self.margin < 1:
            raise ValueError(f"The margin must be a fraction between 0 and 1, not {self.margin}.")
        if self.n_comparisons < 1:
            raise ValueError(f"There must be at least one comparison, not {self.n_comparisons}.")
        if not self.limits:
            raise ValueError("There must be a limit on the number of seeds.")
        for limit in self.limits:
            if not FEWEST_SEEDS <= limit <= MOST_SEEDS:
                raise ValueError(
                    f"The limit must be from {FEWEST_SEEDS} to {MOST_SEEDS} seeds, not {limit}."
                )
        for earlier, later in pairwise(self.limits):
            if later < earlier:
                raise ValueError(
                    f"The limit of {earlier} seeds can be raised, but not lowered to {later}."
                )

    @property
    def looks(self) -> tuple[int, ...]:
        """Return the seed counts at which to look. A raised limit may lie beyond the last."""
        return tuple(count for count in all_looks(self.limits[0]) if count <= self.limits[-1])

    def state(self, difference_at: Callable[[int], Difference], n_seeds: int) -> State | None:
        """Replay the looks that `n_seeds` complete seeds allow, or return None before the first.

        `difference_at(n)` gives the difference on the first n seeds, in an order fixed beforehand.
        It is not called beyond the look that decides.
        """
        latest = None
        for count in self.looks:
            if count > n_seeds:
                break
            latest = difference_at(count)
            if latest.n_seeds != count:
                raise ValueError(f"The look at {count} seeds was given {latest.n_seeds} seeds.")
            if self._verdict(latest) != "open":
                break
        return self._state(latest) if latest else None

    def resolution(self, difference: Difference) -> float:
        """Return the half-width that the interval would keep even with unlimited seeds.

        It is a low estimate, so a margin below it is out of reach on this test set.
        """
        endless = replace(
            difference,
            n_seeds=10**12,
            seed_variance=0,
            answer_variance=0,
            problem_variance=_least_problem_variance(difference),
            problem_doubt=0,
        )
        # No look's level exceeds the first limit's, so that gives the narrowest interval.
        seed_variance = max(difference.seed_variance, difference.answer_variance)
        ratio = _rounded_ratio(difference.problem_variance, seed_variance)
        levels = self._tails(ratio, _INWARD if self.margin else 1)
        return endless.outer_reach(levels[self.limits[0]])

    def too_few_problems(self, difference: Difference) -> bool:
        """Say whether the test set seems too small for any number of seeds to decide this.

        That is so if the mean, wherever further seeds are likely to take it, stays too near zero
        to stand out and too near the margin to fit within it. It is advice, and no verdict.
        """
        n_seeds, size = difference.n_seeds, abs(difference.mean)
        error = math.sqrt(max(difference.seed_variance, difference.answer_variance) / n_seeds)
        drift = float(-special().stdtrit(n_seeds - 1, _HOPE)) * error
        resolution = self.resolution(difference)
        may_fit = self.margin is not None and max(0, size - drift) + resolution < self.margin
        return not may_fit and size + drift <= resolution

    def _tails(self, ratio: float, weight: float = 1) -> dict[int, float]:
        # Equal shares, with none passed on, keep a comparison independent of the others' pace.
        return tails(self.limits[0], ratio, weight * ALPHA / self.n_comparisons)

    def _interval(self, difference: Difference) -> tuple[float, float]:
        return -self._upper_end(difference, -difference.mean), self._upper_end(
            difference, difference.mean
        )

    def _upper_end(self, difference: Difference, mean: float) -> float:
        """Return the largest true difference that its own test does not reject.

        Within the margin that test has equal tails. From the margin outwards it has most of its
        level on the side of zero, which makes "equivalent" nearly as cheap as two one-sided tests
        and still lets the interval show it. So an end may lie exactly on the margin.
        """
        ratio, margin = _cautious_ratio(difference), self.margin or math.inf

        def tail(weight: float) -> float:
            return self._tails(ratio, weight)[difference.n_seeds]

        # An end that excludes zero rests on problems that were seen, so it needs no allowance.
        end = mean + difference.reach(tail(1))
        if end <= -margin:
            return min(-margin, mean + difference.reach(tail(2 - _INWARD)))
        if end < 0:
            return end
        end = mean + difference.outer_reach(tail(1))
        return end if end < margin else max(margin, mean + difference.outer_reach(tail(_INWARD)))

    def _fits(self, low: float, high: float) -> bool:
        return self.margin is not None and -self.margin <= low and high <= self.margin

    def _verdict(self, difference: Difference) -> Verdict:
        low, high = self._interval(difference)
        if low > 0:
            return "better"
        if high < 0:
            return "worse"
        if self._fits(low, high):
            return "equivalent"
        return "out of budget" if difference.n_seeds == self.looks[-1] else "open"

    def _state(self, difference: Difference) -> State:
        verdict, interval = self._verdict(difference), self._interval(difference)
        first_limit, n_seeds = self.limits[0], difference.n_seeds
        tail = least_tail(lambda tail: abs(difference.mean) > difference.reach(tail))
        p = overall_error(first_limit, _cautious_ratio(difference), n_seeds, tail)
        later = (count for count in all_looks(first_limit) if count > n_seeds)
        return State(
            verdict=verdict,
            difference=difference,
            interval=interval,
            p=min(1.0, self.n_comparisons * p),
            next_look=next(later, None) if verdict in ("open", "out of budget") else None,
        )


def _least_problem_variance(difference: Difference) -> float:
    """Return a lower confidence limit. The estimate's own variance is twice `problem_doubt`."""
    error = math.sqrt(2 * difference.problem_doubt)
    return max(0.0, difference.problem_variance + float(special().ndtri(_DOUBT)) * error)


def _cautious_ratio(difference: Difference) -> float:
    """Return a low estimate of the problems' variance over one seed's.

    A high ratio makes the looks alike and so the levels lenient, which seeds that agree by luck
    must not bring about.
    """
    df = difference.n_seeds - 1
    most = difference.seed_variance * df / special().chdtri(df, 1 - _DOUBT)
    seed_variance = max(most, difference.answer_variance)
    return _rounded_ratio(_least_problem_variance(difference), seed_variance)


def _rounded_ratio(problem_variance: float, seed_variance: float) -> float:
    """Round the ratio down to a power of two up to 64, so that few boundaries are computed."""
    if problem_variance <= seed_variance / 4096:
        return 0.0
    if problem_variance >= seed_variance * 64:
        return 64.0
    return 2.0 ** math.floor(math.log2(problem_variance / seed_variance))
