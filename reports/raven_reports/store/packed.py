"""Read and write the packed, read-only form of the tables, which has one Parquet file for each.

A packed file has the columns of its table. Its footer says where the rows of each key lie, so that
one study can be read without unpacking the others.
"""

import json
from collections.abc import Callable, Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple, NoReturn

import pyarrow as pa
import pyarrow.parquet as pq

from raven_reports.store.checksum import check_seal, sealed
from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.migration import migrated
from raven_reports.store.parquet import SUFFIX, UNREADABLE, Tables, check_format, format_of
from raven_reports.store.schema import FORMAT_VERSION, SCHEMAS, TableName

_KEYS = "raven_platform.keys"
_ROWS_IN_A_GROUP = 200_000  # a row group ends with the first key that reaches this
_KEYS_AT_ONCE = 64


class _Place(NamedTuple):
    group: int
    offset: int
    length: int


def is_packed(folder: Folder) -> bool:
    return folder.size(f"studies{SUFFIX}") is not None


def write_packed(
    folder: Folder, content: Callable[[TableName], Iterable[tuple[str, pa.Table]]]
) -> None:
    """Write each table from the keys and rows that `content` gives for it.

    `studies` goes last, because it marks the folder as packed. So a copy that is cut short never
    opens with a table missing or out of date.
    """
    files = {table: _packed(table, content(table)) for table in SCHEMAS}
    folder.delete(f"studies{SUFFIX}")
    for table in sorted(files, key=lambda name: name == "studies"):
        folder.write(table + SUFFIX, files[table])


def contents_of(tables: Tables, table: TableName) -> Iterator[tuple[str, pa.Table]]:
    """Yield each key of a table with its rows, and hold only a few in memory."""
    keys = tables.keys(table)
    for first in range(0, len(keys), _KEYS_AT_ONCE):
        yield from tables.read_many(table, keys[first : first + _KEYS_AT_ONCE]).items()


def _packed(table: TableName, content: Iterable[tuple[str, pa.Table]]) -> bytes:
    places: dict[str, _Place] = {}

    def groups() -> Iterator[pa.Table]:
        n_groups, n_rows, pending = 0, 0, []
        for key, rows in content:
            places[key] = _Place(n_groups, n_rows, len(rows))
            pending.append(rows.cast(SCHEMAS[table]))
            n_rows += len(rows)
            if n_rows >= _ROWS_IN_A_GROUP:
                yield pa.concat_tables(pending)
                n_groups, n_rows, pending = n_groups + 1, 0, []
        if pending:
            yield pa.concat_tables(pending)

    return sealed(SCHEMAS[table], groups(), lambda: {_KEYS: json.dumps(places)})


class PackedTables(Tables):
    """Reads packed tables as `Tables` reads a workspace's, and refuses to write."""

    def __init__(self, folder: Folder) -> None:
        super().__init__(folder, is_snapshot=True)
        self._file = cache(self._open)
        self._group = lru_cache(maxsize=8)(self._read_group)

    def __reduce__(self) -> tuple[type, tuple[Folder]]:
        return PackedTables, (self.folder,)

    def exists(self) -> bool:
        return bool(self._file("studies"))

    def is_current(self) -> bool:
        return False

    def create(self) -> NoReturn:
        raise StorageError(
            f"{self.folder} holds packed results, which can only be read; name another --workspace"
        )

    def _write_file(self, table: TableName, key: str, content: pa.Table) -> NoReturn:
        self.create()

    def has(self, table: TableName, key: str) -> bool:
        return key in self._file(table)[1]

    def _list(self, table: TableName) -> Iterable[str]:
        return self._file(table)[1]

    def read_many(self, table: TableName, keys: Iterable[str]) -> dict[str, pa.Table]:
        return {key: rows for key in keys if (rows := self.read(table, key)) is not None}

    def read(self, table: TableName, key: str, columns: list[str] | None = None) -> pa.Table | None:
        if not (place := self._file(table)[1].get(key)):
            return None
        rows = self._group(table, place.group).slice(place.offset, place.length)
        return rows.select(columns) if columns else rows

    def _read_group(self, table: TableName, group: int) -> pa.Table:
        rows = self._file(table)[0].read_row_group(group, use_threads=False)
        return migrated(table, rows, FORMAT_VERSION)

    def _open(self, table: TableName) -> tuple[pq.ParquetFile, dict[str, _Place]]:
        path, content = self.folder / (table + SUFFIX), self.folder.read(table + SUFFIX) or b""
        try:
            file = pq.ParquetFile(pa.BufferReader(content))
            if (version := format_of(file.schema_arrow)) <= FORMAT_VERSION:
                check_seal(content)
                places = json.loads(file.metadata.metadata[_KEYS.encode()])
        except UNREADABLE as error:
            raise StorageError(
                f"{path} is missing, damaged or not ours; copy or export these results again"
            ) from error
        check_format(version, path)
        return file, {key: _Place(*place) for key, place in places.items()}
