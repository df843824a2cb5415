"""Find the solver that a study names, try a plug-in, and record which ones the user trusts.

To name a plug-in is to agree to run that version of it. A stored run is scored with the copy kept
then, never with the one in its workspace, which may be someone else's and must run no code.
"""

import os
import re
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from zipfile import BadZipFile

from raven_data.cache.location import cache_folder
from raven_data.families.layouts import LAYOUTS
from raven_platform.errors import InputError, WorkError, suggestion
from raven_platform.study.overrides import Entry
from raven_platform.study.setup import Setup
from raven_platform.watchdog.limits import Limits, passed_a_limit
from raven_reports.store import Folder, Params
from raven_solvers.plugins.gathering import read_source
from raven_solvers.plugins.loading import LOADED, PluginFamily, load_plugin, source_revision
from raven_solvers.plugins.source import PluginError, Source
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import Solver


def is_plugin(name: str) -> bool:
    return name.endswith(".py")


def read_plugin(entry: Entry) -> Solver:
    path = _folder_of(entry.origin) / os.path.expanduser(entry.value)
    if not os.path.isfile(path):  # noqa: PTH113  # Path.is_file raises on an overlong name
        raise InputError(f"{entry.origin}: the plug-in {path.absolute()} is no file")
    try:
        source = read_source(path)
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
    from raven_solvers.plugins.check import rehearse, unread_settings

    limits = Limits(stall_minutes=setup.resources.stall_minutes)
    layout = LAYOUTS[(setup.data.layouts or ("center_single",))[0]]
    for params in _covering_corners(setup):
        model, train = setup.settings(params)
        try:
            with Watchdog(limits):
                rehearse(family, model, train, setup.size(params), layout)
        except PluginError as error:
            shaping = {"data.size": setup.size(params), **dict(_of_model(params))}
            place = ", ".join(
                [f"profile {setup.profile}", *(f"{k}={v}" for k, v in shaping.items())]
            )
            # After an InputError the other profiles are tried, and each would hang as long.
            kind = WorkError if passed_a_limit(str(error)) else InputError
            raise kind(f"{error} (at {place})") from error
        if searched := [key for key in params if key.startswith("train.")]:
            unread = unread_settings(family, model, train, setup.size(params))
            for key in (key for key in searched if key.removeprefix("train.") in unread):
                raise InputError(
                    f"{key} is searched, but has no effect: configure_optimizers in "
                    f"{family.source.name} takes its place, and does not read it"
                )


def _covering_corners(setup: Setup) -> Iterator[Params]:
    """Yield enough corners to try each choice and range end of the model's settings once."""
    tried: set[tuple[str, object]] = set()
    for number, params in enumerate(setup.corners()):
        if not number or not tried.issuperset(_of_model(params)):
            tried.update(_of_model(params))
            yield params


def _of_model(params: Params) -> list[tuple[str, object]]:
    return [(key, value) for key, value in params.items() if key.startswith(("model.", "data."))]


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
            if source.files:
                _copies().write(f"{source.revision}.zip", source.zipped())
            else:
                _copies().write(f"{source.revision}.py", source.text.encode())


def trusted_source(name: str, revision: object) -> Source | None:
    """Return that version of a plug-in if the user has named it, or this process has loaded it."""
    revision = source_revision(revision)
    for family in LOADED.values():
        if (family.source.name, family.source.revision) == (name, revision):
            return family.source
    return _kept(name, revision)


def _kept(name: str, revision: str) -> Source | None:
    source = None
    with suppress(OSError, ValueError, BadZipFile, zlib.error):
        if content := _copies().read(f"{revision}.py"):
            source = Source(name, content.decode())
        elif content := _copies().read(f"{revision}.zip"):
            source = Source.unzipped(name, content)
    return source if source and source.revision == revision else None


def _copies() -> Folder:
    return Folder.at(str(cache_folder() / "plugins"))
