"""Read the `space` of a study."""

from collections.abc import Mapping
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from typing import Any

from pydantic import TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from raven_platform.errors import InputError, quoted, shortened, suggestion
from raven_platform.study.layers import Entry, Layer, dotted
from raven_platform.study.space import Parameter, Space, Value
from raven_platform.study.values import typed

_SEARCHABLE = ("model.", "train.")
_KEYS = ("choices", "low", "high", "log", "when")
_FORMS = "write {choices: [a, b]} or {low: a, high: b}"


def read_space(entries: Layer, fields: Mapping[str, FieldInfo], fixed: Mapping[str, Any]) -> Space:
    """Conditions on fixed settings are settled here: they drop out, or their parameter does."""
    declared = {key: _parameter(key, entry, fields) for key, entry in entries.items()}
    parameters: dict[str, Parameter] = {}
    for key in _in_order(declared, entries):
        conditions, holds = {}, True
        for other, values in declared[key].when.items():
            if other not in parameters:
                holds &= fixed.get(other, fields[other].default) in values
            elif set(values) & set(parameters[other].choices):
                conditions[other] = values
            else:
                raise InputError(
                    f"{entries[key].origin}: {key} depends on {other}, which must then be fixed, "
                    "or have `choices` that can meet the condition"
                )
        if holds:
            parameters[key] = replace(declared[key], when=conditions)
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
        mend = "only model.* and train.* can" if key in fields else suggestion(key, searchable)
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
    if form - {"log"} != {"low", "high"}:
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
    return Parameter(low=low, high=high, log=log, when=when)
