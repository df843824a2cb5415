import shutil

import numpy as np
import pytest

from raven_data.cache import cache_folder, prepare
from raven_data.layouts import LAYOUTS, layout_names
from raven_data.problem import DataError, rule_labels
from raven_data.sources import folder_sources
from support import write_dataset


def prepared(folder, size=32, layouts=(), **options):
    return prepare(folder_sources(folder, layouts), size, **options)


def rewrite(path, **changes):
    arrays = dict(np.load(path)) | changes
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})


def test_problems_are_resized_and_split_by_their_names(tmp_path):
    folder = write_dataset(tmp_path)
    (folder / "RAVEN_0_train.npz").rename(folder / "RAVEN_0_val.npz")
    dataset = prepared(tmp_path)
    assert [part.count for part in dataset.parts] == [5, 3, 2]
    records = dataset.split("val")[0].open()
    assert isinstance(records, np.memmap)
    assert list(records["number"]) == [0, 6, 7]
    original = np.load(folder / "RAVEN_6_val.npz")
    assert records[1]["target"] == original["target"]
    block_means = original["image"].reshape(16, 32, 5, 32, 5).mean((2, 4))
    assert np.abs(records[1]["panels"] - block_means).max() <= 1


def test_files_are_read_once_and_again_when_one_changes(tmp_path):
    folder = write_dataset(tmp_path)
    readings = []

    def track(items, description):
        readings.append(description)
        return items

    first = prepared(tmp_path, track=track)
    assert prepared(tmp_path, track=track) == first
    assert len(readings) == 1
    image = np.load(folder / "RAVEN_3_train.npz")["image"]
    image[0, 0, 0] -= 1
    rewrite(folder / "RAVEN_3_train.npz", image=image)
    assert prepared(tmp_path, track=track).name != first.name


def test_the_name_follows_the_content_and_not_the_place_or_size(tmp_path):
    write_dataset(tmp_path / "a")
    moved = tmp_path / "test val é [1]" / "I-RAVEN"
    shutil.copytree(tmp_path / "a", moved)
    for stray in ("RAVEN_1_train_comp0_rule.npz", "._RAVEN_1_train.npz", ".DS_Store"):
        (moved / "center_single" / stray).write_text("junk")
    places = (tmp_path / "a", moved, moved.parent, moved / "center_single")
    assert len({prepared(place, size).name for place in places for size in (16, 32)}) == 1


def test_every_damaged_file_is_named_and_nothing_is_kept(tmp_path):
    folder = write_dataset(tmp_path)
    paths = sorted(folder.iterdir())
    paths[0].write_bytes(b"")
    paths[1].write_bytes(paths[1].read_bytes()[:9000])
    rewrite(paths[2], target=None)
    rewrite(paths[3], target=8)
    rewrite(paths[4], image=np.zeros((160, 160, 16), np.uint8))
    rewrite(paths[5], image=np.array([{"pickled": True}]))
    np.savez_compressed(paths[6], image=np.zeros(2**25, np.uint8))
    before = set(cache_folder().rglob("*.npy"))
    with pytest.raises(DataError, match="7 damaged") as caught:
        prepared(tmp_path)
    assert [path.name in str(caught.value) for path in paths] == [True] * 7 + [False] * 3
    assert "more than 16 MiB" in str(caught.value)
    assert set(cache_folder().rglob("*.npy")) == before


def test_unusable_folders_are_refused_with_the_cause(tmp_path):
    with pytest.raises(DataError, match="is not a folder"):
        prepared(tmp_path / "absent")
    with pytest.raises(DataError, match="holds no problems"):
        prepared(tmp_path)
    write_dataset(tmp_path / "RAVEN", count=1)
    with pytest.raises(DataError, match="no distribute_nine problems; it has center_single"):
        prepared(tmp_path, layouts=("distribute_nine",))
    write_dataset(tmp_path / "I-RAVEN", count=1)
    with pytest.raises(DataError, match="several datasets"):
        prepared(tmp_path)


def test_i_raven_is_told_from_raven_by_its_xml(tmp_path):
    folder = write_dataset(tmp_path, count=1)
    assert prepared(tmp_path).name.startswith("RAVEN-format@")
    (folder / "RAVEN_0_train.xml").write_text("<Data><Modified_attributes/></Data>")
    assert prepared(tmp_path).name.startswith("I-RAVEN@")


def test_layouts_go_by_folder_or_by_heading():
    names = layout_names(["3x3grid", "Center", "center_single"])
    assert names == ("center_single", "distribute_nine")
    with pytest.raises(DataError, match="unknown layout 'centre'"):
        layout_names(["centre"])


@pytest.mark.parametrize(("archive", "variant"), [("raven", "RAVEN"), ("raven-fair", "RAVEN-FAIR")])
def test_genuine_files_of_all_layouts_are_read(genuine, archive, variant):
    dataset = prepared(genuine(archive))
    assert dataset.name.startswith(f"{variant}@")
    assert dataset.layouts == tuple(LAYOUTS)
    assert [part.count for part in dataset.parts] == [6, 2, 2] * 7
    for part in dataset.parts:
        labels = rule_labels(part.open()[0]["rule_matrix"])
        assert len(labels) == 4 * len(LAYOUTS[part.layout].components)


def test_the_public_release_is_read(genuine):
    assert sum(part.count for part in prepared(genuine("raven-release")).parts) == 58
