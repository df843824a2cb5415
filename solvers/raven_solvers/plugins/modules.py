"""Find the user's modules that a plug-in computes with, though they do not travel with it.

Those are compiled packages, archives, and code that is loaded by its path.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from raven_data.code.imports import is_ours, reachable
from raven_data.code.libraries import is_in_a_library
from raven_data.code.syntax import Syntax, syntax_of_content
from raven_solvers.plugins.importing import noting_added_paths, own_names
from raven_solvers.plugins.source import Source

# By plug-in, the modules that it was seen to load. A file without a module's name is its path.
_seen: dict[Source, set[str]] = defaultdict(set)
_watchers: list[set[str]] = []  # for each open `watched` block, the files that it has run
# These write modules into temporary folders and run them.
_CODE_WRITERS = ("torch._dynamo.", "torch._inductor.", "torch.distributed.", "torch.fx.", "triton.")


def imported_by(source: Source) -> list[str]:
    """Return the modules that the plug-in names in an import, or has been seen to load."""
    syntaxes = _syntaxes(source)
    inside = {*own_names(source), source.package}
    names = {name for each in syntaxes for name in each.imports if name.split(".")[0] not in inside}
    names |= {name for name in _seen[source] if name.split(".")[0] != source.package}
    if any(each.imports_dynamically for each in syntaxes):
        # A rehearsal does not reach every line, so the rest of each such package counts too.
        own = (name for name in reachable(names) if not is_ours(name) and "/" not in name)
        names |= {f"{name.partition('.')[0]}.*" for name in own}
    return sorted(names)


@cache
def _syntaxes(source: Source) -> list[Syntax]:
    files = source.contents.items()
    return [syntax_of_content(content, "") for path, content in files if path.endswith(".py")]


def users_modules(source: Source) -> dict[str, str]:
    """Return the digest of each of the user's modules that the plug-in reaches, at any depth."""
    modules = reachable(imported_by(source))
    return {name: syntax.digest for name, syntax in modules.items() if not is_ours(name)}


@contextmanager
def watched(source: Source) -> Iterator[None]:
    """Record what the block loads by a computed name or a path, which no import statement shows."""
    _install_hook()
    executed: set[str] = set()
    machinery = sys.modules["importlib._bootstrap"]  # which every `import_module` goes through
    load = machinery._gcd_import

    def noting(*arguments: Any, **options: Any) -> Any:
        module = load(*arguments, **options)
        if not _is_code_writer(_requester()):
            _seen[source].add(module.__name__)
        return module

    _watchers.append(executed)
    vars(machinery)["_gcd_import"] = noting
    try:
        with noting_added_paths():
            yield
    finally:
        vars(machinery)["_gcd_import"] = load
        _watchers.pop()
    files = {file for file in executed if Path(file).is_file() and not is_in_a_library(Path(file))}
    files = {file for file in files if not Path(file).is_relative_to(source.folder)}
    if files:
        names = {
            getattr(module, "__dict__", {}).get("__file__"): name
            for name, module in list(sys.modules.items())
        }
        _seen[source] |= {_name_of(Path(file), names.get(file)) for file in files}


def _requester() -> dict[str, Any]:
    """Return the globals of the nearest caller outside this module and the standard library."""
    frame = sys._getframe()
    while frame.f_back:
        name = str(frame.f_globals.get("__name__"))
        if name != __name__ and name.partition(".")[0] not in sys.stdlib_module_names:
            break
        frame = frame.f_back
    return frame.f_globals


def _is_code_writer(requester: dict[str, Any]) -> bool:
    return f"{requester.get('__name__')}.".startswith(_CODE_WRITERS)


def _is_library_code(requester: dict[str, Any]) -> bool:
    is_of_ours = is_ours(str(requester.get("__name__")))
    return is_of_ours or is_in_a_library(Path(requester.get("__file__") or ""))


def _name_of(file: Path, name: str | None) -> str:
    """Return the module's name if another process would find the file by it, or else its path."""
    top = (name or "").partition(".")[0]
    if name and top and any(finder.find_spec(top, None) for finder in sys.meta_path):
        return name
    return str(file.absolute())


@cache
def _install_hook() -> None:
    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if not _watchers or event not in ("exec", "open"):
            return
        file = str(getattr(arguments[0], "co_filename", arguments[0]))
        # Source that the user's code reads is there to be run. Libraries read it for tracebacks.
        is_ignored = _is_code_writer if event == "exec" else _is_library_code
        if (event == "exec" or file.endswith(".py")) and not is_ignored(_requester()):
            _watchers[-1].add(file)

    sys.addaudithook(note)
