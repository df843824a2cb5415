"""Read a plug-in, with the user's own files that it needs. None of them is run for that."""

import ast
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import cache
from importlib.util import find_spec
from pathlib import Path, PurePosixPath

from raven_data.code.imports import editable_spec
from raven_data.code.syntax import syntax_of_content
from raven_solvers.plugins.importing import ADDED_PATHS, is_reserved
from raven_solvers.plugins.source import PluginError, Source

MAX_BYTES, MAX_FILES = 32 * 2**20, 2000

_RELATIVE = "__plugin__"  # stands for the plug-in's folder while relative imports are resolved
# These lie beside a stored copy.
_OF_A_RUN = re.compile(r"(final\.pt|latest\.pt|output(-\d+)?\.log)$")
_READS_NEIGHBOURS = re.compile(rb"__file__|importlib.*resources|pkgutil")


def read_source(path: Path) -> Source:
    """Read the plug-in's file, and whatever it imports that is no library."""
    _check_size(path, path.stat().st_size, 1)
    text = path.read_text(encoding="utf-8-sig")
    return Source(path.name, text, _Gathering(path).files(text.encode()))


def _check_size(plugin: Path, n_bytes: int, n_files: int, last: Path | None = None) -> None:
    if n_bytes > MAX_BYTES or n_files > MAX_FILES:
        raise PluginError(
            f"{plugin.name}: with the files that it needs, a plug-in may hold at most "
            f"{MAX_BYTES // 2**20} MiB in {MAX_FILES:,} files, and {last or plugin} passes that. "
            "Give the path of a large file, such as pretrained weights, in a setting"
        )


class _Gathering:
    """Follows one plug-in's imports through the file system."""

    def __init__(self, plugin: Path) -> None:
        self._plugin = plugin.absolute()
        self._found: dict[str, bytes] = {}
        self._n_bytes = plugin.stat().st_size
        self._top = cache(self._find_top)

    def files(self, text: bytes) -> tuple[tuple[str, bytes], ...]:
        waiting = [(self._plugin.name, self._plugin, text)]
        seen = {self._plugin.name}
        while waiting:
            stored, path, content = waiting.pop()
            for name in self._imports(stored, content, text):
                for each, file in self._modules(name):
                    if each not in seen:
                        seen.add(each)
                        waiting.append((each, file, self._add(each, file)))
            if _READS_NEIGHBOURS.search(content):
                for each, file in _named_files(stored, path, {*_strings(content), *_strings(text)}):
                    if each not in self._found and file != self._plugin:
                        self._add(each, file)
        return tuple(sorted(self._found.items()))

    def _add(self, stored: str, file: Path) -> bytes:
        self._n_bytes += file.stat().st_size
        _check_size(self._plugin, self._n_bytes, len(self._found) + 1, file)
        content = file.read_bytes()
        self._found[stored] = content.replace(b"\r\n", b"\n") if file.suffix == ".py" else content
        return self._found[stored]

    def _imports(self, stored: str, content: bytes, text: bytes) -> Iterator[str]:
        """Yield the names that a module may import. `package.*` stands for all its modules."""
        folders = PurePosixPath(stored).parent.parts
        syntax = syntax_of_content(content, ".".join([_RELATIVE, *folders]))
        yield from syntax.imports
        if syntax.imports_dynamically:
            yield from (f"{_RELATIVE}.{top}.*" for top in folders[:1])
            for string in {*_strings(content), *_strings(text)}:
                top, dot, _ = string.partition(".")
                # A plain word is too often the name of a folder of data.
                if (found := self._top(top)) and (dot or _file_of(found)):
                    yield f"{top}.*"

    def _modules(self, name: str) -> Iterator[tuple[str, Path]]:
        """Yield the files that importing a name runs, each with the path to store it under."""
        top, *rest = name.removeprefix(f"{_RELATIVE}.").split(".")
        place = self._top(top)
        if name.startswith(f"{_RELATIVE}.") and not place:
            place = self._plugin.parent / top
        if not place or top == "*":
            return
        for depth in range(len(rest) + 1):
            parts = rest[:depth]
            if parts[-1:] == ["*"]:
                files = sorted(
                    x for x in _files_below(place.joinpath(*parts[:-1])) if x.suffix == ".py"
                )
            else:
                files = [file] if (file := _file_of(place.joinpath(*parts))) else []
            for each in files:
                inside = each.relative_to(place).as_posix() if each.is_relative_to(place) else None
                yield f"{top}/{inside}" if inside else f"{top}.py", each

    def _find_top(self, top: str) -> Path | None:
        """Return the path, less any `.py`, of a module or package that goes with the plug-in.

        As for a script, a module beside it comes before an installed one.
        """
        if not re.fullmatch(r"\w{1,200}", top) or is_reserved(top):
            return None
        folder = above = self._plugin.parent
        while (above / "__init__.py").is_file() and above != above.parent:
            above = above.parent
        near = [folder / top, above / top]
        place = next((x for x in near if _file_of(x) not in (None, self._plugin)), None)
        if not place and _is_installed(top):
            place = _installed_place(top)
            place = None if place and place.parent.resolve() in ADDED_PATHS else place
        elif not place and near[0].is_dir():
            place = near[0]
        # Compiled code fits one kind of machine, and may register itself under its plain name.
        is_compiled = (
            place and _file_of(place) and any(x.suffix == ".so" for x in _files_below(place))
        )
        return None if is_compiled or (place and _file_of(place) == self._plugin) else place


def _is_installed(top: str) -> bool:
    with suppress(ValueError):  # a module that was made by hand has no spec
        spec = find_spec(top)
        return bool(spec and (spec.origin or _installed_place(top)))
    return True


def _installed_place(top: str) -> Path | None:
    """Return where Python finds the name, unless that is a library or an archive."""
    if not (spec := editable_spec(top)):
        return None
    folders = list(spec.submodule_search_locations or ())
    if len(folders) == 1 and Path(folders[0]).is_dir():
        return Path(folders[0])
    file = Path(spec.origin or "")
    return file.with_suffix("") if not folders and file.suffix == ".py" and file.is_file() else None


def _file_of(place: Path) -> Path | None:
    """Return the file that importing a package or module runs."""
    files = place / "__init__.py", place.with_name(f"{place.name}.py")
    return next((each for each in files if each.is_file()), None)


def _files_below(folder: Path) -> Iterator[Path]:
    for root, folders, names in os.walk(folder):
        # A workspace's `checkpoints` holds copies of plug-ins.
        is_workspace = {"checkpoints", "results"} <= set(folders)
        folders[:] = [
            x for x in folders if not (is_workspace or x.startswith((".", "__pycache__")))
        ]
        yield from (Path(root, name) for name in names if not name.startswith("."))


def _strings(content: bytes) -> set[str]:
    """Return the short strings in a module's code."""
    with suppress(SyntaxError, ValueError):  # importing it tells of that
        values = (x.value for x in ast.walk(ast.parse(content)) if isinstance(x, ast.Constant))
        return {x for x in values if isinstance(x, str) and re.fullmatch(r"[\w ./*-]{1,200}", x)}
    return set()


def _named_files(stored: str, module: Path, strings: set[str]) -> Iterator[tuple[str, Path]]:
    """Yield the files near a module that the strings name, such as its configuration."""
    depth = stored.count("/")
    names = {PurePosixPath(each).name for each in strings if re.search(r"\.\w+$", each)}
    if depth:
        top = module.parents[depth - 1]
        folders = {stored.partition("/")[0]: top}
    else:  # its folder may hold anything, so only what the strings spell out is looked at
        top = module.parent
        yield from ((x, top / x) for x in names if (top / x).is_file() and not _OF_A_RUN.match(x))
        starts = {each.removeprefix("./").partition("/")[0] for each in strings}
        folders = {each: top / each for each in starts if each.strip(".")}
    patterns = [f"*{name}" if name.startswith(".") else name for name in names]
    for start, folder in folders.items():
        for file in _files_below(folder):
            if any(fnmatchcase(file.name, pattern) for pattern in patterns):
                yield f"{start}/{file.relative_to(folder).as_posix()}", file
