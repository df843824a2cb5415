"""Keep on record that test was scored, when the score itself goes or never comes.

Such a record is a scoring in `evaluations` with the split "uncounted" and no problems. Its key does
not start with its run's id, so no score is ever taken from it. It has the run and time of the
scoring that it stands for, so the two count once if both are there.
"""

from collections.abc import Iterable

from raven_reports.store.parquet import Tables
from raven_reports.store.schema import Row

UNCOUNTED = "uncounted"


def is_of_test(key: str) -> bool:
    """Tell whether a key of `evaluations` is a scoring of test, or the record of one."""
    return "-test-" in key


def record_key(key: str) -> str:
    return f"{UNCOUNTED}-{scoring_key(key)}"


def scoring_key(key: str) -> str:
    return key.removeprefix(f"{UNCOUNTED}-")


def put_record(tables: Tables, key: str, rows: Iterable[Row]) -> None:
    blank = {"split": UNCOUNTED, "step": 0, "n": 0, "correct": 0, "left_out": 0, "measures": None}
    tables.put("evaluations", record_key(key), (row | blank for row in rows))
