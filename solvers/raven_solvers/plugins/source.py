"""Hold a plug-in's text, and run it. The file that it came from is never read again."""

import hashlib
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.abc import SourceLoader
from importlib.util import module_from_spec, spec_from_loader
from types import ModuleType


class PluginError(ValueError):
    """A plug-in cannot be used. The message names its file and the cause."""


@dataclass(frozen=True)
class Source:
    """Holds a plug-in's file name and text."""

    name: str  # of the file, without its folder
    text: str

    @property
    def revision(self) -> str:
        """Return a hash of the text."""
        return hashlib.sha256(self.text.encode()).hexdigest()[:16]

    @property
    def label(self) -> str:
        """Return the name that stands for the file's path in tracebacks.

        With it, they quote the lines that ran, on any machine.
        """
        return f"<plug-in {self.revision}>/{self.name}"

    def executed(self) -> ModuleType:
        """Run the text as a new module, and return the module."""
        name = f"raven_plugin_{hashlib.sha256(self.label.encode()).hexdigest()[:16]}"
        spec = spec_from_loader(name, _Loader(self))
        assert spec
        assert spec.loader
        module = sys.modules[name] = module_from_spec(spec)
        with self.blamed("cannot be imported"):
            spec.loader.exec_module(module)
        return module

    @contextmanager
    def blamed(self, fault: str) -> Iterator[None]:
        """Turn any error in the block into a PluginError that names the plug-in's own line."""
        try:
            yield
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            frames = traceback.extract_tb(error.__traceback__)
            lines = [frame.lineno for frame in frames if frame.filename == self.label]
            cause = str(error)
            if isinstance(error, SyntaxError) and error.filename == self.label:
                lines, cause = [error.lineno], error.msg
            elif isinstance(error, ImportError):
                cause += "; a plug-in is one file, and can import only installed packages"
            where = f"{self.name}, line {lines[-1]}" if lines else self.name
            raise PluginError(f"{where}: {fault}: {type(error).__name__}: {cause}") from error


class _Loader(SourceLoader):
    """Loads a module from text. Unlike `exec`, it lets pydantic find the settings' docstrings."""

    def __init__(self, source: Source) -> None:
        self._source = source

    def get_filename(self, name: str | None = None) -> str:
        return self._source.label

    def get_data(self, path: str) -> bytes:
        return self._source.text.encode()
