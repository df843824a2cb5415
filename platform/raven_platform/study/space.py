"""The search space: ranges, choices and the conditions under which each applies."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from random import Random
from typing import Any

Value = bool | int | float | str
Params = dict[str, Value]

_MAX_CORNERS = 2048


@dataclass(frozen=True, kw_only=True)
class Parameter:
    """Either `choices`, or a range that includes both ends and is whole if they are."""

    choices: tuple[Value, ...] = ()
    low: float = 0
    high: float = 0
    log: bool = False
    when: Mapping[str, tuple[Value, ...]]

    @property
    def extremes(self) -> tuple[Value, ...]:
        return self.choices or (self.low, self.high)

    def applies(self, params: Params) -> bool:
        return all(params.get(key) in values for key, values in self.when.items())

    def admits(self, value: Value) -> bool:
        return value in self.choices if self.choices else self.low <= float(value) <= self.high

    def declared(self) -> dict[str, Any]:
        range_ = {"low": self.low, "high": self.high, "log": self.log}
        return {**({"choices": self.choices} if self.choices else range_), "when": dict(self.when)}

    def __str__(self) -> str:
        if self.choices:
            text = f"one of {', '.join(map(str, self.choices))}"
        else:
            text = f"{self.low:g} to {self.high:g}{', log scale' * self.log}"
        conditions = (
            f"{key} is {' or '.join(map(str, values))}" for key, values in self.when.items()
        )
        return ", when ".join([text, *conditions])


@dataclass(frozen=True)
class Space:
    parameters: Mapping[str, Parameter]  # each after those that its condition names

    def draw(self, pick: Callable[[str, Parameter], Value]) -> Params:
        params: Params = {}
        for key, parameter in self.parameters.items():
            if parameter.applies(params):
                params[key] = pick(key, parameter)
        return params

    def admits(self, params: Params) -> bool:
        applicable = {key for key, each in self.parameters.items() if each.applies(params)}
        return applicable == set(params) and all(
            self.parameters[key].admits(value) for key, value in params.items()
        )

    def corners(self) -> Iterator[Params]:
        """Every combination of choices and range ends, or a fixed sample if there are too many."""
        extremes = [parameter.extremes for parameter in self.parameters.values()]
        combinations: Iterator[tuple[Value, ...]] = product(*extremes)
        if math.prod(map(len, extremes)) > _MAX_CORNERS:
            rng = Random(0)
            combinations = (tuple(map(rng.choice, extremes)) for _ in range(_MAX_CORNERS))
        for combination in combinations:
            yield self._applicable(dict(zip(self.parameters, combination, strict=True)))

    def _applicable(self, values: Params) -> Params:
        return self.draw(lambda key, _: values[key])
