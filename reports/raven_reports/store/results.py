"""The Parquet tables. A file holds the rows of one key and is replaced whole, so writing the same
thing twice doubles nothing, and no writer needs a lock."""

from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from raven_reports.store.checksum import check_seal, sealed
from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.migration import migrated
from raven_reports.store.schema import FORMAT_VERSION, SCHEMAS, VERSION_KEY, Row, TableName

_SUFFIX = ".parquet"
_N_REQUESTS = 16  # at once, to an object store
_EMPTY = "schema"  # a file without rows, so that a table opens before it has any


@dataclass(frozen=True)
class Results:
    folder: Folder

    def exists(self) -> bool:
        """Whether there are tables here. Those of a newer format are refused."""
        return any([self.read(table, _EMPTY) is not None for table in SCHEMAS])  # noqa: C419

    def is_current(self) -> bool:
        """Whether all tables exist in the current format, and so may be written to."""
        return all([self._is_current(table) for table in SCHEMAS])  # noqa: C419

    def create(self) -> None:
        """Make the tables that are missing, and migrate those of an earlier format.

        Each file is replaced whole, and a table's empty file goes last. So a migration that is
        killed leaves every row readable, and the next call finishes it.
        """
        for table in [table for table in SCHEMAS if not self._is_current(table)]:
            keys = [key for key in self.keys(table) if key != _EMPTY]
            with ThreadPoolExecutor(_N_REQUESTS) as pool:
                list(pool.map(partial(self._migrate, table), keys))
            self.put(table, _EMPTY, [])

    def _is_current(self, table: TableName) -> bool:
        stored = self._read_file(table, _EMPTY)
        return stored is not None and _format_of(stored) == FORMAT_VERSION

    def _migrate(self, table: TableName, key: str) -> None:
        stored = self._read_file(table, key)
        if stored is not None and _format_of(stored) < FORMAT_VERSION:
            self._write_file(table, key, migrated(table, stored))

    def put(self, table: TableName, key: str, rows: Iterable[Row]) -> None:
        self._write_file(table, key, pa.Table.from_pylist(list(rows), SCHEMAS[table]))

    def _write_file(self, table: TableName, key: str, content: pa.Table) -> None:
        (self.folder / table).write(key + _SUFFIX, sealed(content))

    def has(self, table: TableName, key: str) -> bool:
        return (self.folder / table).size(key + _SUFFIX) is not None

    def get(self, table: TableName, key: str, columns: list[str] | None = None) -> list[Row]:
        stored = self.read(table, key, columns)
        return [] if stored is None else list(stored.to_pylist())

    def one(self, table: TableName, key: str) -> Row | None:
        return next(iter(self.get(table, key)), None)

    def keys(self, table: TableName, prefix: str | tuple[str, ...] = "") -> list[str]:
        """Those that start with `prefix`, in order."""
        prefixes = {prefix} if isinstance(prefix, str) else set(prefix)
        lengths = set(map(len, prefixes))  # str.startswith would try thousands of them in turn
        return [
            name.removesuffix(_SUFFIX)
            for name in (self.folder / table).names()
            if name.endswith(_SUFFIX) and any(name[:length] in prefixes for length in lengths)
        ]

    def rows(self, table: TableName, prefix: str | tuple[str, ...] = "") -> list[Row]:
        """The rows of every key that starts with `prefix`, in the order of their keys."""
        return self.gather(table, self.keys(table, prefix))

    def gather(
        self, table: TableName, keys: Iterable[str], columns: list[str] | None = None
    ) -> list[Row]:
        get = partial(self.get, table, columns=columns)
        with ThreadPoolExecutor(_N_REQUESTS) as pool:
            files = map(get, keys) if self.folder.is_local else pool.map(get, keys)
            return [row for rows in files for row in rows]

    def read(self, table: TableName, key: str, columns: list[str] | None = None) -> pa.Table | None:
        """Return one key's rows in Arrow's form and the current format, or None without a file."""
        # The migration of a run's single row needs columns that the caller may not ask for.
        stored = self._read_file(table, key, None if table == "runs" else columns)
        if stored is None:
            return None
        if _format_of(stored) < FORMAT_VERSION:
            stored = migrated(table, stored)
        return stored.select(columns) if columns else stored

    def _read_file(
        self,
        table: TableName,
        key: str,
        columns: list[str] | None = None,
        unreadable: bytes | None = None,
    ) -> pa.Table | None:
        content = (self.folder / table).read(key + _SUFFIX)
        if content is None:
            return None
        path = self.folder / table / (key + _SUFFIX)
        try:
            stored = pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
            version = _format_of(stored)
            if version == FORMAT_VERSION:
                check_seal(content)
        except (pa.ArrowException, OSError, KeyError, ValueError) as error:
            if content != unreadable:  # an object that is replaced while it is read comes cut short
                return self._read_file(table, key, columns, content)
            raise StorageError(
                f"{path} is damaged, or is not ours. Move it away, and repeat the command that "
                "made it, which rebuilds it"
            ) from error
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade raven-platform"
            )
        return stored


def _format_of(stored: pa.Table) -> int:
    return int((stored.schema.metadata or {})[VERSION_KEY])
