"""Read a .zip or .tar archive as a directory, without unpacking it.

A member's path only says which problem it is. Nothing is ever written under that path.
"""

import bz2
import gzip
import io
import lzma
import re
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, cast

from raven_data.cache.listings import remembered
from raven_data.cache.workers import Track
from raven_data.families import limits
from raven_data.families.directories import Directory, Holder, Listed, fetched
from raven_data.families.spool import Content, spooled
from raven_data.families.strays import is_named_after_a_dataset, may_belong_to_problem
from raven_data.problem import DataError

# By the first bytes, since a browser may unpack a .tar.gz to a tar and keep its name.
_DECOMPRESSORS: dict[bytes, Callable[[BinaryIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ": lzma.open,
    b"BZh": bz2.open,
}
_DAMAGE = (OSError, EOFError, ValueError, RuntimeError, zlib.error, lzma.LZMAError)
_LOCAL_HEADER = struct.Struct("<26xHH")  # of a zip's member: the lengths of two fields that follow
_ENCRYPTED = 0x1  # among a zip member's flags


class _Zipped(NamedTuple):
    """Says where a member lies in a zip, and what it must unpack to."""

    offset: int
    n_packed: int
    n_bytes: int
    crc: int
    is_deflated: bool


@dataclass(frozen=True, eq=False)
class _Archive(Holder):
    directory: Directory  # where the archive lies, ready to open it
    name: str
    version: str  # the archive's stamp, when it was listed

    def address(self, path: Path, entry: Any) -> str:
        return self.directory.address(str(path.relative_to(self.directory.path)))

    def stamp(self, entry: Any) -> str:
        return self.version

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        """Yield the archive's bytes, and turn any damage that is met into a DataError."""
        try:
            with self.directory.open(self.name) as stream:
                yield stream
        except (*_DAMAGE, tarfile.TarError, zipfile.BadZipFile) as error:
            cause = getattr(error, "strerror", None) or error
            raise DataError(f"cannot read {self.directory.address(self.name)}: {cause}") from error


class _Zip(_Archive):
    def members(self, track: Track) -> Iterator[tuple[str, _Zipped]]:
        with self.opened() as stream, zipfile.ZipFile(stream) as archive:
            members = archive.infolist()
            limits.check_count(len(members), "files")
            limits.check_unpacked(sum(each.file_size for each in members), stream.seek(0, 2))
            while members:  # each is freed as soon as its smaller entry is made
                each = members.pop()
                if not _is_relevant(each.filename, each.file_size):
                    continue
                is_deflated = each.compress_type == zipfile.ZIP_DEFLATED
                is_stored = each.compress_type == zipfile.ZIP_STORED
                if each.flag_bits & _ENCRYPTED or not (is_deflated or is_stored):
                    raise ValueError("it is encrypted, or not packed by deflate; unpack it first")
                limits.check_file(each.compress_size, each.filename)
                sizes = each.compress_size, each.file_size
                yield each.filename, _Zipped(each.header_offset, *sizes, each.CRC, is_deflated)

    def open(self, path: Path, entry: _Zipped) -> BinaryIO:
        # zipfile would list the whole archive again in each worker, which takes seconds.
        try:
            with self.directory.open(self.name) as stream:
                stream.seek(entry.offset)
                stream.seek(sum(_LOCAL_HEADER.unpack(stream.read(_LOCAL_HEADER.size))), 1)
                content = stream.read(entry.n_packed)
            if entry.is_deflated:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, entry.n_bytes + 1)
        except (zlib.error, struct.error) as error:
            raise ValueError(f"it cannot be unpacked ({error})") from error
        if (len(content), zlib.crc32(content)) != (entry.n_bytes, entry.crc):
            raise ValueError("it does not match its checksum in the archive")
        return io.BytesIO(content)


class _Capped:
    """Refuses to read much at once, since tarfile takes a header's length on trust."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self.seek, self.tell = stream, stream.seek, stream.tell

    def read(self, n_bytes: int) -> bytes:
        limits.check_file(n_bytes, "a header")
        return self._stream.read(n_bytes)


class _Tar(_Archive):
    """Keeps a tar's members. An entry is a member's place among them all."""

    def members(self, track: Track) -> Iterable[tuple[str, int]]:
        key = "tar", self.directory.real(self.name), self.version
        return cast(list[tuple[str, int]], remembered(key, lambda: list(self._relevant(track))))

    def _relevant(self, track: Track) -> Iterator[tuple[str, int]]:
        percents, shown = iter(track(range(1, 101), "Listing", 100)), 0
        with self.opened() as stream:
            n_packed = stream.seek(0, 2)
            stream.seek(0)
            for place, (_, member) in enumerate(_members_of(stream)):
                while shown < 99 * stream.tell() // n_packed:
                    shown = next(percents)
                if not member.isdir() and _is_relevant(member.name, member.size):
                    if not member.isreg():
                        raise ValueError(
                            f"{member.name} is a link or a device; pack the files themselves "
                            "(tar --dereference --hard-dereference)"
                        )
                    yield member.name, place
        list(percents)  # the last of them says that it is done

    def fetch(self, directories: list[Listed], track: Track, cleanup: ExitStack) -> list[Listed]:
        with closing(self._contents(directories)) as contents:
            return spooled(directories, contents, track, cleanup)

    def _contents(self, directories: list[Listed]) -> Generator[Content, None, None]:
        """Yield the directories' files. Nothing is read beyond the last that is asked for."""
        wanted = [(place, x, name) for x in directories for name, place in x.files.items()]
        wanted.sort(key=lambda each: each[0], reverse=True)
        with self.opened() as stream:
            is_as_listed = self.directory.stamp(self.name) == self.version
            for place, (archive, member) in enumerate(_members_of(stream) if is_as_listed else ()):
                while wanted and wanted[-1][0] == place:
                    _, directory, name = wanted.pop()
                    yield directory, name, cast(BinaryIO, archive.extractfile(member)).read()
            raise ValueError("it changed while it was read; repeat the command")


def _members_of(packed: BinaryIO) -> Iterator[tuple[tarfile.TarFile, tarfile.TarInfo]]:
    """Yield a tar's members in order. Each is checked against the limits before it is unpacked."""
    start, n_packed = packed.read(5), packed.seek(0, 2)
    packed.seek(0)
    opening = next((x for magic, x in _DECOMPRESSORS.items() if start.startswith(magic)), None)
    with opening(packed) if opening else packed as stream:
        archive, count = tarfile.TarFile(fileobj=cast(BinaryIO, _Capped(stream))), 0
        while member := archive.next():
            archive.members.clear()  # type: ignore[attr-defined]  # or it would keep them all
            limits.check_count(count := count + 1, "files")
            limits.check_unpacked(member.offset_data, packed.tell())
            limits.check_unpacked(member.offset_data + member.size, n_packed)
            yield archive, member
        # tarfile takes a damaged header for the end, and gzip checks its sum only at the end.
        rest = stream.read(limits.MAX_FILE_BYTES)
        if not rest or rest.strip(b"\0"):
            raise ValueError("it is cut short or damaged")


def _steps(path: str) -> list[str]:
    """Split a member's path. Some tools on Windows write it with backslashes."""
    return [step for step in re.split(r"[/\\]", path) if step not in ("", ".")]


def _is_relevant(path: str, n_bytes: int) -> bool:
    """Return whether a member may be a problem or its XML. Refuse it if it breaks a limit."""
    if len(path) > limits.MAX_PATH_LENGTH:
        raise ValueError(f"a path in it has more than {limits.MAX_PATH_LENGTH:,} characters")
    name = re.split(r"[/\\]", path)[-1]
    if not may_belong_to_problem(name):
        return False
    if n_bytes > limits.MAX_FILE_BYTES and not is_named_after_a_dataset(name):
        return False  # such as a model's weights in an .npz
    limits.check_file(n_bytes, path)
    return True


def is_in_tar(directory: Directory) -> bool:
    """Return whether reading a single one of its files may take a pass through a whole archive."""
    return isinstance(directory, Listed) and isinstance(directory.holder, _Tar)


def archive_in(directory: Directory, name: str, track: Track) -> Listed:
    """Return the top of the archive of that name, with the files that may belong to problems."""
    with fetched([directory.only([name])]) as (ready,):  # a download outlasts the block
        kind = _Zip if name.lower().endswith(".zip") else _Tar
        archive = kind(ready, name, ready.stamp(name))
    top = Listed(directory.path / name, archive)
    for path, entry in archive.members(track):
        *folders, last = _steps(path)
        files = top.made(folders).files
        if last in files:
            raise DataError(f"{top} holds {path} twice; unpack it, or pack it afresh")
        files[last] = entry
    return top
