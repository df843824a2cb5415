"""Index what one study's report must know about all the others in its workspace.

The index holds only facts that never change under their key. A reader lists the table, takes keys
that it finds in the index from there, and reads the files of the rest. So an index that is stale,
damaged or missing costs time and never changes a result, and writers need no lock.
"""

import json
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.parquet as pq

from raven_reports.store.checksum import check_seal, sealed
from raven_reports.store.declaration import SweepDeclaration
from raven_reports.store.packed import PackedTables
from raven_reports.store.parquet import UNREADABLE, Tables
from raven_reports.store.rows import StudyRow
from raven_reports.store.schema import Row, TableName
from raven_reports.store.uncounted import is_of_test

_FILE = ".index.parquet"
_SCHEMA = pa.schema({"key": pa.string(), "facts": pa.string()}.items())


class StudyHeader(NamedTuple):
    """Holds the facts about a study that are part of its id."""

    study_id: str
    study: str
    profile: str
    solver: str | None  # None for an ablation
    searched: list[str]

    def is_called(self, name: str) -> bool:
        """Match the study's name, its id, or the start of the id that names its report."""
        return name in (self.study, self.study_id, self.study_id[:8])


class ScoringHeader(NamedTuple):
    """Says which run was scored on which test split, and when."""

    run_id: str
    dataset: str
    layouts: list[str]
    time: str


class Index:
    """Lists the headers of a workspace's studies and test scorings without reading their files."""

    def __init__(self, tables: Tables) -> None:
        self._tables, self._facts = tables, {}
        with suppress(*UNREADABLE):
            content = tables.folder.read(_FILE) or b""
            check_seal(content)
            stored = pq.ParquetFile(pa.BufferReader(content)).read(use_threads=False).to_pydict()
            self._facts = dict(zip(stored["key"], map(json.loads, stored["facts"]), strict=True))
        self._stored, self._listed = set(self._facts), set[str]()

    def studies(self) -> list[StudyHeader]:
        found = self._look_up("studies", self._tables.keys("studies"), _study_header)
        return [StudyHeader(*each) for each in found]

    def test_scorings(self) -> list[ScoringHeader]:
        keys = list(filter(is_of_test, self._tables.keys("evaluations")))
        return [
            ScoringHeader(*each) for each in self._look_up("evaluations", keys, _scoring_header)
        ]

    def update(self) -> None:
        """Store the index, unless it has exactly the keys that the tables have.

        Packed tables get none, because they are read-only and each is a single file anyway.
        """
        if isinstance(self._tables, PackedTables):
            return
        self._listed.clear()
        self.studies()
        self.test_scorings()
        if self._listed != self._stored:
            keys = sorted(self._listed)
            rows = pa.table([keys, [json.dumps(self._facts[key]) for key in keys]], schema=_SCHEMA)
            self._tables.folder.write(_FILE, sealed(_SCHEMA, [rows]))
            self._stored = set(keys)

    def _look_up(
        self, table: TableName, keys: list[str], header: Callable[[list[Row]], Any]
    ) -> list[Any]:
        missing = self._tables.read_many(table, (key for key in keys if key not in self._facts))
        self._facts |= {key: header(rows.to_pylist()) for key, rows in missing.items() if rows}
        found = [key for key in keys if key in self._facts]
        self._listed.update(found)
        return [self._facts[key] for key in found]


def _study_header(rows: list[Row]) -> StudyHeader:
    row = StudyRow.decode(rows[0])
    declared = row.declaration
    if isinstance(declared, SweepDeclaration):
        searched = list(declared.space)
        return StudyHeader(row.study_id, row.study, declared.profile, declared.solver, searched)
    return StudyHeader(row.study_id, row.study, declared.profile, None, [])


def _scoring_header(rows: list[Row]) -> ScoringHeader:
    first, layouts = rows[0], [row["layout"] for row in rows]
    return ScoringHeader(
        first["run_id"], first["dataset"], layouts, datetime.isoformat(first["time"])
    )
