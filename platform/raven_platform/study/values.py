"""Give each key's text its type, or say what is wrong with it."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from raven_platform.errors import InputError, quoted, shortened
from raven_platform.study.commas import Doubtful, joined_readings
from raven_platform.study.keys import key_suggestion
from raven_platform.study.settings import (
    ConfirmSettings,
    DataSettings,
    ResourceSettings,
    SearchSettings,
)
from raven_platform.study.yaml_reader import read_list
from raven_reports.store import with_tuples
from raven_solvers.settings import Integer, Settings, TrainSettings
from raven_solvers.solver import Solver


class _TopLevel(Settings):
    solver: str
    """A name from `platform list`, or a plug-in's .py file."""
    description: str = ""
    """One line for `platform list`."""
    seed: Integer = Field(0, ge=0, lt=2**53)
    """Seed of the search and its trials. Confirmation uses the seeds that follow it."""


def fields_of(solver: Solver) -> dict[str, FieldInfo]:
    """Return every key that a study of this solver may set."""
    sections: dict[str, type[Settings]] = {
        "model.": solver.family.settings,
        "train.": TrainSettings,
        "data.": DataSettings,
        "search.": SearchSettings,
        "confirm.": ConfirmSettings,
        "resources.": ResourceSettings,
        "": _TopLevel,
    }
    return {
        prefix + name: field
        for prefix, settings in sections.items()
        for name, field in settings.model_fields.items()
    }


def typed(fields: Mapping[str, FieldInfo], key: str, value: Any, origin: str) -> Any:
    if key.startswith("confirm.data."):
        raise InputError(f"{origin}: {shortened(key)}: `confirm` changes only model.* and train.*")
    is_change = key.startswith(("confirm.model.", "confirm.train."))
    if (name := key.removeprefix("confirm.") if is_change else key) not in fields:
        raise InputError(f"{origin}: unknown key {shortened(key)}; {key_suggestion(name, fields)}")
    field = fields[name]
    annotation: Any = Annotated[field.annotation, Field(), *field.metadata]
    adapter = TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False))
    is_text = isinstance(value, str) and not isinstance(value, Doubtful)
    if is_text and _wants_list(adapter, value) and (listed := read_list(value, origin)) is not None:
        value = listed
    if doubt := _list_doubt(adapter, value) or _number_doubt(adapter, value):
        raise InputError(f"{origin}: {key}: {doubt}")
    try:
        return with_tuples(
            adapter.validate_python(str(value) if isinstance(value, Doubtful) else value)
        )
    except ValidationError as error:
        raise InputError(f"{origin}: {key}: {reason(error)}, got {quoted(value)}") from error


def default_of(field: FieldInfo) -> Any:
    return with_tuples(field.get_default(call_default_factory=True))


def _wants_list(adapter: TypeAdapter[Any], text: str) -> bool:
    try:
        adapter.validate_python(text)
    except ValidationError as error:
        return any(each["type"] in ("list_type", "tuple_type") for each in error.errors())
    return False


def _list_doubt(adapter: TypeAdapter[Any], value: Any) -> str | None:
    """Describe the readings of a list, if numbers with commas in them would suit the setting."""
    first = value[0] if isinstance(value, list) and value else value
    if not isinstance(first, Doubtful):
        return None
    apart = set(first.separated)
    readings = [
        reading
        for reading in joined_readings(first.runs)
        if any(
            _accepted(adapter, each) is not None
            for each in ([reading] if isinstance(value, list) else set(reading) - apart)
        )
    ]
    if not readings:
        return None
    lists = " or ".join(shortened(f"[{', '.join(each)}]") for each in (*readings, first.separated))
    return (
        f"{shortened(first.written)} on line {first.line} is ambiguous: it may mean {lists}; "
        "write the one that you mean, with a space after each comma"
    )


def _number_doubt(adapter: TypeAdapter[Any], value: Any) -> str | None:
    """Describe the readings of one value, if it is a number with a comma or a thousands point."""
    if not isinstance(value, str):
        return None
    accepted = _accepted(adapter, str(value))
    if type(accepted) is int and re.fullmatch(r"[1-9][0-9]{0,2}\.000", value):
        return f"{value} is ambiguous: it may mean {accepted} or {accepted}000; write one of these"
    readings = (each[0] for each in joined_readings([value]) if len(each) == 1)
    numbers = [each for each in readings if _accepted(adapter, each) is not None]
    if accepted is not None or not numbers:
        return None
    return (
        f"{shortened(value)} is ambiguous: it may mean {' or '.join(map(shortened, numbers))}, "
        f"or the separate values {shortened(value.replace(',', ' and '))}; write a number without "
        "commas, and list several under `choices`"
    )


def _accepted(adapter: TypeAdapter[Any], value: Any) -> Any:
    try:
        return adapter.validate_python(value)
    except ValidationError:
        return None


def reason(error: ValidationError) -> str:
    """Return the first of pydantic's complaints, in which a validator may have quoted the input."""
    message = error.errors()[0]["msg"].removeprefix("Value error, ")
    return shortened(message.replace("Input should", "must").partition(", unable to")[0], 600)


def section(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    prefix = f"{name}."
    return {
        key.removeprefix(prefix): each for key, each in values.items() if key.startswith(prefix)
    }
