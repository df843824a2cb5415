"""The packed form holds the same results as a workspace, and can only be read."""

import pickle
import shutil

import pandas as pd
import pyarrow.parquet as pq
import pytest

from made_up import MadeUp, arm, benchmark
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files
from raven_reports.store import packed
from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.results import Results
from raven_reports.store.schema import SCHEMAS, VERSION_KEY
from raven_reports.store.study import load_studies


@pytest.fixture(scope="module")
def live(tmp_path_factory):
    made_up = MadeUp(tmp_path_factory.mktemp("live"), 10)
    sweep = made_up.sweep("sweep", 3, n_seeds=1)
    arms = [arm("base", seen={"center_single": [0]}), arm("new", sweep=sweep.study_id)]
    made_up.ablation("ablation", arms, [benchmark("d", "RAVEN")], n_seeds=2)
    made_up.results.put_metrics("without rows", [])
    return made_up.results


def pack(results, path):
    results.pack(Folder.at(str(path)))
    return Results.at(Folder.at(str(path)))


@pytest.mark.parametrize("group_size", [1, 25, 200_000])
def test_every_key_has_the_same_rows_in_row_groups_of_any_size(
    live, tmp_path, monkeypatch, group_size
):
    monkeypatch.setattr(packed, "_ROWS_IN_A_GROUP", group_size)
    ours = pack(live, tmp_path).tables
    n_groups = pq.ParquetFile(tmp_path / "predictions.parquet").num_row_groups
    assert n_groups == {1: 5, 25: 2, 200_000: 1}[group_size]
    for name in SCHEMAS:
        assert ours.keys(name) == live.tables.keys(name)
        assert all(ours.get(name, key) == live.tables.get(name, key) for key in ours.keys(name))
        assert (ours.has(name, "absent"), ours.read(name, "absent")) == (False, None)


def test_the_reports_are_the_same(live, tmp_path, undrawn):
    ours, theirs = (
        [report_files(Contents(study)) for study in load_studies(results)]
        for results in (pack(live, tmp_path), live)
    )
    assert len(ours) == 2
    assert ours == theirs


def test_pandas_opens_each_file_as_it_opens_the_live_table(live, tmp_path):
    pack(live, tmp_path)
    assert {path.name for path in tmp_path.iterdir()} == {f"{name}.parquet" for name in SCHEMAS}
    for name in SCHEMAS:
        ours, theirs = (
            pd.read_parquet(path).astype(str)
            for path in (tmp_path / f"{name}.parquet", (live.folder / name).path)
        )
        assert list(ours.columns) == SCHEMAS[name].names
        assert sorted(map(str, ours.to_numpy().tolist())) == sorted(
            map(str, theirs.to_numpy().tolist())
        )


def test_empty_tables_keep_their_columns(tmp_path):
    results = pack(MadeUp(tmp_path).results, tmp_path / "pack")
    assert results.exists()
    assert load_studies(results) == []
    for name, schema in SCHEMAS.items():
        frame = pd.read_parquet(tmp_path / "pack" / f"{name}.parquet")
        assert (len(frame), list(frame.columns)) == (0, schema.names)


def test_a_pack_can_be_pickled_and_packed_again(live, tmp_path):
    first = pack(live, tmp_path / "first")
    second = pack(pickle.loads(pickle.dumps(first)), tmp_path / "second")
    assert all(second.table(name).equals(live.table(name)) for name in SCHEMAS)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 3] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "missing": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:-20]),
    "flipped": flip_a_bit,
    "rewritten": lambda path: pq.write_table(pq.read_table(path).slice(1), path),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_missing_or_damaged_file_is_refused_by_name(live, tmp_path, damage):
    results = pack(live, tmp_path)
    DAMAGE[damage](tmp_path / "runs.parquet")
    with pytest.raises(StorageError, match=r"runs\.parquet is missing, damaged"):
        results.run_ids()


def test_a_live_file_is_not_taken_for_a_packed_one(live, tmp_path):
    results = pack(live, tmp_path)
    shutil.copy((live.folder / "runs/schema.parquet").path, tmp_path / "runs.parquet")
    with pytest.raises(StorageError, match="not ours"):
        results.run_ids()


def test_a_newer_format_is_refused(live, tmp_path):
    results = pack(live, tmp_path)
    newer = SCHEMAS["studies"].with_metadata({VERSION_KEY: "3"}).empty_table()
    pq.write_table(newer, tmp_path / "studies.parquet")
    with pytest.raises(StorageError, match=r"format 3.*upgrade"):
        results.exists()


def test_nothing_is_written_into_a_pack(live, tmp_path):
    results = pack(live, tmp_path)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for write in (results.create, lambda: results.put_study(live.studies()[0])):
        with pytest.raises(StorageError, match="can only be read"):
            write()
    results.index.update()
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
