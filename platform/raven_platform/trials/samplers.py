"""Propose a search's settings with Optuna. Each proposal follows from the stored trials alone."""

import math
import warnings
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import islice
from random import Random

import optuna
from optuna.distributions import (
    BaseDistribution,
    CategoricalChoiceType,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)
from optuna.samplers import BaseSampler, GPSampler, QMCSampler, RandomSampler, TPESampler
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from raven_platform.environment import torch_threads
from raven_platform.study.settings import MAX_TRIALS
from raven_platform.study.setup import Setup
from raven_reports.analysis.objectives import Point
from raven_reports.store import Parameter, Params, Trial, Value
from raven_solvers.training.spec import content_name

_MODEL_ATTEMPTS = {"tpe": 8, "gp": 2}  # before random draws look for a point that is free
_RANDOM_ATTEMPTS = 2000  # enough to find the last free point of a grid of a few hundred


@dataclass(frozen=True)
class Outcome:
    """Holds what a trial has shown of its settings."""

    trial: Trial
    gains: Point | None = None  # a value for each objective, of which more is better
    is_hopeless: bool = False  # it diverged, stalled, or ran out of memory or time


class Sampler:
    """Keeps one Optuna study in memory, and tells it of each trial once that has ended."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._search = setup, setup.search
        self._history: optuna.Study | None = None
        self._told: dict[int, Outcome] = {}

    def propose(
        self, outcomes: Sequence[Outcome], is_usable: Callable[[Params], bool]
    ) -> Params | None:
        """Return settings that `is_usable` accepts, or None if the space has none left."""
        with _quiet(), torch_threads(1):  # a Gaussian process computes with torch
            for given in untried(self._setup, [each.trial for each in outcomes]):
                if params := self._drawn(outcomes, is_usable, given):
                    return params
            if self._search.sampler in ("grid", "qmc"):
                # A new launch goes through the same points, and so passes those that were tried.
                most = len(outcomes) + _RANDOM_ATTEMPTS if self._search.sampler == "qmc" else None
                return next(filter(is_usable, islice(self._sequence, most)), None)
            return self._drawn(outcomes, is_usable, {})

    @cached_property
    def _sequence(self) -> Iterator[Params]:
        setup = self._setup
        if self._search.sampler == "qmc":
            return _quasi_random_points(setup)
        points = setup.space.grid(MAX_TRIALS) or []
        Random(setup.seed).shuffle(points)  # so that a part of the grid is a fair sample of it
        return iter(points)

    def _drawn(
        self, outcomes: Sequence[Outcome], is_usable: Callable[[Params], bool], given: Params
    ) -> Params | None:
        # One seed for all launches would repeat the first points after every restart.
        seed = int(content_name([self._setup.seed, len(outcomes)])[:8], 16)
        for study in self._studies(outcomes, seed):
            asked = study.ask()
            params = self._setup.space.draw(partial(_suggest, asked, given))
            study.tell(asked, state=TrialState.FAIL)  # from which no sampler learns
            if is_usable(params):
                return params
        return None

    def _studies(self, outcomes: Sequence[Outcome], seed: int) -> Iterator[optuna.Study]:
        """Yield the study to ask at each attempt."""
        name, n_random = self._search.sampler, self._search.random_trials
        if name == "tpe":
            study = self._updated_history(outcomes)
            study.sampler = TPESampler(seed=seed, n_startup_trials=n_random)
            yield from [study] * _MODEL_ATTEMPTS[name]
        elif name == "gp":
            study = self._new_study(GPSampler(seed=seed, n_startup_trials=max(n_random, 1)))
            study.add_trials(_for_gaussian_process(self._setup, outcomes))
            yield from [study] * _MODEL_ATTEMPTS[name]
        yield from [self._new_study(RandomSampler(seed))] * _RANDOM_ATTEMPTS

    def _updated_history(self, outcomes: Sequence[Outcome]) -> optuna.Study:
        ended = {x.trial.number: x for x in outcomes if x.trial.state != "running"}
        # A trial that had failed may have been tried again.
        if not self._history or any(ended.get(at) != told for at, told in self._told.items()):
            self._history, self._told = self._new_study(), {}
        study = self._history
        for each in study.get_trials(deepcopy=False, states=[TrialState.RUNNING]):
            study.tell(each.number, state=TrialState.FAIL)  # it counted for one proposal only
        news = (each for each in outcomes if each.trial.number not in self._told)
        study.add_trials(as_optuna_trial(self._setup, each) for each in news)
        self._told = ended
        return study

    def _new_study(self, sampler: BaseSampler | None = None) -> optuna.Study:
        directions = [StudyDirection.MAXIMIZE] * len(self._search.objectives)
        return optuna.create_study(directions=directions, sampler=sampler)


def untried(setup: Setup, trials: Collection[Trial]) -> list[Params]:
    """Return the entries of `search.enqueue` that no trial has had."""
    points = setup.search.enqueue
    return [x for x in points if not any(x.items() <= trial.params.items() for trial in trials)]


@contextmanager
def _quiet() -> Iterator[None]:
    """Keep Optuna from logging each study that it makes, and from calling samplers experimental."""
    verbosity = optuna.logging.get_verbosity()
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    finally:
        optuna.logging.set_verbosity(verbosity)


def _quasi_random_points(setup: Setup) -> Iterator[Params]:
    """Yield a scrambled Sobol sequence, with a dimension for each setting, conditional or not."""
    parameters = setup.space.parameters
    study = optuna.create_study(sampler=QMCSampler(seed=setup.seed % 2**32, scramble=True))
    # The sampler takes the dimensions from the first trial that it finds.
    lowest = {key: each.extremes[0] for key, each in parameters.items()}
    study.add_trial(_frozen(setup, lowest, TrialState.PRUNED))
    while True:
        asked = study.ask()
        yield setup.space.draw(partial(_suggest, asked, {}))


def as_optuna_trial(setup: Setup, outcome: Outcome) -> FrozenTrial:
    """Return what TPE may learn from a trial."""
    trial, parameters = outcome.trial, setup.space.parameters
    params = {
        key: value
        for key, value in trial.params.items()
        if parameters[key].admits(value)  # its range may since have been narrowed
    }
    if trial.state == "pruned":
        params = {key: value for key, value in params.items() if key not in setup.late_keys}
        return _frozen(setup, params, TrialState.PRUNED, reached={trial.step: trial.value or 0.0})
    if outcome.gains:
        return _frozen(setup, params, TrialState.COMPLETE, outcome.gains)
    # TPE ignores failures, but ranks a pruned trial without values last, and so avoids it.
    state = TrialState.PRUNED if outcome.is_hopeless else TrialState.FAIL
    return _frozen(setup, params, TrialState.RUNNING if trial.state == "running" else state)


def _for_gaussian_process(setup: Setup, outcomes: Sequence[Outcome]) -> Iterator[FrozenTrial]:
    """Yield the trials within the space, with the worst values for those that were given up.

    The process learns from complete trials alone, and would else return to the others for ever.
    """
    known = [each.gains for each in outcomes if each.gains]
    worst = tuple(map(min, zip(*known, strict=True)))
    for each in (each for each in outcomes if setup.space.admits(each.trial.params)):
        is_given_up = each.is_hopeless or each.trial.state == "pruned"
        if gains := each.gains or (is_given_up and worst):
            yield _frozen(setup, each.trial.params, TrialState.COMPLETE, gains)
        elif each.trial.state == "running":
            yield _frozen(setup, each.trial.params, TrialState.RUNNING)


def _frozen(
    setup: Setup,
    params: Params,
    state: TrialState,
    gains: Point | None = None,
    reached: dict[int, float] | None = None,
) -> FrozenTrial:
    return optuna.trial.create_trial(
        state=state,
        params={key: _as_choice(value) for key, value in params.items()},
        distributions={key: _distribution(setup.space.parameters[key]) for key in params},
        values=gains,
        intermediate_values=reached,
    )


def _as_choice(value: Value) -> CategoricalChoiceType:
    """Return the value as Optuna takes it, which is a sequence as text."""
    return repr(value) if isinstance(value, tuple) else value


def _distribution(parameter: Parameter) -> BaseDistribution:
    low, high, log, step = parameter.low, parameter.high, parameter.log, parameter.step
    if parameter.choices:
        return CategoricalDistribution(list(map(_as_choice, parameter.choices)))
    if isinstance(low, int):
        return IntDistribution(low, int(high), log=log, step=int(step) or 1)
    return FloatDistribution(low, high, log=log, step=step or None)


def _suggest(trial: optuna.Trial, given: Params, key: str, parameter: Parameter) -> Value:
    low, high, log, step = parameter.low, parameter.high, parameter.log, parameter.step
    if key in given:
        return given[key]
    if parameter.choices:
        choices = list(map(_as_choice, parameter.choices))
        return parameter.choices[choices.index(trial.suggest_categorical(key, choices))]
    if isinstance(low, int):
        return trial.suggest_int(key, low, int(high), log=log, step=int(step) or 1)
    drawn = trial.suggest_float(key, low, high, log=log, step=step or None)
    if step:
        return parameter.value(round((drawn - low) / step))
    # Three digits, so that the value in a table is the value that ran. A narrow range gets as many
    # more as leave it a hundred values or so.
    n_digits = 3 + max(0, int(math.log10(max(abs(low), abs(high)) / (high - low))))
    rounded = float(f"{drawn:.{n_digits}g}")
    return rounded if parameter.admits(rounded) else drawn
