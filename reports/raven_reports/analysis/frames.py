"""Give a study's trials and its comparison as pandas data frames.

This module imports pandas, so no other module of the package imports it at its top.
"""

from typing import Any

import pandas as pd

from raven_reports.analysis.effects import Effect, effects_of
from raven_reports.analysis.experiment import Experiment, Group, common_count
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.store.study import StudyRecord

_TRIAL_COLUMNS = ("phase", "number", "arm", "seed", "state", "value", "step", "run_id")
_TRIAL_TYPES = {"number": int, "seed": int, "value": float, "step": int}
_COMPARISON_COLUMNS = (
    *("arm", "dataset", "n", "n_failed", "n_missing", "mean", "sd", "validation"),
    *("difference", "low", "high", "p", "verdict", "parameters", "flops"),
)
_COMPARISON_TYPES = {
    **dict.fromkeys(("n", "n_failed", "n_missing"), int),
    **dict.fromkeys(("mean", "sd", "validation", "difference", "low", "high", "p"), float),
    **dict.fromkeys(("parameters", "flops"), float),  # so that they can be NaN
}


def trials_frame(study: StudyRecord) -> pd.DataFrame:
    """Return a row for each of a study's trials, ordered by phase and number.

    The columns are `phase`, `number`, `arm`, `seed`, `state`, `value` (the validation accuracy),
    `step` and `run_id`, and for an ablation `dataset` and `layouts`. A column for each searched or
    tuned setting follows, named by its key in the study. It is NaN where a trial lacks the setting.

    Example:
        >>> trials = trials_frame(study)
        >>> trials[trials.state == "complete"].plot.scatter("train.lr", "value")
    """
    columns = [*_TRIAL_COLUMNS, "dataset", "layouts"] if study.is_ablation else [*_TRIAL_COLUMNS]
    declared = [] if study.is_ablation else list(study.sweep.space)
    used = dict.fromkeys(key for trial in study.trials for key in trial.params)
    rows = [{name: getattr(each, name) for name in columns} | each.params for each in study.trials]
    frame = pd.DataFrame(rows, columns=list(dict.fromkeys([*columns, *declared, *used])))
    return frame.astype(_TRIAL_TYPES | {key: float for key in declared if key not in used})


def comparison_frame(study: StudyRecord) -> pd.DataFrame:
    """Return the numbers behind the report's comparison, with a row for each arm and dataset.

    A sweep has one row, for its winner, and none until it has chosen. Accuracies and differences
    are fractions. What does not apply or is not known is NaN, as the reference's difference is.

    Columns:
        arm, dataset: The names that the study gives them.
        n, n_failed, n_missing: The seeds that have a test score, that failed, and that have none.
        mean, sd: The test accuracy's mean and sample standard deviation over the seeds.
        validation: The mean validation accuracy.
        difference, low, high: The paired difference from the reference, and its 95% interval.
        p, verdict: The corrected p-value, and a word such as "better", "worse" or "equivalent".
        parameters, flops: The model's size and its FLOPs per problem, if all the runs agree.
    """
    experiment = Experiment(study)
    effects = effects_of(experiment, PredictionReader(study.results))
    groups = [group for group in experiment.groups() if study.is_ablation or group.trials]
    rows = [_scores(experiment, group) | _difference(effects.get(group)) for group in groups]
    return pd.DataFrame(rows, columns=list(_COMPARISON_COLUMNS)).astype(_COMPARISON_TYPES)


def _scores(experiment: Experiment, group: Group) -> dict[str, Any]:
    score, runs = group.score(), experiment.complete_runs(group.trials)
    return {
        "arm": group.arm.name,
        "dataset": group.benchmark.name,
        "n": score.n,
        "n_failed": score.n_failed,
        "n_missing": score.n_missing,
        "mean": score.mean,
        "sd": score.sd,
        "validation": group.score(validation=True).mean,
        "parameters": common_count(runs, "parameters"),
        "flops": common_count(runs, "flops"),
    }


def _difference(effect: Effect | None) -> dict[str, Any]:
    if effect is None:
        return {"verdict": None}
    low, high = effect.interval or (None, None)
    return {
        "difference": effect.mean,
        "low": low,
        "high": high,
        "p": effect.p,
        "verdict": effect.verdict,
    }
