"""Propose a search's settings with Optuna's TPE."""

from collections.abc import Callable, Collection, Sequence
from functools import partial

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalChoiceType,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, RandomSampler, TPESampler
from optuna.trial import FrozenTrial, TrialState

from raven_platform.study.setup import Setup
from raven_reports.store import Parameter, Params, Trial, Value
from raven_solvers.training.spec import content_name

_TPE_ATTEMPTS = 8
_RANDOM_ATTEMPTS = 2000  # enough to find the last free point of a grid of a few hundred


class Sampler:
    """Keeps one Optuna study in memory, and tells it of each trial once that has ended."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._history = _new_study()
        self._told: dict[int, tuple[Trial, bool]] = {}  # with whether it was hopeless

    def propose(
        self,
        trials: Sequence[Trial],
        hopeless: Collection[str],
        is_usable: Callable[[Params], bool],
    ) -> Params | None:
        """Return settings that `is_usable` accepts, or None if the space has none left.

        `hopeless` names the runs that failed through their settings: they diverged, stalled, or
        ran out of memory or time.
        """
        setup = self._setup
        ended = {x.number: (x, x.run_id in hopeless) for x in trials if x.state != "running"}
        if any(ended.get(number) != told for number, told in self._told.items()):
            self._history, self._told = _new_study(), {}  # a trial that had failed is tried again
        news = [each for each in trials if each.number not in self._told]
        self._history.add_trials(as_optuna_trial(setup, x, x.run_id in hopeless) for x in news)
        self._told = ended
        # One seed for all launches would repeat the first points after every restart.
        seed = int(content_name([setup.seed, len(trials)])[:8], 16)
        study = self._history
        study.sampler = TPESampler(seed=seed, n_startup_trials=setup.search.random_trials)
        try:
            for attempt in range(_TPE_ATTEMPTS + _RANDOM_ATTEMPTS):
                if attempt == _TPE_ATTEMPTS:
                    study = _new_study(RandomSampler(seed))
                params = setup.space.draw(partial(_suggest, study.ask()))
                if is_usable(params):
                    return params
            return None
        finally:
            # Unfinished trials and our own questions count for this proposal only.
            for each in self._history.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
                self._history.tell(each.number, state=TrialState.FAIL)


def _new_study(sampler: BaseSampler | None = None) -> optuna.Study:
    """Make a study in memory, without the line that Optuna would log for it."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    optuna.logging.set_verbosity(verbosity)
    return study


def as_optuna_trial(setup: Setup, trial: Trial, hopeless: bool) -> FrozenTrial:
    """Return what the sampler may learn from a trial."""
    parameters = setup.space.parameters
    params = {
        key: value
        for key, value in trial.params.items()
        if parameters[key].admits(value)  # its range may since have been narrowed
    }
    if trial.state == "pruned":
        params = {key: value for key, value in params.items() if key not in setup.late_keys}
    # TPE ignores failures, but ranks a pruned trial without values last, and so avoids it.
    state = TrialState.PRUNED if hopeless else _STATES[trial.state]
    return optuna.trial.create_trial(
        state=state,
        params={key: _as_choice(value) for key, value in params.items()},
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


def _as_choice(value: Value) -> CategoricalChoiceType:
    """Return the value as Optuna takes it, which is a sequence as text."""
    return repr(value) if isinstance(value, tuple) else value


def _distribution(parameter: Parameter) -> BaseDistribution:
    if parameter.choices:
        return CategoricalDistribution(list(map(_as_choice, parameter.choices)))
    if isinstance(parameter.low, int):
        return IntDistribution(parameter.low, int(parameter.high), log=parameter.log)
    return FloatDistribution(parameter.low, parameter.high, log=parameter.log)


def _suggest(trial: optuna.Trial, key: str, parameter: Parameter) -> Value:
    if parameter.choices:
        choices = list(map(_as_choice, parameter.choices))
        return parameter.choices[choices.index(trial.suggest_categorical(key, choices))]
    if isinstance(parameter.low, int):
        return trial.suggest_int(key, parameter.low, int(parameter.high), log=parameter.log)
    drawn = trial.suggest_float(key, parameter.low, parameter.high, log=parameter.log)
    # Three digits, so that the value in a table is the value that ran.
    rounded = float(f"{drawn:.3g}")
    return rounded if parameter.admits(rounded) else drawn
