"""Results that are copied into the committed ones keep that folder's format."""

import runpy
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from common import REPOSITORY
from made_up import MadeUp
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.schema import SCHEMAS, VERSION_KEY

OURS = REPOSITORY / "reports/results"


@pytest.fixture
def publish(tmp_path):
    for table in SCHEMAS:
        (tmp_path / "ours" / table).mkdir(parents=True)
        shutil.copy(OURS / "results" / table / "schema.parquet", tmp_path / "ours" / table)
    copy = runpy.run_path(str(OURS / "publish.py"))["copy"]
    return lambda study: copy(study.results, Results(Folder.at(str(tmp_path / "ours"))))


def test_a_current_workspace_is_copied_in_format_1(publish, tmp_path):
    publish(MadeUp(tmp_path, 10).sweep("s", 2, n_seeds=1))
    files = tmp_path.glob("ours/*/*")
    assert {pq.read_schema(path).metadata[VERSION_KEY] for path in files} == {b"1"}
    ours, theirs = (
        pd.read_parquet(tmp_path / each / "predictions") for each in ("ours", "results")
    )
    assert ours.equals(theirs.drop(columns="trained_on"))


def test_scores_that_leave_out_problems_are_refused_before_any_copy(publish, tmp_path):
    with pytest.raises(SystemExit, match="cannot record which"):
        publish(MadeUp(tmp_path, 10).sweep("s", 2, n_seeds=1, seen={"center_single": [0]}))
    assert {path.name for path in tmp_path.glob("ours/*/*")} == {"schema.parquet"}
