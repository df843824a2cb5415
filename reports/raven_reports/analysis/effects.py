"""Compare each arm with the reference, paired by seed and by problem."""

from dataclasses import dataclass, replace
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.analysis.sequential import Design
from raven_reports.analysis.statistics import Difference, holm, paired_difference, verdict
from raven_reports.store.declaration import AblationDeclaration

Pairs = dict[int, list[np.ndarray]]  # by seed, each problem's difference in each layout


@dataclass(frozen=True, kw_only=True)
class Effect:
    """Describes how one arm's test accuracy on one dataset differs from the reference's."""

    group: Group
    n_pairs: int
    runs: list[str]  # of both arms
    mean: float
    difference: Difference | None  # one pair of seeds gives no interval
    interval: tuple[float, float] | None
    p: float | None = None  # corrected for the number of comparisons, and for any repeated looks
    verdict: str = "inconclusive"
    lacks_problems: bool = False  # whether the test set seems too small ever to decide it


class Standing(NamedTuple):
    """Says how a comparison stands in an ablation that adds seeds until it is decided."""

    effect: Effect | None
    n_seeds: int  # that it needs for its next look, or else has had
    is_open: bool


def effects_of(experiment: Experiment, predictions: PredictionReader) -> dict[Group, Effect]:
    """Return the effect of each group that shares a scored seed with the reference.

    The corrections cover every declared comparison, so they do not grow as results come in.
    """
    declared = experiment.declared
    if declared.rounds:
        found = standings(experiment, predictions)
        return {group: each.effect for group, each in found.items() if each.effect}
    effects = [
        _effect(experiment, group, _pairs(experiment, group, predictions))
        for group in _compared(experiment)
    ]
    differences, margin = [each and each.difference for each in effects], declared.margin
    different = holm([each.p if each else 1 for each in differences])
    equal = holm([each.p_equivalent(margin) if each and margin else 1 for each in differences])
    return {
        effect.group: replace(effect, p=p, verdict=verdict(effect.mean, p, p_equal))
        if effect.difference
        else effect
        for effect, p, p_equal in zip(effects, different, equal, strict=True)
        if effect
    }


def design_of(declared: AblationDeclaration) -> Design:
    """Return the schedule of looks of an ablation with `seeds: auto`."""
    assert declared.rounds
    n_comparisons = (len(declared.arms) - 1) * len(declared.datasets)
    return Design(
        margin=declared.margin, n_comparisons=n_comparisons, limits=declared.rounds.limits
    )


def standings(experiment: Experiment, predictions: PredictionReader) -> dict[Group, Standing]:
    """Replay each comparison's looks from the stored predictions."""
    design = design_of(experiment.declared)
    return {
        group: _standing(experiment, group, _pairs(experiment, group, predictions), design)
        for group in _compared(experiment)
    }


def _standing(experiment: Experiment, group: Group, pairs: Pairs, design: Design) -> Standing:
    """A seed that diverged gives way to the next. One that may yet succeed is waited for.

    So the order of the seeds never changes, and neither does a verdict once it is reached.
    """
    sound = [seed for seed in group.seeds if not _has_diverged(experiment, group, seed)]
    seeds = list(takewhile(pairs.__contains__, sound))
    state = design.state(lambda n: _difference([pairs[seed] for seed in seeds[:n]]), len(seeds))
    look = state.next_look if state else design.looks[0]
    wanted = (look or 0) + len(group.seeds) - len(sound)
    is_undecided = not state or state.verdict in ("open", "out of budget")
    is_open = bool(is_undecided and look and wanted <= design.limits[-1])
    counted = seeds[: state.n_seeds] if state else seeds
    if effect := _effect(experiment, group, {seed: pairs[seed] for seed in counted}):
        undecided = "open" if is_open else "out of budget"
        effect = replace(
            effect,
            interval=state.interval if state else None,
            p=state.p if state else None,
            verdict=state.verdict if state and not is_undecided else undecided,
            lacks_problems=bool(
                state and is_undecided and design.too_few_problems(state.difference)
            ),
        )
    return Standing(effect, max(wanted * is_open, len(group.seeds)), is_open)


def _has_diverged(experiment: Experiment, group: Group, seed: int) -> bool:
    both = group, experiment.group(experiment.reference, group.benchmark)
    trials = (trial for each in both for trial in each.trials if trial.seed == seed)
    return any(run.status == "diverged" for run in experiment.runs(trials))


def _compared(experiment: Experiment) -> list[Group]:
    return [group for group in experiment.groups() if group.arm is not experiment.reference]


def _pairs(experiment: Experiment, group: Group, predictions: PredictionReader) -> Pairs:
    reference, layouts = (
        experiment.group(experiment.reference, group.benchmark),
        group.scored_layouts(),
    )
    problems: dict[str, np.ndarray] = {}
    pairs: Pairs = {}
    for seed in group.seeds:
        differences = []
        for layout in layouts:
            ours, theirs = (predictions.outcomes(each, seed, layout) for each in (group, reference))
            if ours and theirs:
                wanted = problems.setdefault(layout, theirs.problems)
                if all(np.array_equal(each.problems, wanted) for each in (ours, theirs)):
                    differences.append(ours.correct.astype(float) - theirs.correct)
        if layouts and len(differences) == len(layouts):
            pairs[seed] = differences
    return pairs


def _difference(seeds: list[list[np.ndarray]]) -> Difference:
    return paired_difference([np.stack(layout) for layout in zip(*seeds, strict=True)])


def _effect(experiment: Experiment, group: Group, pairs: Pairs) -> Effect | None:
    if not pairs:
        return None
    both = group, experiment.group(experiment.reference, group.benchmark)
    layouts = group.scored_layouts()
    trials = (each.trial_for[seed, name] for each in both for seed in pairs for name in layouts)
    difference = _difference(list(pairs.values())) if len(pairs) > 1 else None
    return Effect(
        group=group,
        n_pairs=len(pairs),
        runs=list(dict.fromkeys(trial.run_id for trial in trials)),
        mean=float(np.mean([np.mean(layout) for layout in zip(*pairs.values(), strict=True)])),
        difference=difference,
        interval=difference.interval if difference else None,
    )
