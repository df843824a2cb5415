"""Flatten a study file, its profile and the command's options into values by dotted key."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

from raven_platform.errors import InputError, quoted, shortened, suggestion
from raven_platform.study.yaml_reader import MAX_DEPTH, MAX_VALUES
from raven_solvers.solver import PROFILES, Profile

SECTIONS = ("model", "train", "data", "search", "confirm", "resources", "ablate")
REPORT_PLACE = "`report` belongs at the top level of the study itself"
_PARAMETER_KEYS = {"choices", "low", "high", "log", "step", "when"}


@dataclass(frozen=True)
class Entry:
    """Holds a key's value, or its range if it is searched, and where that was written."""

    value: Any
    origin: str
    searched: bool = False


Layer = dict[str, Entry]


def file_layers(document: dict[str, Any], file: str) -> tuple[Layer, dict[Profile, Layer]]:
    """Return what holds for every profile, and what each profile changes."""
    profiles = mapping_of(document.get("profiles", {}), "profiles", file)
    for name in profiles:
        if name not in PROFILES:
            raise InputError(
                f"{file}: unknown profile {shortened(name)}; {suggestion(name, PROFILES)}"
            )
    base = {key: value for key, value in document.items() if key != "profiles"}
    return _layer(base, file), {
        name: _layer(mapping_of(profiles.get(name, {}), name, file), f"{file}, profile {name}")
        for name in PROFILES
    }


def assignment_layer(assignments: Iterable[str]) -> Layer:
    layer = {}
    for assignment in assignments:
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not (key and value):
            raise InputError(
                f"--set {shortened(assignment)}: expected KEY=VALUE, such as train.steps=500"
            )
        if key.partition(".")[0] == "report":
            raise InputError(f"--set {shortened(key)}: {REPORT_PLACE}")
        layer[key] = Entry(value, "--set")
    return layer


def mapping_of(value: Any, key: str, origin: str) -> dict[str, Any]:
    if not isinstance(value, dict):
        raise InputError(
            f"{origin}: {shortened(key)} must hold keys and values, got {quoted(value)}"
        )
    return value


def _layer(document: dict[str, Any], origin: str) -> Layer:
    fixed = {key: value for key, value in document.items() if key != "space"}
    space = mapping_of(document.get("space", {}), "space", origin)
    layer: Layer = {}
    for part, searched in ((fixed, False), (space, True)):
        for key, value in dotted(part, origin):
            if key.partition(".")[0] == "report":
                raise InputError(f"{origin}: {REPORT_PLACE}")
            if key in layer:
                both = searched and not layer[key].searched
                fault = "both fixed and searched" if both else "given twice"
                raise InputError(f"{origin}: {shortened(key)} is {fault}; remove one")
            if not searched and isinstance(value, dict) and _PARAMETER_KEYS & set(value):
                raise InputError(
                    f"{origin}: {shortened(key)} looks like a search range; move it under `space`"
                )
            layer[key] = Entry(value, origin, searched)
    return layer


def dotted(document: dict[str, Any], origin: str) -> Iterator[tuple[str, Any]]:
    """Yield the keys in dotted form, since `train: {lr: x}` and `train.lr: x` mean the same."""
    for key, value in document.items():
        if key in SECTIONS:
            inner = mapping_of(value, key, origin)
            # `confirm` may hold sections of its own, with the settings that it changes.
            pairs = dotted(inner, origin) if key == "confirm" else inner.items()
            yield from ((f"{key}.{name}", each) for name, each in pairs)
        else:
            yield key, value


def override_layer(overrides: Mapping[str, Any] | None) -> Layer:
    """Read the settings that a Python caller fixes. An `Entry` keeps the origin that it has."""
    if not isinstance(overrides := overrides or {}, Mapping):
        raise InputError(f"overrides must be a dict of settings, got {quoted(overrides)}")
    plain = {key: each for key, each in overrides.items() if not isinstance(each, Entry)}
    entries = {key: each for key, each in overrides.items() if key not in plain}
    return _layer(as_text(plain, "overrides"), "overrides") | entries


def as_text(value: Any, origin: str, depth: int = 0) -> Any:
    """Turn each scalar into text, so that a dict is read by the same rules as a study file."""
    if depth > MAX_DEPTH:
        raise InputError(f"{origin}: nested more than {MAX_DEPTH} deep")
    value = value.tolist() if hasattr(value, "tolist") else value  # of NumPy, pandas or torch
    if isinstance(value, Mapping):
        return {
            str(key): as_text(each, f"{origin}: {shortened(str(key))}", depth + 1)
            for key, each in value.items()
        }
    if isinstance(value, Iterable) and not isinstance(value, str):
        if len(values := list(islice(value, MAX_VALUES + 1))) > MAX_VALUES:
            raise InputError(f"{origin} may hold at most {MAX_VALUES:,} values")
        return [as_text(each, origin, depth + 1) for each in values]
    if value is None or value == "":
        raise InputError(f"{origin} is empty; give it a value or leave it out")
    return str(value).lower() if isinstance(value, bool) else str(value)
