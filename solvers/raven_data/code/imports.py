"""Follow imports from module to module, without running any of them."""

import pkgutil
import sys
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from zipimport import zipimporter

from raven_data.code.libraries import is_library
from raven_data.code.syntax import Syntax, syntax_of_content, syntax_of_file

OUR_PACKAGES = ("raven_data", "raven_solvers")


def is_ours(name: str) -> bool:
    """Return whether the module belongs to `raven_data` or `raven_solvers`."""
    return name.partition(".")[0] in OUR_PACKAGES


def reachable(roots: Iterable[str], skipped: Iterable[str] = ()) -> dict[str, Syntax]:
    """Return the roots and all that they import at any depth, leaving out libraries.

    An import inside a function counts too. A root may be a module's name or a file's path, and
    `package.*` stands for all modules of the package.
    """
    found: dict[str, Syntax] = {}
    seen: set[str] = set()
    waiting = list(roots)
    skipped_starts = tuple(f"{name}." for name in skipped)
    is_editable = cache(lambda package: bool(editable_spec(package)))
    while waiting:
        name = waiting.pop()
        if name in seen or f"{name}.".startswith(skipped_starts):
            continue
        seen.add(name)
        if not (_is_path(name) or is_editable(name.partition(".")[0])):
            continue
        parent, _, last = name.rpartition(".")
        if parent and not _is_path(name):
            waiting.append(parent)
            if last == "*":
                waiting += _submodules(parent)
        if syntax := syntax_of_module(name):
            found[name] = syntax
            waiting += syntax.imports
            if syntax.imports_dynamically and not is_ours(name) and not _is_path(name):
                waiting.append(f"{name.partition('.')[0]}.*")
    return dict(sorted(found.items()))


def syntax_of_module(name: str) -> Syntax | None:
    """Return the syntax of a module or path, or None for a library or a name without a file."""
    if _is_path(name):
        return syntax_of_file(Path(name), "") if Path(name).is_file() else None
    spec = editable_spec(name)
    if not (spec and spec.origin):
        return None
    if isinstance(spec.loader, zipimporter):
        return syntax_of_content(spec.loader.get_data(spec.origin), spec.parent or "")
    if not Path(spec.origin).is_file():
        return None
    return syntax_of_file(Path(spec.origin), spec.parent or "")


def _is_path(name: str) -> bool:
    return Path(name).is_absolute()


def editable_spec(name: str) -> ModuleSpec | None:
    """Return the spec of a module of ours or of the user's, and None for a library's."""
    parent, _, last = name.rpartition(".")
    if not last.isidentifier():
        return None
    imported: ModuleSpec | None = getattr(sys.modules.get(name), "__spec__", None)
    if parent:
        above = editable_spec(parent)
        if not (above and above.submodule_search_locations):
            return None
        return imported or _submodule_spec(name, list(above.submodule_search_locations))
    spec = imported if name in sys.modules else find_spec(name)
    if not spec:
        return None
    places = spec.submodule_search_locations or ([str(spec.origin)] if spec.has_location else [])
    is_editable = any(not is_library(name, Path(each).parent) for each in places)
    return spec if is_ours(name) or is_editable else None


def _submodule_spec(name: str, folders: list[str]) -> ModuleSpec | None:
    """Find a submodule's spec without importing its parent.

    Given a dotted name, PathFinder needs the parent of a package without `__init__.py` to have been
    imported.
    """
    last = name.rpartition(".")[2]
    if not (found := PathFinder.find_spec(last, folders)):
        return None
    spec = ModuleSpec(name, found.loader, origin=found.origin)
    if found.submodule_search_locations is not None:
        spec.submodule_search_locations = [str(Path(each, last)) for each in folders]
    return spec


def _submodules(package: str) -> Iterator[str]:
    spec = editable_spec(package)
    for module in pkgutil.iter_modules(list(spec.submodule_search_locations or ())) if spec else ():
        yield f"{package}.{module.name}.*" if module.ispkg else f"{package}.{module.name}"
