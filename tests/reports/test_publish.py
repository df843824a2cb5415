"""Publishing merges a workspace into the packed results, and writes their reports."""

import runpy

import pandas as pd
import pytest

from common import REPOSITORY
from made_up import MadeUp
from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.results import Results
from raven_reports.store.schema import SCHEMAS

pytestmark = pytest.mark.usefixtures("undrawn")


@pytest.fixture
def publish(tmp_path):
    """Publishes the workspace in a folder of this name into `ours`, and returns the results."""
    function = runpy.run_path(str(REPOSITORY / "reports/results/publish.py"))["publish"]

    def published(name):
        function(str(tmp_path / name), tmp_path / "ours")
        return Results.at(Folder.at(str(tmp_path / "ours/results")))

    return published


def sweep(path, name="s", n_seeds=1, **options):
    return MadeUp(path, 10).sweep(name, 2, n_seeds=n_seeds, **options)


def files(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_every_row_is_copied_with_the_problems_that_it_leaves_out(publish, tmp_path):
    study = sweep(tmp_path / "a", seen={"center_single": [0]})
    ours = publish("a")
    assert all(ours.table(name).equals(study.results.table(name)) for name in SCHEMAS)
    assert 1 in ours.table("evaluations")["left_out"].to_pylist()


def test_a_workspace_adds_to_the_pack_and_replaces_its_own_earlier_rows(publish, tmp_path):
    sweep(tmp_path / "a", "first", n_seeds=0)
    sweep(tmp_path / "b", "second")
    publish("a")
    publish("b")
    sweep(tmp_path / "a", "first")
    ours = publish("a")
    assert sorted(row.study for row in ours.studies() if row.chosen_arm) == ["first", "second"]
    assert len(ours.table("trials")) == 6
    assert len(list(tmp_path.glob("ours/reports/*/report.md"))) == 2


def test_only_generated_problems_keep_their_rule_labels(publish, tmp_path):
    sweep(tmp_path / "a", "made", variant="generated_RAVEN")
    study = sweep(tmp_path / "a", "real", variant="RAVEN")
    publish("a")
    ours = pd.read_parquet(tmp_path / "ours/results/predictions.parquet")
    labels = {(row.dataset.partition("@")[0], len(row.rules)) for row in ours.itertuples()}
    assert labels == {("generated_RAVEN", 4), ("RAVEN", 0)}
    theirs = study.results.table("predictions").to_pandas()
    assert ours.drop(columns="rules").equals(theirs.drop(columns="rules"))


def test_given_its_own_folder_it_writes_the_reports_alone(publish, tmp_path):
    sweep(tmp_path / "a")
    publish("a")
    before, pack = files(tmp_path / "ours"), tmp_path / "ours/results/studies.parquet"
    inode = pack.stat().st_ino
    (tmp_path / "ours/reports/stale.md").write_text("of a study that is gone")
    publish("ours")
    assert (files(tmp_path / "ours"), pack.stat().st_ino) == (before, inode)


def test_a_wrong_folder_or_an_incomplete_pack_changes_nothing(publish, tmp_path):
    sweep(tmp_path / "a")
    publish("a")
    (tmp_path / "ours/results/studies.parquet").unlink()
    before = files(tmp_path / "ours")
    with pytest.raises(StorageError, match="typo is not a workspace"):
        publish("typo")
    with pytest.raises(StorageError, match=r"studies\.parquet is missing"):
        publish("a")
    assert files(tmp_path / "ours") == before
