"""Convert the rows of an older file to the current format."""

import pyarrow as pa

from raven_reports.store.schema import SCHEMAS, TableName


def migrated(table: TableName, stored: pa.Table, version: int) -> pa.Table:
    """Add the columns that the file lacks as nulls, and correct the labels of plug-ins."""
    schema = SCHEMAS[table]
    columns = {
        field.name: stored[field.name]
        if field.name in stored.column_names
        else pa.nulls(len(stored), field.type)
        for field in schema
    }
    # Format 1 holds the labels that a plug-in asked for, although it never received any.
    if (version, table) == (1, "runs") and any(str(x).endswith(".py") for x in columns["solver"]):
        columns["labels"] = [[]] * len(stored)
    return pa.table(columns, schema)
