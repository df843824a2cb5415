"""Share out one comparison's error rate among all the looks that it could ever get.

The mean at n seeds has a variance in proportion to 1 / n + ratio, where `ratio` is the problems'
variance over that of one seed. Its inverse is the information. Although every look uses the same
problems, two looks correlate as the root of their informations' quotient, as in any
group-sequential test. The information merely stops growing.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from raven_reports.analysis.statistics import MOST_SEEDS, special

# Reports recompute every verdict, so a change to these three constants changes past verdicts.
# The counts are round numbers, because a raised limit is reached only if it is one of them.
COUNTS = (
    *(3, 4, 5, 6, 8),
    *(10, 12, 15, 20, 25, 30, 40, 50, 60, 80),
    *(100, 120, 150, 200, 250, 300, 400, 500, 600, 800, MOST_SEEDS),
)
_RISE = 2.0  # up to the first limit, a look's level grows as this power of the information
_FALL = 3.0  # beyond it, the level falls as this power


def all_looks(first_limit: int) -> tuple[int, ...]:
    """Return the seed counts of every look, however far the limit may be raised."""
    return tuple(sorted({*COUNTS, first_limit}))


@lru_cache(maxsize=1024)
def tails(first_limit: int, ratio: float, alpha: float) -> dict[int, float]:
    """Return each look's one-sided level, such that all looks and both sides add up to `alpha`."""
    counts, information, shape = _course(first_limit, ratio)
    peak = alpha / 2
    for _ in range(16):  # the error is nearly in proportion to the peak, so this converges fast
        peak *= alpha / _error(counts, information, peak * shape)
    return dict(zip(all_looks(first_limit), (peak * shape).tolist(), strict=True))


def overall_error(first_limit: int, ratio: float, n_seeds: int, tail: float) -> float:
    """Return the `alpha` for which the look at `n_seeds` has this level. It inverts `tails`."""
    counts, information, shape = _course(first_limit, ratio)
    peak = tail / shape[counts == n_seeds].item()
    return min(1.0, _error(counts, information, peak * shape)) if peak < 0.5 else 1.0


def _course(first_limit: int, ratio: float) -> tuple[NDArray, NDArray, NDArray]:
    """Return each look's seeds, its information, and its level relative to the first limit's."""
    counts = np.array(all_looks(first_limit))
    information = 1 / (1 / counts + ratio)
    share = information * (1 / first_limit + ratio)
    return counts, information, np.minimum(share**_RISE, share**-_FALL)


def _error(counts: NDArray, information: NDArray, levels: NDArray) -> float:
    """Bound the chance that any look errs, by the chances that a look errs and the last did not.

    That is the bound of Hunter and Worsley, with bivariate normal probabilities from Owen's T.
    """
    z = -special().ndtri(levels)
    t = -special().stdtrit(counts - 1, levels)
    # An estimated variance moves between looks too, which makes them less alike. Each step is
    # stretched for that by the quotient of the critical values, a rule checked by simulation.
    stretch = np.sqrt(1 + information / counts * ((t / z) ** 2 - 1))
    step = np.diff(np.log(information)) * stretch[1:]
    correlation, spread = np.exp(-step / 2), np.sqrt(-np.expm1(-step))
    before, after = z[:-1], z[1:]
    fresh = (
        np.diff(levels) / 2
        + special().owens_t(before, (after / before - correlation) / spread)
        + special().owens_t(after, (before / after - correlation) / spread)
    )
    return float(2 * (levels[0] + fresh.sum()))
