"""Read a study's `search` and `confirm` sections, and check them against its space."""

import math
from collections.abc import Mapping
from typing import Any

from pydantic.fields import FieldInfo

from raven_platform.errors import InputError, shortened
from raven_platform.study.overrides import Layer, dotted
from raven_platform.study.settings import MAX_TRIALS, SearchSettings
from raven_platform.study.space import Space
from raven_platform.study.values import section, typed
from raven_reports.analysis.objectives import ACCURACY
from raven_reports.report.captions import parameter_text, setting_text
from raven_reports.store import Params


def read_search(
    entries: Layer, values: Mapping[str, Any], space: Space, fields: Mapping[str, FieldInfo]
) -> SearchSettings:
    """Return the settings with the budget and the pruner that their other values imply."""
    stated = section(values, "search")
    search = SearchSettings(**stated)
    implied: dict[str, Any] = {"trials": None} if search.hours or search.sampler == "grid" else {}
    if search.sampler == "grid":
        _check_grid(space, entries["search.sampler"].origin)
    if search.objectives != (ACCURACY,):
        implied["pruner"] = "none"
        if stated.get("pruner", "none") != "none":
            raise InputError(
                f"{entries['search.pruner'].origin}: a pruner judges by accuracy alone, so it "
                "cannot serve these search.objectives; remove search.pruner"
            )
    points = [
        _enqueued(each, entries, space, fields) for each in search.enqueue if space.parameters
    ]
    stated["enqueue"] = tuple(filter(None, points))
    return SearchSettings(**implied | stated)


def _check_grid(space: Space, origin: str) -> None:
    for key, parameter in space.parameters.items():
        if parameter.n_values == math.inf:
            raise InputError(f"{origin}: a grid needs `choices` or a `step` for {key}")
    if not space.grid(MAX_TRIALS):
        raise InputError(f"{origin}: a grid may have at most {MAX_TRIALS:,} points")


def _enqueued(
    point: dict[str, Any], entries: Layer, space: Space, fields: Mapping[str, FieldInfo]
) -> Params:
    """Check one entry of `search.enqueue`, and drop the settings that a later source has fixed."""
    origin = entries["search.enqueue"].origin
    where, params = f"{origin}: search.enqueue", {}
    for key, text in dotted(point, where):
        value = typed(fields, key, text, where)
        if parameter := space.parameters.get(key):
            if not parameter.admits(value):
                raise InputError(
                    f"{where}: {key}={shortened(setting_text(value))} lies outside the space "
                    f"({parameter_text(parameter)}); widen that"
                )
            params[key] = value
        elif key not in entries or not (entries[key].searched or entries[key].origin != origin):
            raise InputError(f"{where}: {key} is not searched; add it to `space`")
    # What an entry holds must take effect, whatever the sampler chooses for the rest.
    for key in reversed(list(space.parameters)):
        for other, allowed in space.parameters[key].when.items() if key in params else ():
            if params.setdefault(other, allowed[0]) not in allowed:
                raise InputError(
                    f"{where}: {key} has no effect when {other} is {setting_text(params[other])}"
                )
    return params


def read_confirming(entries: Layer, values: Mapping[str, Any], space: Space) -> Params:
    """Return the settings that a sweep's confirming runs have in place of the search's."""
    changes = {key: each for key, each in section(values, "confirm").items() if "." in key}
    for key in changes.keys() & space.parameters.keys():
        raise InputError(
            f"{entries[f'confirm.{key}'].origin}: {key} is searched, so `confirm` cannot change it"
        )
    return dict(sorted(changes.items()))
