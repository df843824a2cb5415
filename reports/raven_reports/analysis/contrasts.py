"""Compare the arms of two studies, as far as their seeds and problems allow.

Only scores on the very same problems are ever subtracted. Holm's family is the comparisons that
are tested.
"""

from dataclasses import dataclass, replace
from itertools import product
from typing import Literal

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.overlap import Overlap
from raven_reports.analysis.predictions import Outcomes, PredictionReader
from raven_reports.analysis.statistics import Difference, holm, paired_difference, verdict
from raven_reports.analysis.unpaired import unpaired_difference
from raven_reports.store.declaration import Arm
from raven_reports.store.results import Results

# The last three say why a comparison has no difference.
Basis = Literal["seeds and problems", "problems", "other problems", "no predictions", "validation"]


@dataclass(frozen=True, kw_only=True)
class Contrast:
    """Describes how an arm of the second study differs from one of the first."""

    groups: tuple[Group, Group]
    scores: tuple[Score, Score]
    basis: Basis
    n_pairs: int = 0  # of seeds
    n_left_out: int = 0  # problems that a run of either trained on
    mean: float | None = None
    difference: Difference | None = None  # one pair of seeds gives no interval
    p: float | None = None  # after Holm's correction

    @property
    def has_same_runs(self) -> bool:
        """Tell whether both studies found the very same runs, so that there is nothing to test."""
        one, other = (set(each.runs) for each in self.scores)
        return self.basis == "seeds and problems" and (one <= other or other <= one)

    @property
    def verdict(self) -> str | None:
        if self.has_same_runs:
            return "same runs"
        return None if self.mean is None else verdict(self.mean, self.p)


def contrasts_of(
    first: Experiment, second: Experiment, arms: tuple[Arm | None, Arm | None] = (None, None)
) -> list[Contrast]:
    """Compare the given arms, or else those of one name, on each dataset that both studies have."""
    results = first.study.results
    reader, found = PredictionReader(results), []
    for one, other in _arm_pairs(first, second, arms):
        pairs = [
            (first.group(one, a), second.group(other, b))
            for a, b in product(first.benchmarks, second.benchmarks)
        ]
        alike = [pair for pair in pairs if _common_layouts(*pair)]
        if any(pair[0].benchmark.name == pair[1].benchmark.name for pair in alike):
            alike = [pair for pair in alike if _is_counterpart(pair, alike)]
        found += [
            _contrast(results, reader, *pair)
            for pair in pairs
            if pair in alike or (_is_counterpart(pair, pairs) and not _overlaps(pair, alike))
        ]
    adjusted = iter(holm([each.difference.p for each in found if each.difference]))
    return [replace(each, p=next(adjusted)) if each.difference else each for each in found]


def _arm_pairs(
    first: Experiment, second: Experiment, chosen: tuple[Arm | None, Arm | None]
) -> list[tuple[Arm, Arm]]:
    ones, others = ([x] if x else it.arms for x, it in zip(chosen, (first, second), strict=True))
    pairs = list(product(ones, others))
    if 1 in (len(ones), len(others)):
        return pairs
    return [(a, b) for a, b in pairs if a.name == b.name] or [(first.reference, second.reference)]


def _is_counterpart(pair: tuple[Group, Group], pairs: list[tuple[Group, Group]]) -> bool:
    """Tell whether two datasets have one name, or neither has a namesake among the pairs."""
    namesakes = [(a, b) for a, b in pairs if a.benchmark.name == b.benchmark.name]
    return pair in namesakes or not _overlaps(pair, namesakes)


def _overlaps(pair: tuple[Group, Group], pairs: list[tuple[Group, Group]]) -> bool:
    return any(pair[0] is a or pair[1] is b for a, b in pairs)


def _common_layouts(one: Group, other: Group) -> dict[str, str]:
    """Return the layouts on which all runs of both are scored with the same problems."""

    def tested(group: Group, layout: str) -> set[str]:
        return {trial.test for (_, each), trial in group.trial_for.items() if each == layout}

    if not set(one.benchmark.splits) & set(other.benchmark.splits):
        return {}
    return {
        layout: heading
        for layout, heading in one.benchmark.layouts.items()
        if len(ids := tested(one, layout)) == 1 and ids == tested(other, layout)
    }


def _contrast(results: Results, reader: PredictionReader, one: Group, other: Group) -> Contrast:
    groups, scores = (one, other), (one.score(), other.score())
    if not all(each.n for each in scores):
        scores = one.score(validation=True), other.score(validation=True)
        return Contrast(groups=groups, scores=scores, basis="validation")
    if not (layouts := _common_layouts(one, other)):
        return Contrast(groups=groups, scores=scores, basis="other problems")
    splits = [each for each in one.benchmark.splits if each in other.benchmark.splits]
    overlap = Overlap(
        results,
        (
            row
            for group in groups
            for (_, layout), trial in group.trial_for.items()
            for row in group.evaluations[trial.run_id]
            if layout in layouts and row.split in splits
            if (row.dataset, row.layout) == (trial.test, layout)
        ),
    )
    one, other = (
        replace(
            group,
            benchmark=replace(group.benchmark, layouts=layouts, splits=splits),
            trial_for={key: x for key, x in group.trial_for.items() if key[1] in layouts},
            overlap=overlap,
        )
        for group in groups
    )
    contrast = Contrast(
        groups=(one, other),
        scores=(one.score(), other.score()),
        basis="no predictions",
        n_left_out=max(each.left_out()[0] for each in (one, other)),
    )
    return _subtracted(contrast, _outcomes(reader, one), _outcomes(reader, other))


def _outcomes(reader: PredictionReader, group: Group) -> dict[int, list[Outcomes]]:
    """Return each layout's outcomes, for the seeds that have them all."""
    layouts, by_seed = group.scored_layouts(), {}
    for seed in group.seeds if layouts else ():
        stored = [x for layout in layouts if (x := reader.outcomes(group, seed, layout))]
        if len(stored) == len(layouts):
            by_seed[seed] = stored
    return by_seed


def _subtracted(
    contrast: Contrast, ones: dict[int, list[Outcomes]], others: dict[int, list[Outcomes]]
) -> Contrast:
    """Subtract on the seeds that both have, or with fewer than two of those, mean from mean."""
    every = [*ones.values(), *others.values()]
    if not (ones and others) or not all(
        np.array_equal(each.problems, wanted.problems)
        for layouts in every
        for each, wanted in zip(layouts, every[0], strict=True)
    ):
        return contrast
    shared = [seed for seed in ones if seed in others]
    is_paired = len(shared) > 1 or len(shared) == min(len(ones), len(others))
    first, second = (
        [
            np.stack([each.correct for each in layout]).astype(float)
            for layout in zip(*(side[x] for x in (shared if is_paired else side)), strict=True)
        ]
        for side in (ones, others)
    )
    difference = None
    if min(len(first[0]), len(second[0])) > 1:
        difference = (
            paired_difference([b - a for a, b in zip(first, second, strict=True)])
            if is_paired
            else unpaired_difference(first, second)
        )
    contrast = replace(
        contrast,
        basis="seeds and problems" if is_paired else "problems",
        n_pairs=len(shared) if is_paired else 0,
        mean=float(np.mean([b.mean() - a.mean() for a, b in zip(first, second, strict=True)])),
    )
    return contrast if contrast.has_same_runs else replace(contrast, difference=difference)
