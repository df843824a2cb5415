import json
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from common import write_dataset, zero
from raven_data.cache.prepare import prepare
from raven_platform.datasets.prepare import sources_of
from raven_platform.datasets.remote import fetched, publish
from raven_platform.errors import InputError
from raven_platform.runs.failures import storage_fault
from raven_platform.study.settings import DataSettings
from raven_platform.workspace.lock import LEASE_SECONDS, sole_driver
from raven_platform.workspace.workspace import Workspace
from raven_reports.store.folder import Folder, StorageError


def test_data_is_uploaded_once_and_fetched_once(dataset, workspace, monkeypatch, tmp_path):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "node"))

    def files_after_sharing():
        publish(dataset, workspace)
        copy = fetched(dataset, workspace)
        for ours, theirs in zip(dataset.parts, copy.parts, strict=True):
            assert ours.path.read_bytes() == theirs.path.read_bytes()
        return {path: path.stat().st_ino for path in tmp_path.rglob("*.npy")}

    first = files_after_sharing()
    assert len(first) == 6
    assert files_after_sharing() == first
    with pytest.raises(StorageError, match="every node must share it"):
        fetched(dataset, Workspace(Folder.at(str(tmp_path / "unmounted"))))


def test_a_node_whose_disk_cannot_hold_all_parts_fetches_none_and_stops_the_study(
    dataset, workspace, monkeypatch, tmp_path
):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "node"))
    publish(dataset, workspace)
    disk = SimpleNamespace(free=sum(workspace.data.sizes().values()) - 1)
    monkeypatch.setattr("shutil.disk_usage", lambda _: disk)
    with pytest.raises(StorageError, match="raise VolumeSize") as refusal:
        fetched(dataset, workspace)
    assert storage_fault(str(refusal.value))
    assert not list(tmp_path.glob("node/**/*.npy"))
    disk.free += 1
    fetched(dataset, workspace)
    disk.free = 0
    assert len(fetched(dataset, workspace).parts) == 3


def test_damage_to_an_upload_or_to_a_nodes_copy_is_mended(
    dataset, workspace, monkeypatch, tmp_path
):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "node"))
    whole = dataset.parts[2].path.read_bytes()
    publish(dataset, workspace)
    zero(next(Path(workspace.data.path).glob("*test*")), -2000, 2000)
    with pytest.raises(StorageError, match="repeating the command uploads it again"):
        fetched(dataset, workspace)
    publish(dataset, workspace)
    copy = fetched(dataset, workspace).parts[2].path
    assert copy.read_bytes() == whole

    zero(copy, -2000, 2000)
    assert fetched(dataset, workspace).parts[2].path.read_bytes() == whole
    monkeypatch.setattr("hashlib.file_digest", lambda *_: pytest.fail("a trial read it through"))
    fetched(dataset, workspace).parts[2].open()


def test_an_upload_that_was_cut_short_is_made_again(dataset, s3):
    workspace = Workspace.create(s3)
    publish(dataset, workspace)
    name = workspace.data.names()[0]
    whole = workspace.data.read(name)
    workspace.data.write(name, whole[:100])
    publish(dataset, workspace)
    assert workspace.data.read(name) == whole


def test_a_dataset_at_a_uri_equals_its_folder_and_changes_are_noticed(s3, tmp_path):
    folder, remote = write_dataset(tmp_path / "data"), Folder.at(s3) / "I-RAVEN/center_single"
    for path in folder.iterdir():
        remote.write(path.name, path.read_bytes())

    def name_of(location):
        return prepare(sources_of(DataSettings(folder=location)), 16).name

    before = name_of(s3)
    assert before == name_of(str(folder))
    remote.delete("RAVEN_0_train.npz")
    (folder / "RAVEN_0_train.npz").unlink()
    assert name_of(s3) == name_of(str(folder)) != before


def test_on_s3_a_driver_on_another_machine_is_refused_until_its_lease_ends(
    s3, monkeypatch, tmp_path
):
    workspace = Workspace.create(s3)
    with sole_driver(workspace, "study"):
        lease = json.loads(workspace.folder.read(".locks/study.json"))
        monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "another machine"))
        with pytest.raises(InputError, match="already running"), sole_driver(workspace, "study"):
            pass
    assert workspace.folder.read(".locks/study.json") is None
    of_a_dead_driver = lease | {"time": time.time() - LEASE_SECONDS}
    workspace.folder.write(".locks/study.json", json.dumps(of_a_dead_driver).encode())
    with sole_driver(workspace, "study"):
        assert json.loads(workspace.folder.read(".locks/study.json"))["holder"] != lease["holder"]
