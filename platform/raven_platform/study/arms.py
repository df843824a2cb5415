"""Read the arms that an ablation declares by name, by parts or by factors."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Any

from raven_platform.errors import InputError, shortened
from raven_platform.study.overrides import Layer, dotted, file_layers, mapping_of
from raven_platform.study.yaml_reader import DESIGN_KEYS
from raven_reports.report.captions import heading, setting_text
from raven_solvers.solver import Profile

MAX_ARMS = 256

Arms = dict[str, Layer]  # what each changes, by its name


def read_arms(document: dict[str, Any], file: str, profile: Profile, design: str) -> Arms:
    """Return the arms in the order of the file."""
    arms: list[tuple[str, Layer]] = []
    for key in (key for key in document if key in DESIGN_KEYS):
        if key == "factors":
            arms += _factorial(mapping_of(document[key], key, file), file, profile)
        else:
            named = _named(mapping_of(document[key], key, file), f"{file}, {key}", profile)
            arms += named.items() if key == "arms" else _from_parts(named, design)
    if not 0 < len(arms) <= MAX_ARMS:
        raise InputError(f"{file}: an ablation takes 1 to {MAX_ARMS} arms, got {len(arms)}")
    for name, count in Counter(name for name, _ in arms).items():
        if count > 1:
            raise InputError(f"{file}: {count} arms are named {shortened(name)}; rename one")
    return dict(arms)


def _named(documents: dict[str, Any], origin: str, profile: Profile) -> Arms:
    """Read named arms. Each is written like a small study, and may have profiles and a space."""
    arms = {}
    for name, document in documents.items():
        if not name:
            raise InputError(f"{origin}: a name is empty")
        place = f"{origin}, {shortened(name)}"
        base, profiles = file_layers(mapping_of(document, name, origin), place)
        arms[name] = base | profiles[profile]
    return arms


def _from_parts(parts: Arms, design: str) -> Iterator[tuple[str, Layer]]:
    """Yield the arms of a design. Each part is declared by the settings that switch it off."""
    if design == "leave-one-out":
        yield "all parts", {}
        yield from ((f"without {name}", off) for name, off in parts.items())
        return
    yield "no parts", _joined(*parts.values())
    for name in parts:
        yield f"with {name}", _joined(*(off for other, off in parts.items() if other != name))


def _factorial(factors: dict[str, Any], file: str, profile: Profile) -> list[tuple[str, Layer]]:
    origin, levels = f"{file}, factors", []
    for key, values in dotted(factors, origin):
        if isinstance(values, list):
            values = _levels(key, values, origin)
        if not (values and isinstance(values, dict)):
            raise InputError(f"{origin}: {shortened(key)} takes a list of values, or named levels")
        levels.append(_named(values, origin, profile).items())
    if (count := math.prod(map(len, levels))) > MAX_ARMS:
        arms = shortened(f"{count:,}")
        raise InputError(f"{origin}: they give {arms} arms, and the limit is {MAX_ARMS}")
    return [
        (", ".join(name for name, _ in chosen), _joined(*(layer for _, layer in chosen)))
        for chosen in product(*levels)
        if chosen
    ]


def _levels(key: str, values: list[Any], origin: str) -> dict[str, Any]:
    """Name each of a factor's values. Of equal ones the first stays, as it may be `Doubtful`."""
    if len(values) > MAX_ARMS:  # before a long key is copied into each name
        raise InputError(
            f"{origin}: {shortened(key)} gives {len(values):,} arms, and the limit is {MAX_ARMS}"
        )
    prefix = f"{heading(key)}=" if "." in key else ""
    levels: dict[str, Any] = {}
    for value in values:
        levels.setdefault(f"{prefix}{setting_text(value)}", {key: value})
    return levels


def _joined(*layers: Layer) -> Layer:
    joined: Layer = {}
    for key, entry in (item for layer in layers for item in layer.items()):
        if (first := joined.setdefault(key, entry)).value != entry.value:
            raise InputError(f"{first.origin} and {entry.origin} disagree on {shortened(key)}")
    return joined
