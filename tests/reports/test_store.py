import threading
from contextlib import suppress

import pandas as pd
import pyarrow.parquet as pq
import pytest
from pyarrow.fs import S3FileSystem

from raven_reports.store.folder import Folder, StorageError
from raven_reports.store.parquet import Tables
from raven_reports.store.schema import SCHEMAS, VERSION_KEY


@pytest.fixture(params=["disk", "s3"])
def tables(request, tmp_path):
    location = request.getfixturevalue("s3") if request.param == "s3" else str(tmp_path / "a b%é")
    tables = Tables(Folder.at(location))
    assert not tables.exists()
    tables.create()
    return tables


def read(tables, name):
    """As a user reads it, which on S3 is with Arrow's own client."""
    folder = tables.folder / name
    endpoint = None if folder.is_local else folder.filesystem.endpoint
    filesystem = endpoint and S3FileSystem(endpoint_override=endpoint, region="us-east-1")
    return pd.read_parquet(folder.path, filesystem=filesystem)


def points(run_id, count):
    return [{"run_id": run_id, "step": step, "name": "x", "value": 0.5} for step in range(count)]


def test_every_table_opens_before_it_has_rows(tables):
    assert tables.exists()
    for name, schema in SCHEMAS.items():
        assert list(read(tables, name).columns) == schema.names


def test_writing_a_key_again_replaces_its_rows(tables):
    for run_id, count in (("a", 2), ("b", 1), ("a", 3)):
        tables.put("metrics", run_id, points(run_id, count))
    assert read(tables, "metrics").run_id.value_counts().to_dict() == {"a": 3, "b": 1}
    assert tables.keys("metrics", "b") == ["b"]
    assert len(tables.get("metrics", "b")) == 1
    assert tables.get("metrics", "absent") == []


@pytest.mark.slow
def test_a_table_opens_while_it_is_being_written(tmp_path):
    tables = Tables(Folder.at(str(tmp_path)))
    tables.create()

    def write():
        for index in range(400):
            tables.put("metrics", "a", points("a", (1, 300)[index % 2]))

    writer = threading.Thread(target=write)
    writer.start()
    lengths = set()
    while writer.is_alive():
        lengths.add(len(pd.read_parquet(tmp_path / "metrics")))
    assert lengths - {0} in ({1}, {300}, {1, 300})


def test_newer_and_damaged_files_are_refused_by_name(tmp_path):
    tables = Tables(Folder.at(str(tmp_path)))
    tables.create()
    (tmp_path / "runs/a.parquet").write_text("junk")
    with pytest.raises(StorageError, match=r"runs/a\.parquet is damaged"):
        tables.read_many("runs", tables.keys("runs"))
    newer = SCHEMAS["runs"].with_metadata({VERSION_KEY: "3"}).empty_table()
    pq.write_table(newer, tmp_path / "runs/schema.parquet")
    for use in (tables.exists, tables.create):
        with pytest.raises(StorageError, match="format 3"):
            use()


def test_no_flipped_bit_is_read_as_another_result(tmp_path):
    tables = Tables(Folder.at(str(tmp_path)))
    tables.put("metrics", "a", points("a", 20))
    path, rows = tmp_path / "metrics/a.parquet", tables.get("metrics", "a")
    whole = path.read_bytes()
    for place in range(len(whole)):
        with path.open("r+b") as file:  # truncating it would make ext4 flush each version
            file.write(whole[:place] + bytes([whole[place] ^ 1 << place % 8]) + whole[place + 1 :])
        with suppress(StorageError):
            assert tables.get("metrics", "a") == rows
