"""The results that come with the package open in pandas, and give the committed reports."""

import re

import pandas as pd
import pytest

from common import REPOSITORY
from raven_reports.report.write import write_report
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.schema import SCHEMAS
from raven_reports.store.study import load_studies

OURS = REPOSITORY / "reports/results"


def texts(folder):
    paths = (path for kind in ("md", "tex", "csv") for path in folder.glob(f"*/*.{kind}"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in paths}


@pytest.mark.slow
def test_the_tables_follow_from_the_parquet_byte_for_byte(tmp_path, undrawn):
    for study in load_studies(Results.at(Folder.at(str(OURS / "results")))):
        write_report(study, Folder.at(str(tmp_path)))
    rebuilt, committed = texts(tmp_path), texts(OURS / "reports")
    assert committed
    assert [name for name in rebuilt | committed if rebuilt.get(name) != committed.get(name)] == []


def test_pandas_opens_every_table_and_finds_no_labels_of_others():
    tables = {name: pd.read_parquet(OURS / "results" / f"{name}.parquet") for name in SCHEMAS}
    assert len(list((OURS / "results").iterdir())) == len(SCHEMAS)
    assert set(tables["trials"].run_id) <= set(tables["runs"].run_id)
    predictions = tables["predictions"]
    labelled = predictions.dataset[predictions.rules.map(len) > 0]
    assert {name.partition("_")[0] for name in labelled.unique()} == {"generated"}
    assert sum(path.stat().st_size for path in OURS.rglob("*.parquet")) < 10**7


def test_the_manual_quotes_only_means_and_intervals_that_a_report_holds():
    figure = re.compile(r"\d+\.\d+ ± \d+\.\d+|\[\S?\d+\.\d+, \S?\d+\.\d+\]")

    def figures(paths):
        plain = (re.sub(r"[*\\]", "", path.read_text(encoding="utf-8")) for path in paths)
        return {each for text in plain for each in figure.findall(text)}

    quoted = figures([REPOSITORY / "README.md", *REPOSITORY.glob("docs/*.md")])
    assert quoted
    assert quoted - figures(OURS.glob("reports/*/report.md")) == set()


def test_the_example_needs_no_workspace(platform, tmp_path, undrawn):
    status, output = platform("report", "--example", "act3")
    assert (status, "Center" in output) == (0, True)
    (folder,) = tmp_path.glob("*/*")
    assert folder.parent.name == "example-reports"
    committed = OURS / "reports" / folder.name
    assert (folder / "report.md").read_bytes() == (committed / "report.md").read_bytes()
