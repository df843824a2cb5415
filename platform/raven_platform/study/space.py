"""Read a study's search space, and draw settings from it."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from itertools import product
from random import Random
from typing import Annotated, Any, cast

from pydantic import Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from raven_platform.errors import InputError, quoted, shortened, suggestion
from raven_platform.study.keys import key_suggestion
from raven_platform.study.overrides import Entry, Layer, dotted
from raven_platform.study.values import default_of, typed
from raven_reports.store import Parameter, Params, Value
from raven_solvers.settings import Integer

_MAX_CORNERS = 2048
_MAX_SIZES = 16  # the data is prepared at each
_SEARCHABLE = ("model.", "train.", "data.size")
_KEYS = ("choices", "low", "high", "log", "step", "when")
_FORMS = "write {choices: [a, b]} or {low: a, high: b}"


@dataclass(frozen=True)
class Space:
    """Holds the settings that a sweep searches, by key."""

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
        """Yield every combination of choices and range ends, or a fixed sample of too many."""
        extremes = [parameter.extremes for parameter in self.parameters.values()]
        combinations: Iterator[tuple[Value, ...]] = product(*extremes)
        if math.prod(map(len, extremes)) > _MAX_CORNERS:
            rng = Random(0)
            combinations = (tuple(map(rng.choice, extremes)) for _ in range(_MAX_CORNERS))
        for combination in combinations:
            yield self._applicable(dict(zip(self.parameters, combination, strict=True)))

    def grid(self, most: int) -> list[Params] | None:
        """Return every point of the space, or None if it has more than `most`."""
        points: list[Params] = [{}]
        for key, parameter in self.parameters.items():
            n_open = sum(map(parameter.applies, points))
            if len(points) + n_open * (parameter.n_values - 1) > most:
                return None
            values = [{key: parameter.value(at)} for at in range(int(parameter.n_values))]
            points = [x | y for x in points for y in (values if parameter.applies(x) else [{}])]
        return points

    @property
    def sizes(self) -> list[int]:
        """The values of `data.size` that are searched."""
        sizes = self.parameters.get("data.size")
        return [cast(int, sizes.value(at)) for at in range(int(sizes.n_values))] if sizes else []

    def _applicable(self, values: Params) -> Params:
        return self.draw(lambda key, _: values[key])


def read_space(entries: Layer, fields: Mapping[str, FieldInfo], fixed: Mapping[str, Any]) -> Space:
    """Read a space. A condition on a fixed setting drops out here, or else its parameter does."""
    declared = {key: _parameter(key, entry, fields) for key, entry in entries.items()}
    parameters: dict[str, Parameter] = {}
    for key in _in_order(declared, entries):
        conditions, holds = {}, True
        for other, values in declared[key].when.items():
            if other not in parameters:
                holds &= fixed.get(other, default_of(fields[other])) in values
            elif set(values) & set(parameters[other].choices):
                conditions[other] = values
            else:
                raise InputError(
                    f"{entries[key].origin}: {key} depends on {other}, which must then be fixed, "
                    "or have `choices` that can meet the condition"
                )
        if holds:
            parameters[key] = replace(declared[key], when=conditions)
    if (sizes := parameters.get("data.size")) and sizes.n_values > _MAX_SIZES:
        raise InputError(
            f"{entries['data.size'].origin}: the data is prepared at each data.size, so a search "
            f"may try at most {_MAX_SIZES}; give `choices` or a larger `step`"
        )
    return Space(parameters)


def _in_order(declared: Mapping[str, Parameter], entries: Layer) -> list[str]:
    needs = {
        key: [other for other in each.when if other in declared] for key, each in declared.items()
    }
    try:
        return list(TopologicalSorter(needs).static_order())
    except CycleError as error:
        cycle = error.args[1]
        origin = entries[cycle[0]].origin
        raise InputError(f"{origin}: conditions run in a circle: {' -> '.join(cycle)}") from error


def _parameter(key: str, entry: Entry, fields: Mapping[str, FieldInfo]) -> Parameter:
    where = f"{entry.origin}: {shortened(key)}"
    searchable = [each for each in fields if each.startswith(_SEARCHABLE)]
    if key not in searchable:
        mend = (
            "only model.*, train.* and data.size can"
            if key in fields
            else key_suggestion(key, searchable)
        )
        raise InputError(f"{where} is no setting that can be searched; {mend}")
    declared = entry.value
    if not isinstance(declared, dict):
        raise InputError(f"{where}: {_FORMS}, got {quoted(declared)}")
    for name in declared:
        if name not in _KEYS:
            raise InputError(f"{where}: unknown key {shortened(name)}; {suggestion(name, _KEYS)}")

    def values(of: str, texts: Any) -> tuple[Value, ...]:
        listed = texts if isinstance(texts, list) else [texts]
        if not listed:
            raise InputError(f"{where}: an empty list leaves nothing to search; give it values")
        return tuple(dict.fromkeys(typed(fields, of, text, entry.origin) for text in listed))

    conditions = declared.get("when", {})
    if not isinstance(conditions, dict):
        raise InputError(f"{where}: write `when` as {{KEY: VALUE}}, got {quoted(conditions)}")
    when = {other: values(other, texts) for other, texts in dotted(conditions, entry.origin)}
    form = set(declared) - {"when"}
    if form == {"choices"}:
        return Parameter(choices=values(key, declared["choices"]), when=when)
    if form - {"log", "step"} != {"low", "high"}:
        raise InputError(f"{where}: {_FORMS}, got {', '.join(sorted(form)) or 'neither'}")
    if fields[key].annotation not in (int, float):
        raise InputError(f"{where} is not a number, so it takes `choices` and no range")
    low, high = (typed(fields, key, declared[end], entry.origin) for end in ("low", "high"))
    try:
        log = TypeAdapter(bool).validate_python(declared.get("log", False))
    except ValidationError as error:
        raise InputError(
            f"{where}: log must be true or false, got {quoted(declared['log'])}"
        ) from error
    if low >= high:
        raise InputError(
            f"{where}: the range is empty; low must be below high, "
            f"got {quoted(low)} and {quoted(high)}"
        )
    if log and low <= 0:
        raise InputError(f"{where}: a log range must start above 0, got {quoted(low)}")
    parameter = Parameter(low=low, high=high, log=log, when=when)
    if "step" not in declared:
        return parameter
    if log:
        raise InputError(f"{where}: a range takes `log` or `step`, not both")
    step = Field(gt=0, le=high - low + 1e-12)
    field = FieldInfo.from_annotation(Annotated[Integer if isinstance(low, int) else float, step])  # type: ignore[arg-type]
    parameter = replace(parameter, step=typed({"step": field}, "step", declared["step"], where))
    if not parameter.admits(high):
        raise InputError(f"{where}: steps of {parameter.step} from {low} do not end at {high}")
    return parameter
