"""Copies a workspace's tables here, and writes their reports.

python reports/results/publish.py WORKSPACE

Given this folder itself, it writes the reports alone.
"""

import shutil
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from raven_platform.workspace import Workspace
from raven_reports.report.captions import GENERATED
from raven_reports.report.write import write_report
from raven_reports.store.checksum import sealed
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.schema import SCHEMAS, TableName
from raven_reports.store.study import load_studies

HERE = Path(__file__).absolute().parent


def copy(source: Results, target: Results) -> None:
    """Copy every table, in the format that the target's tables have.

    Ours stay in format 1, because the tests need a workspace that an earlier release wrote.
    """
    for row in source.rows("evaluations"):
        if row["left_out"] and "left_out" not in _schema(target, "evaluations").names:
            sys.exit(
                f"Run {row['run_id']} was scored without problems that it trained on. The tables "
                f"in {target.folder} are of format 1, and cannot record which. Nothing was copied."
            )
    for table in SCHEMAS:
        schema = _schema(target, table)
        for key in source.keys(table):
            rows = source.get(table, key)
            for row in rows if table == "predictions" else ():
                if not row["dataset"].startswith(GENERATED):
                    row["rules"] = []  # a dataset's own labels are not ours to hand on
            content = sealed(pa.Table.from_pylist(rows, schema))
            (target.folder / table).write(f"{key}.parquet", content)


def _schema(results: Results, table: TableName) -> pa.Schema:
    stored = (results.folder / table).read("schema.parquet")
    return pq.read_schema(pa.BufferReader(stored)) if stored else SCHEMAS[table]


if __name__ == "__main__":
    results = Results(Folder.at(str(HERE / "results")))
    if Path(sys.argv[1]).resolve() != HERE.resolve():
        copy(Workspace.existing(sys.argv[1]).results, results)
    shutil.rmtree(HERE / "reports", ignore_errors=True)
    for study in load_studies(results):
        print(write_report(study, Folder.at(str(HERE / "reports"))))
