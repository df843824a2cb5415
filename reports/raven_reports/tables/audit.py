"""Tabulate what `platform data audit` has found, for a terminal."""

from collections.abc import Iterator, Mapping
from typing import Any

from raven_reports.formats.table import Table
from raven_reports.report.captions import percent

_N_NAMED = 5


def audit_tables(report: dict[str, Any], headings: Mapping[str, str]) -> Iterator[str | Table]:
    """Yield the table of an audit's summary, and lines that explain it and name some problems."""
    rows = {headings[name]: figures for name, figures in report["layouts"].items()}
    table = Table(
        caption=f"{report['variant']}: {report['problems']:,} problems",
        header=["Layout", "Train", "Val", "Test", "Options only (%)", "Ambiguous", "Leaked"],
        rows=[
            [
                label,
                *(f"{count:,}" for count in each["splits"].values()),
                percent(each["options_only_accuracy"]),
                str(each["ambiguous"]),
                str(each["leaked"]),
            ]
            for label, each in (rows | {"All": report} if len(rows) > 1 else rows).items()
        ],
    )
    yield (table)
    yield ("\nOptions only: the accuracy of a guess that never sees the context. Chance is 12.5.")
    if n_bare := report["problems"] - report["with_objects"]:
        yield (f"  For the {n_bare:,} problems without XML it is made from pixels, and finds less.")
    yield ("Ambiguous: a wrong option has the pixels of the right one.")
    yield from _some(report["ambiguous_problems"])
    other = report.get("against")
    yield (
        f"Leaked: contexts that are in several splits{', or in both datasets' if other else ''}."
    )
    yield from _some(report["leaked_problems"])
    if other:
        yield (
            f"Shared with {other['variant']}: {other['shared']} contexts. It trains on "
            f"{other['our_test_in_their_train']} of this dataset's test contexts, and tests on "
            f"{other['their_test_in_our_train']} of its training contexts."
        )


def _some(names: list[str]) -> Iterator[str]:
    for name in names[:_N_NAMED]:
        yield (f"  {name}")
    if len(names) > _N_NAMED:
        yield (f"  and {len(names) - _N_NAMED:,} more problems, which --json names")
