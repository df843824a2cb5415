"""Turn a launch into JSON and back. A pickle would not pass between two releases of Python.

Tuples stay apart from lists, since a study's id depends on which a setting is. An object that
several others hold is written once, since a plug-in's files may take megabytes.
"""

import base64
import dataclasses
import json
from collections.abc import Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from raven_data.cache.holds import Hold
from raven_platform.errors import InputError, quoted
from raven_solvers.plugins.loading import PluginFamily, load_plugin
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import Settings
from raven_solvers.solver import Solver

_PACKAGES = ("raven_data.", "raven_platform.", "raven_reports.", "raven_solvers.")
_COLLECTIONS = {kind.__name__: kind for kind in (list, tuple, set, frozenset)}


def to_json(root: object) -> str:
    """Write each value as itself, or as a list that starts with its kind."""
    objects: list[Any] = []  # each after those that it holds
    places: dict[int, int] = {}

    def plain(value: Any) -> Any:
        match value:
            case None | int() | float() | str():
                return value
            case Hold():  # the sender keeps it
                return None
            case Path():
                return ["path", str(value)]
            case bytes():
                return ["bytes", base64.b64encode(value).decode()]
            case range():
                return ["range", value.start, value.stop, value.step]
            case Mapping():
                return ["dict", *map(plain, value.items())]
            case Solver(family=PluginFamily(source=source)):
                return ["plug-in", plain(source)]
            case Solver():
                return ["solver", value.name]
        if type(value) in _COLLECTIONS.values():
            return [type(value).__name__, *map(plain, value)]
        if id(value) not in places:
            fields = {name: plain(each) for name, each in _fields(value).items()}
            places[id(value)] = len(objects)
            objects.append([f"{type(value).__module__}:{type(value).__qualname__}", fields])
        return ["object", places[id(value)]]

    return json.dumps({"root": plain(root), "objects": objects})


def from_json(text: str) -> Any:
    document, objects = json.loads(text), list[Any]()

    def value(plain: Any) -> Any:
        match plain:
            case ["path", path]:
                return Path(path)
            case ["bytes", content]:
                return base64.b64decode(content)
            case ["range", *ends]:
                return range(*ends)
            case ["dict", *pairs]:
                return dict(map(value, pairs))
            case ["plug-in", source]:
                return load_plugin(value(source))
            case ["solver", name]:
                return SOLVERS[name]
            case ["object", place]:
                return objects[place]
            case [kind, *items]:
                return _COLLECTIONS[kind](map(value, items))
        return plain

    for name, fields in document["objects"]:
        kind = resolve_name(name)
        build = kind.model_construct if issubclass(kind, Settings) else kind
        objects.append(build(**{key: value(each) for key, each in fields.items()}))
    return value(document["root"])


def _fields(value: Any) -> dict[str, Any]:
    if type(value).__module__.startswith(_PACKAGES):
        if isinstance(value, Settings):
            return {**dict(value), "_fields_set": value.model_fields_set}
        if dataclasses.is_dataclass(value):
            return {x.name: getattr(value, x.name) for x in dataclasses.fields(value) if x.init}
        if isinstance(value, tuple):
            return dict(value._asdict())  # type: ignore[attr-defined]
    raise InputError(f"a setting must be a number, text, or a list of those, got {quoted(value)}")
