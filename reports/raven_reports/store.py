"""The Parquet tables. A file holds the rows of one key and is replaced whole, so writing the same
thing twice doubles nothing, and no writer needs a lock."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.parquet as pq

from raven_reports.folder import Folder, StorageError
from raven_reports.schema import FORMAT_VERSION, SCHEMAS, VERSION_KEY, Row, TableName

_SUFFIX = ".parquet"
_EMPTY = "schema"  # a file without rows, so that a table opens before it has any


@dataclass(frozen=True)
class Results:
    folder: Folder

    def exists(self) -> bool:
        """Whether there are tables here. Those of a newer format are refused."""
        return any([self._read(table, _EMPTY) is not None for table in SCHEMAS])  # noqa: C419

    def create(self) -> None:
        for table in [table for table in SCHEMAS if self._read(table, _EMPTY) is None]:
            self.put(table, _EMPTY, [])

    def put(self, table: TableName, key: str, rows: Iterable[Row]) -> None:
        sink = pa.BufferOutputStream()
        pq.write_table(pa.Table.from_pylist(list(rows), SCHEMAS[table]), sink, compression="zstd")
        (self.folder / table).write(key + _SUFFIX, sink.getvalue().to_pybytes())

    def get(self, table: TableName, key: str) -> list[Row]:
        return self._read(table, key) or []

    def one(self, table: TableName, key: str) -> Row | None:
        return next(iter(self.get(table, key)), None)

    def rows(self, table: TableName, prefix: str | tuple[str, ...] = "") -> list[Row]:
        """The rows of every key that starts with `prefix`, in the order of their keys."""
        names = (self.folder / table).names()
        return [
            row
            for name in names
            if name.startswith(prefix) and name.endswith(_SUFFIX)
            for row in self.get(table, name.removesuffix(_SUFFIX))
        ]

    def _read(self, table: TableName, key: str) -> list[Row] | None:
        content = (self.folder / table).read(key + _SUFFIX)
        if content is None:
            return None
        path = self.folder / table / (key + _SUFFIX)
        try:
            stored = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False)
            version = int((stored.schema.metadata or {})[VERSION_KEY])
        except (pa.ArrowException, OSError, KeyError) as error:
            raise StorageError(f"{path} is damaged, or is not ours; move it away") from error
        if version > FORMAT_VERSION:
            raise StorageError(
                f"{path} has format {version}, and this release reads up to {FORMAT_VERSION}; "
                "upgrade raven-platform"
            )
        rows: list[Row] = stored.to_pylist()
        return rows
