"""Give each key's text its type, or say what is wrong with it."""

from collections.abc import Mapping
from typing import Annotated, Any

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError
from pydantic.fields import FieldInfo

from raven_platform.errors import InputError, suggestion
from raven_platform.study.layers import SECTIONS
from raven_platform.study.sections import (
    ConfirmSettings,
    DataSettings,
    ResourceSettings,
    SearchSettings,
)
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
    """Every key that a study of this solver may set."""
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
    if key not in fields:
        structure = [] if "." in key else [*SECTIONS, "space", "profiles"]
        raise InputError(f"{origin}: unknown key {key}; {suggestion(key, [*fields, *structure])}")
    field = fields[key]
    annotation: Any = Annotated[field.annotation, Field(), *field.metadata]
    try:
        return TypeAdapter(annotation, config=ConfigDict(allow_inf_nan=False)).validate_python(
            value
        )
    except ValidationError as error:
        raise InputError(f"{origin}: {key}: {reason(error)}, got {value!r}") from error


def reason(error: ValidationError) -> str:
    message = error.errors()[0]["msg"].removeprefix("Value error, ")
    return message.replace("Input should", "must").partition(", unable to")[0]


def section(values: Mapping[str, Any], name: str) -> dict[str, Any]:
    prefix = f"{name}."
    return {
        key.removeprefix(prefix): each for key, each in values.items() if key.startswith(prefix)
    }
