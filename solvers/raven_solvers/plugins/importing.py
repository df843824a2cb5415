"""Run a plug-in's code inside a package of its own.

Its modules never take their plain names in `sys.modules`. So two versions of one package, or two
plug-ins that each have a `layers.py`, work side by side, and the caller's imports are untouched.
"""

import builtins
import importlib
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, SourceFileLoader
from importlib.util import module_from_spec, spec_from_file_location, spec_from_loader
from pathlib import Path
from tempfile import NamedTemporaryFile
from types import CodeType, ModuleType
from typing import Any

from raven_data.code.imports import is_ours
from raven_data.code.libraries import SHARED_LIBRARIES
from raven_solvers.plugins.source import PluginError, Source

_MAIN = "__plugin__"

# What plug-ins have put on `sys.path`. Reading one again must not find more than the first time.
ADDED_PATHS: set[Path] = set()


@contextmanager
def noting_added_paths() -> Iterator[None]:
    before = set(sys.path)
    try:
        yield
    finally:
        ADDED_PATHS.update(Path(each).resolve() for each in set(sys.path) - before)


def is_reserved(top_name: str) -> bool:
    """Return whether a name means the installed module, whatever lies beside a plug-in."""
    return top_name in (*sys.stdlib_module_names, *SHARED_LIBRARIES) or is_ours(top_name)


def own_names(source: Source) -> set[str]:
    """Return the top-level names of the modules and packages that the source holds."""
    names = (
        path.split("/")[0].removesuffix(".py") for path, _ in source.files if path.endswith(".py")
    )
    return {name for name in names if not is_reserved(name)}


def executed(source: Source) -> ModuleType:
    """Run the plug-in's text as a new module, and return the module."""
    for name in [name for name in sys.modules if name.partition(".")[0] == source.package]:
        del sys.modules[name]  # what an earlier attempt left half done
    name, origin = f"{source.package}.{_MAIN}", str(source.folder / source.name)
    if source.files:
        _unpack(source)
        sys.meta_path.insert(0, _Finder(source))
        with source.blamed("cannot be imported"):
            return importlib.import_module(name)
    spec = spec_from_loader(source.package, _TextLoader(origin, source.text))
    assert spec
    assert spec.loader
    module = sys.modules[source.package] = module_from_spec(spec)
    with source.blamed("cannot be imported"):
        spec.loader.exec_module(module)
    return module


def _unpack(source: Source) -> None:
    """Write the files into the cache, where code finds its neighbours through `__file__`."""
    try:
        for name, content in source.contents.items():
            path = source.folder / name
            if not (path.is_file() and path.read_bytes() == content):
                path.parent.mkdir(parents=True, exist_ok=True)
                # Other workers of this node may be reading it.
                with NamedTemporaryFile(dir=path.parent, prefix=".", delete=False) as draft:
                    draft.write(content)
                Path(draft.name).replace(path)
    except OSError as error:
        raise PluginError(
            f"{source.name}: its files cannot be put into the cache: {error}"
        ) from error


class _TextLoader(SourceLoader):
    """Loads a module from text. Unlike `exec`, it lets pydantic find the settings' docstrings."""

    def __init__(self, origin: str, text: str) -> None:
        self._origin, self._text = origin, text

    def get_filename(self, name: str | None = None) -> str:
        return self._origin

    def get_data(self, path: str) -> bytes:
        return self._text.encode()


class _Finder:
    """Finds the modules of one source, and sends their imports of each other back to it."""

    def __init__(self, source: Source) -> None:
        self._package, self._folder, self._name = source.package, source.folder, source.name
        self._contents, self._own_names = source.contents, own_names(source)
        self._importlib = ModuleType("importlib")
        vars(self._importlib).update(
            __getattr__=lambda name: getattr(importlib, name), import_module=self._import_module
        )
        self._builtins = vars(builtins) | {"__import__": self._import}

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        package, _, rest = name.partition(".")
        if package != self._package:
            return None
        stem = rest.replace(".", "/")
        candidates = [self._name] if rest == _MAIN else [f"{stem}/__init__.py", f"{stem}.py"]
        for file in candidates:
            if (content := self._contents.get(file)) is not None:
                loader = _Loader(name, self._folder / file, content, self._builtins)
                return spec_from_file_location(name, loader.path, loader=loader)
        if rest and not any(file.startswith(f"{stem}/") for file in self._contents):
            return None
        spec = ModuleSpec(name, None, is_package=True)  # a folder without __init__.py
        spec.submodule_search_locations = [str(self._folder / stem)]
        return spec

    def _is_own(self, name: str) -> bool:
        return name.partition(".")[0] in self._own_names

    def _import(
        self,
        name: str,
        globals: Any = None,  # the names of `__import__`'s parameters
        locals: Any = None,
        fromlist: Sequence[str] | None = (),
        level: int = 0,
    ) -> ModuleType:
        if level or not self._is_own(name):
            module = builtins.__import__(name, globals, locals, fromlist or (), level)
            return self._importlib if module is importlib else module
        module = builtins.__import__(f"{self._package}.{name}", globals, locals, fromlist or ())
        return module if fromlist else sys.modules[f"{self._package}.{name.partition('.')[0]}"]

    def _import_module(self, name: str, package: str | None = None) -> ModuleType:
        name, package = (
            f"{self._package}.{each}" if self._is_own(each) else each
            for each in (name, package or "")
        )
        return importlib.import_module(name, package)


class _Loader(SourceFileLoader):
    """Runs the content that was hashed, and so reads neither the file nor any bytecode."""

    def __init__(self, name: str, path: Path, content: bytes, names: dict[str, Any]) -> None:
        super().__init__(name, str(path))
        self._content, self._builtins = content, names

    def get_code(self, name: str) -> CodeType:
        return compile(self._content, self.path, "exec", dont_inherit=True)

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__builtins__"] = self._builtins
        super().exec_module(module)
