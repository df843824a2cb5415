"""Compare each arm with the reference, paired by seed and by problem."""

from dataclasses import dataclass, replace

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.analysis.statistics import Difference, holm, paired_difference, verdict


@dataclass(frozen=True, kw_only=True)
class Effect:
    """Describes how one arm's test accuracy on one dataset differs from the reference's."""

    group: Group
    n_pairs: int
    runs: list[str]  # of both arms
    mean: float
    difference: Difference | None  # one pair of seeds gives no interval
    p: float | None = None  # after Holm's correction

    @property
    def verdict(self) -> str:
        return verdict(self.mean, self.p)


def effects_of(experiment: Experiment, predictions: PredictionReader) -> dict[Group, Effect]:
    """Return the effect of each group that shares a scored seed with the reference.

    Holm's family is every declared comparison, so it does not grow as results come in.
    """
    groups = [group for group in experiment.groups() if group.arm is not experiment.reference]
    effects = [
        _effect(group, experiment.group(experiment.reference, group.benchmark), predictions)
        for group in groups
    ]
    adjusted = holm([each.difference.p if each and each.difference else 1 for each in effects])
    return {
        effect.group: replace(effect, p=p if effect.difference else None)
        for effect, p in zip(effects, adjusted, strict=True)
        if effect
    }


def _effect(group: Group, reference: Group, predictions: PredictionReader) -> Effect | None:
    layouts = group.scored_layouts()
    problems: dict[str, np.ndarray] = {}
    paired: dict[int, list[np.ndarray]] = {}
    for seed in group.seeds:
        differences = []
        for layout in layouts:
            ours, theirs = (predictions.outcomes(each, seed, layout) for each in (group, reference))
            if ours and theirs:
                wanted = problems.setdefault(layout, theirs.problems)
                if all(np.array_equal(each.problems, wanted) for each in (ours, theirs)):
                    differences.append(ours.correct.astype(float) - theirs.correct)
        if layouts and len(differences) == len(layouts):
            paired[seed] = differences
    if not paired:
        return None
    arrays = [np.stack(layout) for layout in zip(*paired.values(), strict=True)]
    trials = (
        each.trial_for[seed, name]
        for each in (group, reference)
        for seed in paired
        for name in layouts
    )
    return Effect(
        group=group,
        n_pairs=len(paired),
        runs=list(dict.fromkeys(trial.run_id for trial in trials)),
        mean=float(np.mean([layout.mean() for layout in arrays])),
        difference=paired_difference(arrays) if len(paired) > 1 else None,
    )
