"""Optuna's TPE, on a study that is rebuilt from the trials for each proposal."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.trial import FrozenTrial, TrialState

from raven_platform.search.ledger import Trial
from raven_platform.study.space import Parameter, Params, Value
from raven_platform.study.study import Study
from raven_solvers.training.spec import content_name

_TPE_ATTEMPTS = 8
_RANDOM_ATTEMPTS = 2000  # enough to find the last free point of a grid of a few hundred

optuna.logging.set_verbosity(optuna.logging.WARNING)


def propose(
    study: Study,
    trials: Sequence[Trial],
    hopeless: Collection[str],
    is_usable: Callable[[Params], bool],
) -> Params | None:
    """Settings that `is_usable` accepts, or None if the space has none left.

    `hopeless` names the runs that failed through their settings: they diverged, stalled, or ran
    out of memory or time.
    """
    # One seed for all launches would repeat the first points after every restart.
    seed = int(content_name([study.seed, len(trials)])[:8], 16)
    sampler = optuna.samplers.TPESampler(seed=seed, n_startup_trials=study.search.random_trials)
    history = optuna.create_study(direction="maximize", sampler=sampler)
    history.add_trials(as_optuna_trial(study, trial, trial.run_id in hopeless) for trial in trials)
    for attempt in range(_TPE_ATTEMPTS + _RANDOM_ATTEMPTS):
        if attempt == _TPE_ATTEMPTS:
            history = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed))
        params = study.space.draw(partial(_suggest, history.ask()))
        if is_usable(params):
            return params
    return None


def as_optuna_trial(study: Study, trial: Trial, hopeless: bool) -> FrozenTrial:
    """What the sampler may learn from a trial."""
    parameters = study.space.parameters
    params = {
        key: value
        for key, value in trial.params.items()
        if parameters[key].admits(value)  # its range may since have been narrowed
    }
    if trial.state == "pruned":
        params = {key: value for key, value in params.items() if key not in study.late_keys}
    # TPE ignores failures, but ranks a pruned trial without values last, and so avoids it.
    state = TrialState.PRUNED if hopeless else _STATES[trial.state]
    return optuna.trial.create_trial(
        state=state,
        params=params,
        distributions={key: _distribution(parameters[key]) for key in params},
        value=trial.value if state == TrialState.COMPLETE else None,
        intermediate_values={trial.step: trial.value or 0.0} if trial.state == "pruned" else {},
    )


_STATES = {
    "running": TrialState.RUNNING,
    "complete": TrialState.COMPLETE,
    "pruned": TrialState.PRUNED,
    "failed": TrialState.FAIL,
    "excluded": TrialState.FAIL,
}


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.choices:
        return CategoricalDistribution(parameter.choices)
    if isinstance(parameter.low, int):
        return IntDistribution(parameter.low, int(parameter.high), log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


def _suggest(trial: optuna.Trial, key: str, parameter: Parameter) -> Value:
    if parameter.choices:
        choice: Value = trial.suggest_categorical(key, parameter.choices)  # type: ignore[assignment]
        return choice
    if isinstance(parameter.low, int):
        return trial.suggest_int(key, parameter.low, int(parameter.high), log=parameter.log)
    drawn = trial.suggest_float(key, parameter.low, parameter.high, log=parameter.log)
    # Three digits, so that the value in a table is the value that ran.
    rounded = float(f"{drawn:.3g}")
    return rounded if parameter.admits(rounded) else drawn
