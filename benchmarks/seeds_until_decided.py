"""Simulate `seeds: auto` for the tables in docs/seeds.md: its errors, its saving and its warning.

    python benchmarks/seeds_until_decided.py [N_STUDIES]

Every answer of every run is drawn. The analysis is repeated here on arrays, and each table's
verdicts and intervals are checked against the product's on a sample of the studies.
"""

import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np
from numpy.typing import NDArray
from scipy import special

from raven_reports.analysis.boundary import all_looks, tails
from raven_reports.analysis.sequential import Design
from raven_reports.analysis.statistics import ALPHA, Difference, holm, paired_difference, verdict

N_PROBLEMS = 300
LIMIT, RAISED = 30, 100
VERDICTS = ("out of budget", "better", "worse", "equivalent")
UNDECIDED, BETTER, WORSE, EQUIVALENT = range(4)

# The standard deviation of a seed's difference, and the most by which a problem favours an arm.
NOISES = {
    "none": (0.0, 0.0),
    "seeds": (0.08, 0.0),
    "problems": (0.0, 0.6),
    "both": (0.03, 0.6),
    "both, mostly seeds": (0.08, 0.5),
}

# Gives the chance of a right answer by run and problem, and the spread of a seed's own effect.
Model = Callable[[np.random.Generator, NDArray, int], tuple[NDArray, float]]


@dataclass(frozen=True)
class Differences:
    """Holds the fields of many a `Difference`, with the axes (seeds - 1, study, arm)."""

    mean: NDArray
    n_seeds: NDArray
    seed_variance: NDArray
    problem_variance: NDArray
    problem_doubt: NDArray
    answer_variance: NDArray
    n_problems: NDArray

    def __getitem__(self, index: object) -> "Differences":
        return Differences(*(getattr(self, each.name)[index] for each in fields(self)))

    def arms(self, *arms: int) -> "Differences":
        return self[..., list(arms)]

    def one(self, study: int, arm: int) -> Callable[[int], Difference]:
        return lambda n_seeds: Difference(
            **{name: each[n_seeds - 1, study, arm].item() for name, each in vars(self).items()}
        )

    def df(self) -> NDArray:
        df = self.n_seeds.flat[0] - 1
        seeds = self.seed_variance / (df + 1) * df / special.chdtri(df, 0.75)
        doubt = seeds**2 / df + self.problem_doubt
        return np.maximum(df, (seeds + self.problem_variance) ** 2 / np.maximum(doubt, 1e-300))

    def errors(self) -> tuple[NDArray, NDArray]:
        return tuple(
            np.sqrt(each / self.n_seeds + self.problem_variance)
            for each in (self.seed_variance, self.answer_variance)
        )

    def reaches(self, tail: NDArray | float) -> tuple[NDArray, NDArray]:
        """Return `reach` and `outer_reach` at one number of seeds."""
        n_seeds, z = self.n_seeds.flat[0], -special.ndtri(tail)
        levels, where = np.unique(tail, return_inverse=True)
        t = special.stdtrit(n_seeds - 1, levels)[where]
        seen, half = z**2 * self.problem_variance, z**2 / (2 * self.n_problems)
        error, floor = self.errors()
        inner = np.maximum(np.sqrt(t**2 * self.seed_variance / n_seeds + seen), z * floor)
        inner = np.maximum(inner, -special.stdtrit(self.df(), tail) * error)
        return inner, np.sqrt(inner**2 - seen + (half + np.sqrt(half**2 + seen)) ** 2)

    def ratio(self) -> NDArray:
        df = self.n_seeds.flat[0] - 1
        seeds = np.maximum(self.seed_variance * df / special.chdtri(df, 0.95), self.answer_variance)
        problems = self.problem_variance + special.ndtri(0.05) * np.sqrt(2 * self.problem_doubt)
        ratio = np.clip(problems / np.maximum(seeds, 1e-300), 2.0**-13, 64)
        return np.where(ratio > 2.0**-12, 2 ** np.floor(np.log2(ratio)), 0)


def middling(noise: str) -> Model:
    """Return runs near 50%, whose differences have the variances of test_inference.py.

    Each arm, the reference too, has its own half of each variance.
    """
    seed_sd, favour = NOISES[noise]

    def model(rng: np.random.Generator, effects: NDArray, n_studies: int) -> tuple[NDArray, float]:
        ease = rng.uniform(0.4, 0.6, (n_studies, 1, N_PROBLEMS))
        liking = rng.choice([-1, 1], (n_studies, len(effects), N_PROBLEMS)) * favour / math.sqrt(6)
        # A clipped chance would shrink an effect, so the arms straddle 50%.
        return ease + liking + effects[:, None] - effects.max() / 3, seed_sd / math.sqrt(2)

    return model


def slips(rng: np.random.Generator, effects: NDArray, n_studies: int) -> tuple[NDArray, float]:
    """Return runs near 99.5%, whose misses fall anywhere."""
    return np.broadcast_to(0.995 + effects[:, None], (n_studies, len(effects), N_PROBLEMS)), 0


def blind_spots(
    rng: np.random.Generator, effects: NDArray, n_studies: int
) -> tuple[NDArray, float]:
    """Return runs near 99.5%, in which all seeds of an arm miss the same problems."""
    return rng.random((n_studies, len(effects), N_PROBLEMS)) < 0.995 + effects[:, None], 0


def simulate(model: Model, effects: Sequence[float], n_seeds: int, n_studies: int) -> Differences:
    """Draw studies in which an arm for each effect is compared with one shared reference."""
    rng, batches = np.random.default_rng(0), []
    for start in range(0, n_studies, 100):
        chance, seed_sd = model(rng, np.array([0, *effects]), min(100, n_studies - start))
        chance = chance.astype(np.float32)
        by_problem, sums, sample = np.zeros_like(chance[:, 1:]), [], []
        for _ in range(n_seeds):
            luck = rng.normal(0, seed_sd, (*chance.shape[:2], 1)).astype(np.float32)
            right = (rng.random(chance.shape, np.float32) < chance + luck).astype(np.float32)
            lead = right[:, 1:] - right[:, :1]  # (study, arm, problem)
            by_problem += lead
            sums.append([lead.sum(-1), np.vecdot(lead, lead), np.vecdot(by_problem, by_problem)])
            sample.append(lead[0, 0].astype(float))
        batches.append(np.array(sums, float))
    found = _analysed(*np.concatenate(batches, axis=2).swapaxes(0, 1))
    ours, theirs = found.one(start, 0)(n_seeds), paired_difference([np.array(sample)])
    np.testing.assert_allclose(list(vars(ours).values()), list(vars(theirs).values()), atol=1e-12)
    return found


def _analysed(by_seed: NDArray, squares: NDArray, problem_squares: NDArray) -> Differences:
    """Return the two-way analysis at each number of seeds, from running sums."""
    n = np.arange(1, len(by_seed) + 1)[:, None, None]
    seed_df, problem_df, size = np.maximum(n - 1, 1), N_PROBLEMS - 1, n * N_PROBLEMS
    total = by_seed.cumsum(0)
    seeds = (n * np.square(by_seed).cumsum(0) - total**2) / size
    problems = (N_PROBLEMS * problem_squares - total**2) / size
    residual = np.maximum(0, squares.cumsum(0) - total**2 / size - seeds - problems)
    problems, residual = problems / problem_df / size, residual / (problem_df * seed_df) / size
    doubt = (problems**2 + residual**2 / seed_df) / problem_df
    return Differences(
        mean=total / size,
        n_seeds=np.broadcast_to(n, total.shape),
        seed_variance=seeds / seed_df / N_PROBLEMS,
        problem_variance=np.maximum(0, problems - residual),
        problem_doubt=np.where(problems > residual, doubt, 0),
        answer_variance=n * residual,
        n_problems=np.broadcast_to(N_PROBLEMS, total.shape),
    )


def simulate_normal(ratio: float, n_arms: int, n_seeds: int, n_studies: int) -> Differences:
    """Draw independent comparisons of equal arms, which no floor from single answers protects."""
    rng, n = np.random.default_rng(0), np.arange(1, n_seeds + 1)[:, None, None]
    seeds = rng.normal(0, 0.01, (n_seeds, n_studies, n_arms))
    mean = seeds.cumsum(0) / n
    variance = (np.square(seeds).cumsum(0) - n * mean**2) / np.maximum(n - 1, 1)
    mean += rng.normal(0, 0.01 * math.sqrt(ratio), (n_studies, n_arms))
    return Differences(*np.broadcast_arrays(mean, n, variance, ratio * 0.01**2, 0, 0, math.inf))


@dataclass(frozen=True)
class Outcomes:
    """Holds how each comparison ended, with the axes (study, arm)."""

    verdict: NDArray
    n_seeds: NDArray
    low: NDArray
    high: NDArray

    def runs(self) -> float:
        """Return a study's mean number of runs. The reference runs while any arm is open."""
        return float(np.mean(self.n_seeds.sum(-1) + self.n_seeds.max(-1)))


def follow(
    data: Differences,
    margin: float | None,
    looks: Sequence[int],
    tail_of: Callable[[Differences, float], NDArray | float],
) -> Outcomes:
    """Take the looks. `tail_of` gives a look's level for a tail of the given weight."""
    edge = margin or math.inf
    ended = Outcomes(*np.zeros((4, *data.mean.shape[1:])))
    for n_seeds in looks:
        is_open = ended.verdict == UNDECIDED
        if not is_open.any():
            break
        look = data[n_seeds - 1][is_open]
        inner, outer = look.reaches(tail_of(look, 1))
        strict, lenient = look.reaches(tail_of(look, 0.2))[0], look.reaches(tail_of(look, 1.8))[1]
        mean = np.array([-look.mean, look.mean])
        below, high = np.select(
            [mean + inner <= -edge, mean + inner < 0, mean + outer < edge],
            [np.minimum(-edge, mean + strict), mean + inner, mean + outer],
            np.maximum(edge, mean + lenient),
        )
        low, fits = -below, np.maximum(below, high) <= (margin or -1)
        ended.verdict[is_open] = np.select([low > 0, high < 0, fits], [BETTER, WORSE, EQUIVALENT])
        ended.n_seeds[is_open], ended.low[is_open], ended.high[is_open] = n_seeds, low, high
    return ended


def auto(data: Differences, margin: float | None, limits: tuple[int, ...]) -> Outcomes:
    """Return what the product would decide, after checking that on the first few studies."""
    n_studies, n_arms = data.mean.shape[1:]
    design = Design(margin=margin, n_comparisons=n_arms, limits=limits)

    def tail_of(look: Differences, weight: float) -> NDArray:
        ratios, where = np.unique(look.ratio(), return_inverse=True)
        levels = [tails(limits[0], float(ratio), weight * ALPHA / n_arms) for ratio in ratios]
        return np.array([each[look.n_seeds.flat[0]] for each in levels])[where]

    ended = follow(data, margin, design.looks, tail_of)
    for at in np.ndindex(max(1, n_studies // 100 // n_arms), n_arms):
        state = design.state(data.one(*at), limits[-1])
        assert state.verdict == VERDICTS[int(ended.verdict[at])]
        assert state.n_seeds == ended.n_seeds[at]
        assert (state.p < ALPHA) == (state.verdict in ("better", "worse"))
        np.testing.assert_allclose(state.interval, (ended.low[at], ended.high[at]), atol=1e-9)
    return ended


def pocock(data: Differences, margin: float | None, looks: Sequence[int]) -> Outcomes:
    """Use one level at all looks, exact for a normal mean, and keep nothing for a raised limit."""
    walk = np.random.default_rng(0).normal(size=(400_000, len(looks)))
    walk = (walk * np.sqrt(np.diff([0, *looks]))).cumsum(1) / np.sqrt(looks)
    largest, alpha = np.abs(walk).max(1), ALPHA / data.mean.shape[-1]
    z = {weight: np.quantile(largest, 1 - weight * alpha) for weight in (0.2, 1, 1.8)}
    return follow(data, margin, looks, lambda look, weight: special.ndtr(-z[weight]))


def fixed(data: Differences, margin: float | None, n_seeds: int) -> NDArray:
    """Return the verdicts of the analysis for fixed seeds, after checking a few."""
    look, n_arms = data[n_seeds - 1], data.mean.shape[-1]
    size, (error, floor) = np.abs(look.mean), np.maximum(look.errors(), 1e-300)
    p = 2 * np.maximum(special.stdtr(look.df(), -size / error), special.ndtr(-size / floor))
    different = _holm(lambda level: p < level, n_arms)
    within = margin and _holm(lambda level: size + look.reaches(level)[1] < margin, n_arms)
    verdicts = np.where(
        different, np.where(look.mean > 0, BETTER, WORSE), np.where(within, EQUIVALENT, UNDECIDED)
    )
    for study in range(len(verdicts) // 500 + 1):
        found = [data.one(study, arm)(n_seeds) for arm in range(n_arms)]
        p_values = holm([each.p for each in found])
        p_within = holm([each.p_equivalent(margin) if margin else 1 for each in found])
        said = map(verdict, look.mean[study], p_values, p_within)
        assert list(said) == [("inconclusive", *VERDICTS[1:])[each] for each in verdicts[study]]
    return verdicts


def _holm(rejects: Callable[[float], NDArray], n_arms: int) -> NDArray:
    rejected = rejects(ALPHA / n_arms)
    for n_rejected in range(1, n_arms):
        earned = rejected.sum(-1, keepdims=True) >= n_rejected
        rejected |= earned & rejects(ALPHA / (n_arms - n_rejected))
    return rejected


def boundary_error(first_limit: int, alpha: float, n_samples: int) -> float:
    """Return the chance that a t test on normal seeds ever crosses the boundary, over `alpha`.

    Each path is drawn given that it crosses at some look, and counts as one over the number of its
    crossings. That is precise however rare a crossing is.
    """
    rng, looks = np.random.default_rng(0), np.array(all_looks(first_limit))
    levels = np.array(list(tails(first_limit, 0.0, alpha).values()))
    chosen = rng.choice(len(looks), n_samples, p=levels / levels.sum())
    sizes, at = np.diff([0, *looks]), (np.arange(n_samples), chosen)
    group_sums = rng.normal(size=(n_samples, len(looks))) * np.sqrt(sizes)
    within = 2 * rng.gamma((sizes - 1) / 2, size=group_sums.shape)
    n, total = looks[chosen], group_sums.cumsum(1)[at]
    radius = (within + group_sums**2 / sizes).cumsum(1)[at]  # independent of t, so it is kept
    t = -special.stdtrit(n - 1, levels[chosen] * rng.random(n_samples))
    scatter = radius / (1 + t**2 / (n - 1))
    scale = np.sqrt(scatter / (radius - total**2 / n))[:, None]
    old_mean, new_mean = (total / n)[:, None], np.sqrt((radius - scatter) / n)[:, None]
    early = looks <= n[:, None]
    group_sums = np.where(
        early, (group_sums - sizes * old_mean) * scale + sizes * new_mean, group_sums
    )
    squares = (np.where(early, within * scale**2, within) + group_sums**2 / sizes).cumsum(1)
    critical = special.stdtrit(looks - 1, levels) ** 2
    crosses = group_sums.cumsum(1) ** 2 / (looks * squares) > critical / (critical + looks - 1)
    crosses[at] = True
    return float(2 * levels.sum() * np.mean(1 / crosses.sum(1)) / alpha)


def standard_error(noise: str, n_seeds: int) -> float:
    seed_sd, favour = NOISES[noise]
    answers = (0.5 - favour**2 / 3) / N_PROBLEMS
    return math.sqrt((seed_sd**2 + answers) / n_seeds + favour**2 / 3 / N_PROBLEMS)


def any_arm(found: NDArray) -> float:
    return float(found.any(-1).mean())


def differs(verdicts: NDArray) -> NDArray:
    return (verdicts == BETTER) | (verdicts == WORSE)


def misses(ended: Outcomes, effects: NDArray | float) -> float:
    return any_arm((effects < ended.low) | (ended.high < effects))


def raised_at_will(data: Differences, margin: float | None) -> Outcomes:
    """Raise the limit twice. No choice of when to give up can err more than never giving up."""
    return auto(data, margin, (LIMIT, 60, RAISED))


def row(name: str, *cells: float | str) -> None:
    texts = (each if isinstance(each, str) else f"{each:.1%}" for each in cells)
    print("|", " | ".join([name, *texts]), "|", flush=True)


def errors(n_studies: int) -> None:
    print("Margin; then at 30 seeds and raised: false better or worse, false equivalent, any miss;")
    print("true equivalent; false equivalent at the worst of 3, 10 and 30 fixed seeds")
    cases = [(name, middling(name), 5 * standard_error(name, LIMIT)) for name in NOISES]
    for name, model, margin in [*cases, ("slips", slips, 0.03), ("blind spots", blind_spots, 0.03)]:
        edges = np.array([-margin, -margin, margin if name in NOISES else -margin])
        data = simulate(model, [0, 0, 0, *edges], RAISED, n_studies)
        equal, apart = data.arms(0, 1, 2), data.arms(3, 4, 5)
        # Without a margin equal arms stay open longest, and so err most.
        alarms = auto(equal, None, (LIMIT,)), raised_at_will(equal, None)
        edge = auto(apart, margin, (LIMIT,)), raised_at_will(apart, margin)
        within = auto(equal, margin, (LIMIT,))
        row(
            name,
            margin,
            *(any_arm(differs(each.verdict)) for each in alarms),
            *(any_arm(each.verdict == EQUIVALENT) for each in edge),
            *(max(misses(a, 0), misses(b, edges)) for a, b in zip(alarms, edge, strict=True)),
            np.mean(within.verdict == EQUIVALENT),
            max(any_arm(fixed(apart, margin, n) == EQUIVALENT) for n in (3, 10, 30)),
        )


def hard_cases(n_studies: int) -> None:
    print("False better or worse on normal seeds, raised: ratio, then 1, 3 and 20 comparisons")
    for ratio in (0, 0.01, 0.1, 1, 10):
        found = (simulate_normal(ratio, n_arms, RAISED, n_studies) for n_arms in (1, 3, 20))
        row(str(ratio), *(any_arm(differs(raised_at_will(each, None).verdict)) for each in found))
    print("The boundary's error up to 1000 seeds: first limit, then 1, 3, 20, 16,000 comparisons")
    for limit in (3, 10, 30, 100, 1000):
        shares = (boundary_error(limit, ALPHA / n, 5 * n_studies) for n in (1, 3, 20, 16_000))
        row(str(limit), *(ALPHA * share for share in shares))


def saving(data: Differences, margin: float | None, ended: Outcomes) -> tuple[float, float, float]:
    """Return the power, the fixed seeds that have it, and the share of their runs that is saved.

    The arms are the large, the small and the zero effect. Power is the share of studies in which
    all three get a verdict, or the first two if there is no margin.
    """

    def power(verdicts: NDArray) -> float:
        return float((verdicts[:, : 3 if margin else 2] != UNDECIDED).all(-1).mean())

    wanted, low, high = power(ended.verdict), 3, len(data.mean)
    below, above = (power(fixed(data, margin, n_seeds)) for n_seeds in (low, high))
    assert below < wanted <= above
    while high - low > 1:
        middle = (low + high) // 2
        if (found := power(fixed(data, margin, middle))) < wanted:
            low, below = middle, found
        else:
            high, above = middle, found
    n_seeds = low + (wanted - below) / (above - below)  # not rounded up, which would flatter us
    return wanted, n_seeds, 1 - ended.runs() / (4 * n_seeds)


def savings(n_studies: int) -> None:
    print(
        "Small effect, margin, power, runs, fixed runs, saving; Pocock's at our looks and at five"
    )
    cases = [("seeds", 5, (1, 1.5, 0)), *(("seeds", size, (1,)) for size in (4, 4.5, 5.5))]
    cases += [(noise, 5, (1,)) for noise in NOISES if noise != "seeds"]
    for noise, size, margins in cases:
        small = size * standard_error(noise, LIMIT)
        data = simulate(middling(noise), [min(3 * small, 0.25), small, 0], 45, n_studies)
        for margin in (each * small or None for each in margins):
            ours = auto(data, margin, (LIMIT,))
            power, n_seeds, saved = saving(data, margin, ours)
            looks = Design(margin=margin, n_comparisons=3, limits=(LIMIT,)).looks
            plain = (pocock(data, margin, each) for each in (looks, (6, 12, 18, 24, 30)))
            row(
                noise,
                *(
                    small,
                    margin or "none",
                    power,
                    f"{ours.runs():.1f}",
                    f"{4 * n_seeds:.1f}",
                    saved,
                ),
                *("{2:.1%} at {0:.1%}".format(*saving(data, margin, each)) for each in plain),
            )


def warnings(n_studies: int) -> None:
    print("Margin, effect, decided by 100 seeds, warned by 5, 10 and 30, warned but decided")
    cases = [("seeds", 0.08, 0), ("both, mostly seeds", 0.08, 0), ("none", 0.01, 0)]
    cases += [("problems", 0.01, effect) for effect in (0, 0.05, 0.1)]
    for noise, margin, effect in [*cases, ("both, mostly seeds", 0.01, 0.06)]:
        data = simulate(middling(noise), [effect] * 3, RAISED, n_studies // 30)
        ended = raised_at_will(data, margin)
        design = Design(margin=margin, n_comparisons=3, limits=(LIMIT,))
        warned = np.full(ended.verdict.shape, math.inf)
        for at in np.ndindex(warned.shape):
            looks = (n for n in design.looks if n < ended.n_seeds[at])
            alarms = (n for n in looks if design.too_few_problems(data.one(*at)(n)))
            warned[at] = next(alarms, math.inf)
        decided = ended.verdict != UNDECIDED
        shares = [decided, *(warned <= n for n in (5, 10, 30)), decided & (warned <= LIMIT)]
        row(noise, margin, effect, *map(np.mean, shares))


if __name__ == "__main__":
    for table in (savings, warnings, errors, hard_cases):
        table(int(sys.argv[1]) if len(sys.argv) > 1 else 10_000)
