"""The versions of plug-ins that this user has named, and so agreed to run.

A stored run is scored with the copy kept here, never with the one in its workspace: a workspace
may be someone else's, and opening it must run no code.
"""

from contextlib import suppress

from raven_data.cache.location import cache_folder
from raven_reports.store.folder import Folder
from raven_solvers.plugins.loading import LOADED
from raven_solvers.plugins.source import Source


def accept(source: Source) -> None:
    # Without the copy, all that is lost is that `evaluate` asks for the file again.
    with suppress(OSError):
        if _kept(source.name, source.revision) is None:
            _copies().write(f"{source.revision}.py", source.text.encode())


def accepted_source(name: str, revision: str) -> Source | None:
    """What this process has loaded counts too: a cluster's node has no copies of its own."""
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
