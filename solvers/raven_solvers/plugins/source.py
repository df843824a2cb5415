"""Hold a plug-in's code. The files that it came from are never read again."""

import hashlib
import io
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from raven_data.cache.location import cache_folder


class PluginError(ValueError):
    """A plug-in cannot be used. The message names its file and the cause."""


@dataclass(frozen=True)
class Source:
    """Holds a plug-in's file name and text, and the user's other files that it needs."""

    name: str  # of the file, without its folder
    text: str
    # In the order of their paths, which are as if all lay beside the plug-in.
    files: tuple[tuple[str, bytes], ...] = field(default=(), repr=False)

    @cached_property
    def revision(self) -> str:
        """Return a hash of the text and of the other files."""
        digest = hashlib.sha256(self.text.encode())
        for path, content in self.files:
            digest.update(f"\0{path}\0{len(content)}\0".encode() + content)
        return digest.hexdigest()[:16]

    @property
    def contents(self) -> dict[str, bytes]:
        """Return every file by its path, the plug-in's own first."""
        return {self.name: self.text.encode(), **dict(self.files)}

    @property
    def package(self) -> str:
        """Return the name of the package that this version's modules are imported into."""
        content = f"{self.revision}/{self.name}".encode()
        return f"raven_plugin_{hashlib.sha256(content).hexdigest()[:16]}"

    @property
    def folder(self) -> Path:
        """Return where the files lie while they run.

        A lone file runs from memory, under a made-up folder by which tracebacks find its lines.
        """
        if self.files:
            return cache_folder().absolute() / "plugins" / self.package
        return Path(f"<plug-in {self.revision}>")

    def zipped(self) -> bytes:
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for path, content in self.contents.items():
                archive.writestr(path, content)
        return buffer.getvalue()

    @classmethod
    def unzipped(cls, name: str, content: bytes) -> "Source":
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            (_, text), *files = ((path, archive.read(path)) for path in archive.namelist())
        return cls(name, text.decode(), tuple(files))

    @contextmanager
    def blamed(self, fault: str) -> Iterator[None]:
        """Turn any error in the block into a PluginError that names the user's own line."""
        try:
            yield
        except PluginError:
            raise
        except (Exception, SystemExit) as error:
            places = [(x.filename, x.lineno) for x in traceback.extract_tb(error.__traceback__)]
            cause, folder = str(error), f"{self.folder}/"
            if isinstance(error, SyntaxError) and str(error.filename).startswith(folder):
                places, cause = [(str(error.filename), error.lineno)], error.msg
            elif isinstance(error, ModuleNotFoundError):
                cause += "; it must be installed, or lie beside the plug-in"
            elif isinstance(error, FileNotFoundError) and folder in cause:
                cause += "; a file goes with the plug-in only if a string in its code names it"
            own = [f"{file}, line {line}" for file, line in places if file.startswith(folder)]
            where = own[-1] if own else self.name
            if not where.startswith((self.name, f"{folder}{self.name},")):
                where = f"{self.name}, in {where}"
            message = f"{where}: {fault}: {type(error).__name__}: {cause}"
            raise PluginError(
                message.replace(folder, "").replace(f"{self.package}.", "")
            ) from error
