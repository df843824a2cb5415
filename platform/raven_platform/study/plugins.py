"""Plug-in solvers as a study names them: find the file, and try it with the study's settings."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from raven_platform.accepted import accept
from raven_platform.errors import InputError, WorkError
from raven_platform.execution.limits import Limits, passed_a_limit
from raven_platform.study.layers import Entry
from raven_platform.study.space import Params, Space
from raven_platform.study.study import Study
from raven_solvers.plugins.loading import PluginFamily, load_plugin
from raven_solvers.plugins.source import PluginError, Source
from raven_solvers.solver import Solver

# A cluster's job gets the source in one environment variable, of which Linux allows 128 KiB.
MAX_BYTES = 64 * 2**10


def is_plugin(name: str) -> bool:
    return name.endswith(".py")


def read_plugin(entry: Entry) -> Solver:
    path = _folder_of(entry.origin) / os.path.expanduser(entry.value)
    if not os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises on an overlong name
        raise InputError(f"{entry.origin}: the plug-in {path.absolute()} is no file")
    try:
        if path.stat().st_size > MAX_BYTES:
            raise InputError(
                f"{path}: a plug-in may hold at most {MAX_BYTES // 2**10} KiB; "
                "move the rest into an installed package"
            )
        source = Source(path.name, path.read_text(encoding="utf-8-sig"))
        solver = load_plugin(source)
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: save it as UTF-8 text") from error
    except (OSError, PluginError) as error:
        raise InputError(str(error)) from error
    accept(source)
    return solver


def _folder_of(origin: str) -> Path:
    """An origin is an option, or a file that may be followed by a place such as `, profile gpu`."""
    starts = [origin[: end.start()] for end in re.finditer(r"[,:] |$", origin)]
    return next((Path(each).parent for each in starts[::-1] if os.path.isfile(each)), Path())  # noqa: PTH113


def check_plugin(study: Study) -> None:
    """Nothing happens for a solver of ours."""
    family = study.solver.family
    if not isinstance(family, PluginFamily):
        return
    from raven_platform.execution.watchdog import Watchdog
    from raven_solvers.plugins.check import rehearse

    limits = Limits(stall_minutes=study.resources.stall_minutes)
    for params in _covering_corners(study.space):
        try:
            with Watchdog(limits):
                rehearse(family, study.settings(params)[0], study.data.size)
        except PluginError as error:
            searched = [f"{key}={value}" for key, value in _of_model(params)]
            place = ", ".join(
                [f"profile {study.profile}", f"data.size={study.data.size}", *searched]
            )
            # After an InputError the other profiles are tried, and each would hang as long.
            kind = WorkError if passed_a_limit(str(error)) else InputError
            raise kind(f"{error} (at {place})") from error


def _covering_corners(space: Space) -> Iterator[Params]:
    """Enough to try each choice and range end of the model's settings once."""
    tried: set[tuple[str, object]] = set()
    for number, params in enumerate(space.corners()):
        if not number or not tried.issuperset(_of_model(params)):
            tried.update(_of_model(params))
            yield params


def _of_model(params: Params) -> list[tuple[str, object]]:
    return [(key, value) for key, value in params.items() if key.startswith("model.")]
