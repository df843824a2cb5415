"""Keep the tables as files. Each file holds the rows of one key, and is replaced whole.

So writing the same thing twice doubles nothing, and no writer needs a lock.
"""

import sys
from bisect import bisect_left
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pyarrow as pa
import pyarrow.parquet as pq

from raven_reports.store.checksum import check_seal, sealed
from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.migration import migrated
from raven_reports.store.schema import FORMAT_VERSION, SCHEMAS, VERSION_KEY, Row, TableName

SUFFIX = ".parquet"
_N_REQUESTS = 16  # at once, to an object store
_EMPTY = "schema"  # a file without rows, so that a table opens before it has any


class Tables:
    """Reads and writes rows by key. With `is_snapshot`, each table is listed only once."""

    def __init__(self, folder: Folder, *, is_snapshot: bool = False) -> None:
        self.folder, self.is_snapshot = folder, is_snapshot
        self._listings: dict[TableName, list[str]] = {}

    def exists(self) -> bool:
        """Return whether there are tables here. Those of a newer format are refused."""
        return any([self.read(table, _EMPTY) is not None for table in SCHEMAS])  # noqa: C419

    def is_current(self) -> bool:
        """Return whether all tables exist in the current format, and so may be written to."""
        return all([self._is_current(table) for table in SCHEMAS])  # noqa: C419

    def create(self) -> None:
        """Make the tables that are missing, and migrate those of an earlier format.

        Each file is replaced whole, and a table's empty file goes last. So a migration that is
        killed leaves every row readable, and the next call finishes it.
        """
        for table in [table for table in SCHEMAS if not self._is_current(table)]:
            with ThreadPoolExecutor(_N_REQUESTS) as pool:
                list(pool.map(partial(self._migrate, table), self.keys(table)))
            self.put(table, _EMPTY, [])

    def _is_current(self, table: TableName) -> bool:
        stored = self._read_file(table, _EMPTY)
        return stored is not None and not _is_outdated(stored, SCHEMAS[table].names)

    def _migrate(self, table: TableName, key: str) -> None:
        stored = self._read_file(table, key)
        if stored is not None and _is_outdated(stored, SCHEMAS[table].names):
            self._write_file(table, key, migrated(table, stored, format_of(stored.schema)))

    def put(self, table: TableName, key: str, rows: Iterable[Row]) -> None:
        self._write_file(table, key, pa.Table.from_pylist(list(rows), SCHEMAS[table]))

    def put_table(self, table: TableName, key: str, rows: pa.Table) -> None:
        """Store rows as `read` returns them, here or from other tables."""
        self._write_file(table, key, rows.cast(SCHEMAS[table]))

    def _write_file(self, table: TableName, key: str, content: pa.Table) -> None:
        (self.folder / table).write(key + SUFFIX, sealed(content.schema, [content]))

    def has(self, table: TableName, key: str) -> bool:
        return (self.folder / table).size(key + SUFFIX) is not None

    def keys(self, table: TableName, *prefixes: str) -> list[str]:
        """Return in order the keys that start with one of the prefixes, or all without any."""
        listing = self._listings.get(table)
        if listing is None:
            listing = sorted(self._list(table))
            if self.is_snapshot:
                self._listings[table] = listing
        found: set[str] = set()
        for prefix in prefixes or [""]:
            first, past = (bisect_left(listing, x) for x in (prefix, prefix + chr(sys.maxunicode)))
            found.update(listing[first:past])
        return sorted(found)

    def _list(self, table: TableName) -> Iterable[str]:
        names = (self.folder / table).names()
        return {name.removesuffix(SUFFIX) for name in names if name.endswith(SUFFIX)} - {_EMPTY}

    def get(self, table: TableName, key: str) -> list[Row]:
        stored = self.read(table, key)
        return [] if stored is None else list(stored.to_pylist())

    def read_many(self, table: TableName, keys: Iterable[str]) -> dict[str, pa.Table]:
        """Read several keys, at once from an object store. Those without a file are left out."""
        keys, read = list(keys), partial(self.read, table)
        with ThreadPoolExecutor(_N_REQUESTS) as pool:
            files = map(read, keys) if self.folder.is_local else pool.map(read, keys)
            return {key: each for key, each in zip(keys, files, strict=True) if each is not None}

    def read(self, table: TableName, key: str, columns: list[str] | None = None) -> pa.Table | None:
        """Return one key's rows in Arrow's form and the current format, or None without a file."""
        # The migration of a run's single row needs columns that the caller may not ask for.
        stored = self._read_file(table, key, None if table == "runs" else columns)
        if stored is None:
            return None
        if _is_outdated(stored, columns or SCHEMAS[table].names):
            stored = migrated(table, stored, format_of(stored.schema))
        return stored.select(columns) if columns else stored

    def _read_file(
        self,
        table: TableName,
        key: str,
        columns: list[str] | None = None,
        unreadable: bytes | None = None,
    ) -> pa.Table | None:
        content = (self.folder / table).read(key + SUFFIX)
        if content is None:
            return None
        path = self.folder / table / (key + SUFFIX)
        try:
            stored = pq.ParquetFile(pa.BufferReader(content)).read(columns, use_threads=False)
            version = format_of(stored.schema)
            if version == FORMAT_VERSION:
                check_seal(content)
        except UNREADABLE as error:
            if content != unreadable:  # an object that is replaced while it is read comes cut short
                return self._read_file(table, key, columns, content)
            raise StorageError(
                f"{path} is damaged, or is not ours. Move it away, and repeat the command that "
                "made it, which rebuilds it"
            ) from error
        check_format(version, path)
        return stored


UNREADABLE = (pa.ArrowException, OSError, KeyError, ValueError)


def format_of(schema: pa.Schema) -> int:
    return int((schema.metadata or {})[VERSION_KEY])


def _is_outdated(stored: pa.Table, columns: list[str]) -> bool:
    return format_of(stored.schema) < FORMAT_VERSION or not {*stored.column_names} >= {*columns}


def check_format(version: int, path: Folder) -> None:
    if version > FORMAT_VERSION:
        raise StorageError(
            f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
            "upgrade raven-platform"
        )
