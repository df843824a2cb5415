"""Find the solver that a study names, try a plug-in, and record which ones the user trusts.

To name a plug-in is to agree to run that version of it. A stored run is scored with the copy kept
then, never with the one in its workspace, which may be someone else's and must run no code.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from raven_data.cache.location import cache_folder
from raven_platform.errors import InputError, WorkError, suggestion
from raven_platform.study.overrides import Entry
from raven_platform.study.setup import Setup
from raven_platform.study.space import Space
from raven_platform.watchdog.limits import Limits, passed_a_limit
from raven_reports.store import Folder, Params
from raven_solvers.plugins.loading import LOADED, PluginFamily, load_plugin
from raven_solvers.plugins.source import PluginError, Source
from raven_solvers.registry import SOLVERS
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
    _trust(source)
    return solver


def _folder_of(origin: str) -> Path:
    """Return the folder of the file in an origin such as `my.yaml, profile gpu`, if it has one."""
    starts = [origin[: end.start()] for end in re.finditer(r"[,:] |$", origin)]
    return next((Path(each).parent for each in starts[::-1] if os.path.isfile(each)), Path())  # noqa: PTH113


def check_plugin(setup: Setup) -> None:
    """Run a plug-in briefly with the study's settings. Our own solvers need no such check."""
    family = setup.solver.family
    if not isinstance(family, PluginFamily):
        return
    from raven_platform.watchdog.watchdog import Watchdog
    from raven_solvers.plugins.check import rehearse

    limits = Limits(stall_minutes=setup.resources.stall_minutes)
    for params in _covering_corners(setup.space):
        try:
            with Watchdog(limits):
                rehearse(family, setup.settings(params)[0], setup.data.size)
        except PluginError as error:
            searched = [f"{key}={value}" for key, value in _of_model(params)]
            place = ", ".join(
                [f"profile {setup.profile}", f"data.size={setup.data.size}", *searched]
            )
            # After an InputError the other profiles are tried, and each would hang as long.
            kind = WorkError if passed_a_limit(str(error)) else InputError
            raise kind(f"{error} (at {place})") from error


def _covering_corners(space: Space) -> Iterator[Params]:
    """Yield enough corners to try each choice and range end of the model's settings once."""
    tried: set[tuple[str, object]] = set()
    for number, params in enumerate(space.corners()):
        if not number or not tried.issuperset(_of_model(params)):
            tried.update(_of_model(params))
            yield params


def _of_model(params: Params) -> list[tuple[str, object]]:
    return [(key, value) for key, value in params.items() if key.startswith("model.")]


def find_solver(entry: Entry) -> Solver:
    """Find one of our solvers, or a plug-in, whose path is relative to the study's file."""
    name = str(entry.value)
    if is_plugin(name):
        return read_plugin(entry)
    if name not in SOLVERS:
        raise InputError(f"{entry.origin}: unknown solver {name}; {suggestion(name, SOLVERS)}")
    return SOLVERS[name]


def _trust(source: Source) -> None:
    # Without the copy, all that is lost is that `evaluate` asks for the file again.
    with suppress(OSError):
        if _kept(source.name, source.revision) is None:
            _copies().write(f"{source.revision}.py", source.text.encode())


def trusted_source(name: str, revision: str) -> Source | None:
    """Return that version of a plug-in if the user has named it, or this process has loaded it."""
    for family in LOADED.values():
        if (family.source.name, family.revision) == (name, revision):
            return family.source
    return _kept(name, revision)


def _kept(name: str, revision: str) -> Source | None:
    with suppress(OSError, ValueError):
        if content := _copies().read(f"{revision}.py"):
            source = Source(name, content.decode())
            return source if source.revision == revision else None
    return None


def _copies() -> Folder:
    return Folder.at(str(cache_folder() / "plugins"))
