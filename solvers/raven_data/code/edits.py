"""Find where our own modules differ from the project's, as in a checkout that someone has edited.

Each package's digests.json holds the digests of its modules as the project ships them. Only a
module that differs from its entry becomes part of a name, so refactoring renames nothing.
"""

import json
from collections.abc import Iterable
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from raven_data.code.imports import OUR_PACKAGES, is_ours, reachable

# These choose settings, files or processes, or compute names. A run's name holds their outcome.
_NOT_COMPUTING = {
    "raven_data.cache.prefetch",
    "raven_data.code",
    "raven_data.families.directories",
    "raven_data.families.folders",
    "raven_data.families.names",
    "raven_data.cache.location",
    "raven_data.cache.workers",
    "raven_solvers.plugins.check",
    "raven_solvers.plugins.interface",
    "raven_solvers.plugins.modules",
    "raven_solvers.recipes",
    "raven_solvers.registry",
}


def edits(roots: Iterable[str]) -> dict[str, str]:
    """Return the digest of each edited module of ours among the roots and what they import."""
    digests = computing_modules(roots)
    return {name: digest for name, digest in digests.items() if digest != _shipped().get(name)}


def computing_modules(roots: Iterable[str]) -> dict[str, str]:
    """Return the digest of each module of ours that the roots compute with."""
    modules = reachable(roots, _NOT_COMPUTING)
    return {name: syntax.digest for name, syntax in modules.items() if is_ours(name)}


@cache
def edit_mark(root: str) -> str:
    """Return text to add to a name, which is empty unless the root's code has been edited."""
    return "".join(f" edit {digest}" for digest in edits([root]).values())


@cache
def _shipped() -> dict[str, str]:
    return {
        name: digest
        for package in OUR_PACKAGES
        for name, digest in json.loads(table_of(package).read_bytes()).items()
    }


def table_of(package: str) -> Path:
    """Return the path of the package's digests.json."""
    spec = find_spec(package)
    return Path(str(spec and spec.origin)).with_name("digests.json")
