"""Read and write a workspace's Parquet tables. No other code knows a file name or a JSON key."""

from raven_reports.store.declaration import (
    AblationDeclaration,
    Declaration,
    Parameter,
    Params,
    Rounds,
    SweepDeclaration,
    Value,
    with_tuples,
)
from raven_reports.store.folder import Folder, StorageError, is_uri
from raven_reports.store.packed import PackedTables, is_packed
from raven_reports.store.results import Results, Scored
from raven_reports.store.rows import (
    Evaluation,
    Metric,
    Phase,
    Prediction,
    Run,
    RunConfig,
    StudyRow,
    Trial,
    variant_of,
)
from raven_reports.store.schema import SCHEMAS, TableName
from raven_reports.store.scorings import (
    Outcome,
    ScoreMismatchError,
    has_validation_answers,
    has_whole_scoring,
    record_scoring,
    record_validation_answers,
)
from raven_reports.store.study import StudyRecord, load_studies

__all__ = [
    "SCHEMAS",
    "AblationDeclaration",
    "Declaration",
    "Evaluation",
    "Folder",
    "Metric",
    "Outcome",
    "PackedTables",
    "Parameter",
    "Params",
    "Phase",
    "Prediction",
    "Results",
    "Rounds",
    "Run",
    "RunConfig",
    "ScoreMismatchError",
    "Scored",
    "StorageError",
    "StudyRecord",
    "StudyRow",
    "SweepDeclaration",
    "TableName",
    "Trial",
    "Value",
    "has_validation_answers",
    "has_whole_scoring",
    "is_packed",
    "is_uri",
    "load_studies",
    "record_scoring",
    "record_validation_answers",
    "variant_of",
    "with_tuples",
]
