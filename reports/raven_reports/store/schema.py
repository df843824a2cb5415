"""Define the results tables, which docs/results.md describes.

pandas takes a folder's schema from one of its files, so any change here needs a new format version
and a step in migration.py.
"""

from typing import Any, Literal

import pyarrow as pa

FORMAT_VERSION = 2
VERSION_KEY = b"raven_platform.format_version"

TableName = Literal["studies", "trials", "runs", "metrics", "evaluations", "predictions"]
Row = dict[str, Any]

_TEXT, _INTEGER, _REAL = pa.string(), pa.int64(), pa.float64()
_TIME = pa.timestamp("ms", tz="UTC")


def _schema(**columns: pa.DataType) -> pa.Schema:
    return pa.schema(columns.items(), metadata={VERSION_KEY: str(FORMAT_VERSION)})


SCHEMAS: dict[TableName, pa.Schema] = {
    "studies": _schema(
        study_id=_TEXT,
        study=_TEXT,
        declaration=_TEXT,
        dataset=_TEXT,
        chosen_arm=_TEXT,
        created=_TIME,
    ),
    "trials": _schema(
        study_id=_TEXT,
        study=_TEXT,
        phase=_TEXT,
        arm=_TEXT,
        number=_INTEGER,
        run_id=_TEXT,
        state=_TEXT,
        value=_REAL,
        step=_INTEGER,
        seed=_INTEGER,
        params=_TEXT,
    ),
    "runs": _schema(
        run_id=_TEXT,
        solver=_TEXT,
        seed=_INTEGER,
        status=_TEXT,
        config=_TEXT,
        dataset=_TEXT,
        steps=_INTEGER,
        val_accuracy=_REAL,
        best_step=_INTEGER,
        parameters=_INTEGER,
        flops=_INTEGER,
        labels=pa.list_(_TEXT),
        train_seconds=_REAL,
        first_stage_id=_TEXT,
        shared_seconds=_REAL,
        error=_TEXT,
        host=_TEXT,
        device=_TEXT,
        version=_TEXT,
        commit=_TEXT,
        started=_TIME,
        updated=_TIME,
        libraries=_TEXT,
        threads=_INTEGER,
    ),
    "metrics": _schema(run_id=_TEXT, step=_INTEGER, name=_TEXT, value=_REAL, time=_TIME),
    "evaluations": _schema(
        run_id=_TEXT,
        step=_INTEGER,
        dataset=_TEXT,
        split=_TEXT,
        layout=_TEXT,
        n=_INTEGER,
        correct=_INTEGER,
        measures=_TEXT,
        time=_TIME,
        left_out=_INTEGER,
        composed=_INTEGER,
    ),
    "predictions": _schema(
        run_id=_TEXT,
        dataset=_TEXT,
        split=_TEXT,
        layout=_TEXT,
        problem=_INTEGER,
        choice=_INTEGER,
        correct=pa.bool_(),
        rules=pa.list_(_TEXT),
        trained_on=pa.bool_(),
        target=_INTEGER,
        scores=pa.list_(pa.float32()),
    ),
}
