import io
import shutil
import zipfile

import numpy as np
import pytest

from common import write_dataset
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.export import export
from raven_data.families.layouts import RAVEN_LAYOUTS, layout_names
from raven_data.families.sources import folder_sources, generated_sources
from raven_data.generator.puzzle import Recipe
from raven_data.problem import DataError
from raven_data.records import rule_labels
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.settings import DataSettings

CENTER, NINE = "center_single", "distribute_nine"


def prepared(folder, size=32, layouts=()):
    return prepare(folder_sources(folder, layouts), size)


def exported(root, layouts=(CENTER,), count=10):
    export(root, Recipe(), layouts, count, Workers())
    return root / layouts[0]


def rewrite(path, **changes):
    arrays = dict(np.load(path)) | changes
    np.savez(path, **{key: value for key, value in arrays.items() if value is not None})


def test_problems_are_resized_and_split_by_their_names(tmp_path):
    folder = write_dataset(tmp_path)
    (folder / "RAVEN_0_train.npz").rename(folder / "RAVEN_0_val.npz")
    dataset = prepared(tmp_path)
    assert [part.count for part in dataset.parts] == [5, 3, 2]
    held = dataset.split("val")[0].open()
    assert list(held["number"]) == [0, 6, 7]
    original = np.load(folder / "RAVEN_6_val.npz")
    assert held[1]["target"] == original["target"]
    block_means = original["image"].reshape(16, 32, 5, 32, 5).mean((2, 4))
    assert np.abs(held[1]["panels"] - block_means).max() <= 1


@pytest.mark.slow
def test_exported_problems_come_back_with_all_their_labels_and_are_known_as_ours(tmp_path):
    exported(tmp_path, tuple(RAVEN_LAYOUTS))
    read = prepared(tmp_path)
    made = prepare(generated_sources(Recipe(), tuple(RAVEN_LAYOUTS), 10), 32)
    assert read.name.startswith("generated_I-RAVEN@")
    for ours, theirs in zip(read.parts, made.parts, strict=True):
        assert ours.labels == theirs.labels == ("objects", "rules")
        assert ours.open().tobytes() == theirs.open()[:].tobytes()


def test_without_xml_no_label_that_might_be_empty_is_kept(tmp_path):
    folder = exported(tmp_path, (NINE,), 60)
    known = prepared(tmp_path).parts[0].open()
    assert ((known["objects"][:, :, 0] >= 0).all(-1).sum(-1) > 0).all()
    assert (known["objects"][:, :, 1] == -1).all()
    for xml in folder.glob("*.xml"):
        xml.unlink()
    part = prepared(tmp_path).parts[0]
    bare = part.open()
    assert part.labels == ("rules",)
    assert (bare["objects"] == -1).all()
    assert (bare["meaningful"] <= known["meaningful"]).all()
    assert 0 < bare["meaningful"].sum() < known["meaningful"].sum() < 4 * part.count
    assert [len(rule_labels(each)) for each in bare] == list(bare["meaningful"].sum(1))


def test_the_name_follows_the_content_and_not_the_place_or_size(tmp_path):
    exported(tmp_path / "a")
    moved = tmp_path / "test val é [1]" / "I-RAVEN" / "I-RAVEN"
    shutil.copytree(tmp_path / "a", moved)
    strays = (
        "RAVEN_1_train_comp0_rule.npz",
        "._RAVEN_1_train.npz",
        ".DS_Store",
        "../embedding.npy",
    )
    for stray in strays:
        (moved / CENTER / stray).write_text("junk")
    (moved.parent / "__MACOSX/I-RAVEN" / CENTER).mkdir(parents=True)
    shutil.copytree(moved / CENTER, tmp_path / "renamed")
    (tmp_path / "link").symlink_to(moved / CENTER)
    (tmp_path / "of links" / CENTER).mkdir(parents=True)
    for path in (moved / CENTER).iterdir():
        (tmp_path / "of links" / CENTER / path.name).symlink_to(path)
    (moved / CENTER).chmod(0o555)
    before = sorted(tmp_path.rglob("*"))
    places = [moved, moved.parent, moved.parent.parent, moved / CENTER, moved / CENTER / ".."]
    places += [tmp_path / name for name in ("a", "renamed", "link", "of links")]
    assert len({prepared(place, size).name for place in places for size in (16, 32)}) == 1
    assert sorted(tmp_path.rglob("*")) == before


def test_no_layout_is_dropped_for_its_folders_name_or_for_a_stray_file(tmp_path):
    exported(tmp_path / "set", (CENTER, NINE), 2)
    (tmp_path / "set" / NINE).rename(tmp_path / "set/3x3")
    (tmp_path / "current").symlink_to(tmp_path / "set")
    assert prepared(tmp_path / "set").layouts == prepared(tmp_path).layouts == (CENTER, NINE)
    shutil.copy(tmp_path / "set" / CENTER / "RAVEN_0_train.npz", tmp_path / "set")
    with pytest.raises(DataError, match="keep them in one folder"):
        prepared(tmp_path / "set")


@pytest.fixture(scope="module")
def two_layouts(tmp_path_factory):
    return exported(tmp_path_factory.mktemp("two"), (CENTER, NINE), 2).parent


@pytest.fixture
def root(two_layouts, tmp_path):
    return shutil.copytree(two_layouts, tmp_path / "set")


def move(root, old, new):
    aside = (root / old).rename(root.parent / "aside")
    (root / new).parent.mkdir(parents=True, exist_ok=True)
    return aside.rename(root / new)


@pytest.mark.parametrize(
    "place", [f"{NINE}/{NINE}", "3x3/3x3", f"{NINE}/" * 5, f"{NINE}/files", ".3x3"]
)
def test_a_layout_that_was_unpacked_deeper_than_the_others_is_read(root, two_layouts, place):
    move(root, NINE, place)
    dataset = prepared(root)
    assert [(part.layout, part.count) for part in dataset.parts] == [(CENTER, 2), (NINE, 2)]
    assert dataset.name == prepared(two_layouts).name


ONE = f"{NINE}/RAVEN_1_train.npz"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (NINE, f"more/{NINE}"),
        (NINE, f"a/b/c/d/e/{NINE}"),
        (NINE, f"{CENTER}/{NINE}"),
        (ONE, f"{NINE}/{ONE}"),
        (ONE, f"{NINE}/.held/RAVEN_1_train.npz"),
        (ONE, f"{NINE}/RAVEN_1_train.NPZ"),
        (ONE, f"{NINE}/raven_1_train.npz"),
        (ONE, f"{NINE}/RAVEN_1_train (1).npz"),
        (ONE, f"{NINE}/RAVEN_1_validation.npz"),
        (ONE, f"{NINE}/PGM_unknown_train_1.npz"),
        (ONE, f"{NINE}/0001.npz"),
        (ONE, f"{ONE}.gz"),
        (f"{NINE}/RAVEN_1_train.xml", f"{NINE}/RAVEN_1_train.XML"),
    ],
)
def test_a_problem_that_is_not_read_is_named_unless_its_layout_is_left_out(root, old, new):
    moved = move(root, old, new)
    for folder in (str(root), root.as_uri()):
        with pytest.raises(DataError) as caught:
            sources_of(DataSettings(folder=folder))
        assert f"set/{new.removesuffix('/RAVEN_1_train.npz')}" in str(caught.value), moved
        sources = sources_of(DataSettings(folder=folder, layouts=CENTER))
        assert [(source.layout, len(source)) for source in sources] == [(CENTER, 2)]


def test_a_second_copy_of_a_layout_is_named(root):
    shutil.copytree(root / NINE, root / "old" / NINE)
    with pytest.raises(DataError, match=rf"2 problem.*\n.*old/{NINE}/RAVEN_0_train.npz and 1 more"):
        prepared(root)


def test_a_broken_link_to_a_layout_is_named(root):
    (root / "distribute_four").symlink_to(root.parent / "unmounted")
    with pytest.raises(DataError, match=r"distribute_four is a link to .*unmounted"):
        prepared(root)
    assert prepared(root, layouts=(CENTER, NINE)).layouts == (CENTER, NINE)


def test_files_that_add_no_problem_leave_the_dataset_as_it_is(root, two_layouts):
    shutil.copytree(root / NINE, root / ".snapshot/daily" / NINE)
    shutil.copy(root / ONE, root / f"{ONE}.bak")
    np.savez(root / "statistics.npz", mean=0.9)
    (root / ONE).symlink_to(move(root, ONE, "store/blobs/0001.npz"))
    shutil.copytree(root / CENTER, root.parent / "neighbour" / CENTER)
    (root / "up").symlink_to(root.parent)
    assert prepared(root).name == prepared(two_layouts).name


def test_a_mixed_folder_is_sorted_into_layouts(tmp_path):
    exported(tmp_path / "sorted", (CENTER, NINE), 2)
    (tmp_path / "mixed").mkdir()
    for layout, number in ((NINE, 0), (CENTER, 1)):
        shutil.copy(tmp_path / f"sorted/{layout}/RAVEN_{number}_train.npz", tmp_path / "mixed")
    assert prepared(tmp_path / "mixed").layouts == (CENTER, NINE)


def test_every_damaged_file_is_named(tmp_path):
    exported(tmp_path, (CENTER, NINE), 8)
    paths = sorted(tmp_path.glob("*/*.npz"))
    xmls = [path.with_suffix(".xml") for path in paths]
    paths[0].write_bytes(b"")
    paths[1].write_bytes(paths[1].read_bytes()[:900])
    rewrite(paths[2], target=None)
    rewrite(paths[3], target=8)
    rewrite(paths[4], image=np.zeros((160, 160, 16), np.uint8))
    rewrite(paths[5], image=np.array([{"pickled": True}]))
    np.savez_compressed(paths[6], image=np.zeros(2**25, np.uint8))
    header = io.BytesIO()
    claim = {"descr": "u1", "fortran_order": False, "shape": (2**42,)}
    np.lib.format.write_array_header_1_0(header, claim)
    with zipfile.ZipFile(paths[7], "w") as archive:
        archive.writestr("image.npy", header.getvalue())
    paths[8].unlink()
    paths[8].symlink_to(tmp_path / "absent")
    xmls[9].write_bytes(xmls[9].read_bytes()[:900])
    xmls[10].write_bytes(b"<Data>" + b" " * 2**23 + b"</Data>")
    xmls[11].write_text(xmls[11].read_text().replace(' Size="', ' Size="9', 1))
    entities = "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(12))
    xmls[12].write_text(f'<!DOCTYPE Data [<!ENTITY e0 "ha">{entities}]><Data>&e12;</Data>')
    xmls[14].write_text(xmls[0].read_text())  # of another layout
    xmls[15].write_text(xmls[13].read_text())  # of another problem
    shutil.copy(paths[15], paths[2].with_name("RAVEN_9_test.npz"))
    with pytest.raises(DataError, match="16 damaged") as caught:
        prepared(tmp_path)
    named = [line.strip().partition(": ")[0] for line in str(caught.value).splitlines()[1:]]
    misplaced = paths[2].with_name("RAVEN_9_test.npz")
    assert sorted(named) == sorted(map(str, (*paths[:9], *xmls[9:13], *xmls[14:], misplaced)))
    assert str(caught.value).count("more than 16 MiB") == 2
    assert "more than 4 MiB" in str(caught.value)


def test_unusable_folders_are_refused_with_the_cause(tmp_path):
    with pytest.raises(DataError, match="is not a folder"):
        prepared(tmp_path / "absent")
    (tmp_path / "loop").symlink_to(tmp_path)
    with pytest.raises(DataError, match="holds no problems"):
        prepared(tmp_path)
    (tmp_path / "loop").unlink()
    write_dataset(tmp_path / "RAVEN", count=1)
    with pytest.raises(DataError, match="no distribute_nine problems; it has center_single"):
        prepared(tmp_path, layouts=(NINE,))
    write_dataset(tmp_path / "I-RAVEN", count=1)
    with pytest.raises(DataError, match="several datasets"):
        prepared(tmp_path)
    with pytest.raises(DataError, match="tells its layout"):
        prepared(write_dataset(tmp_path / "other", count=1, layout="unknown"))


def test_i_raven_is_told_from_raven_by_its_xml(tmp_path):
    xml = exported(tmp_path, count=1) / "RAVEN_0_train.xml"
    unsigned = "<Data>" + xml.read_text().partition(">")[2]
    xml.write_text(unsigned)
    assert prepared(tmp_path).name.startswith("I-RAVEN@")
    xml.write_text(unsigned.replace("Modified_attributes", "Other"))
    assert prepared(tmp_path).name.startswith("RAVEN@")
    xml.unlink()
    assert prepared(tmp_path).name.startswith("RAVEN-format@")


def test_layouts_go_by_folder_or_by_heading():
    assert layout_names(["3x3grid", "Center", CENTER]) == (CENTER, NINE)
    assert layout_names(["all"]) == tuple(RAVEN_LAYOUTS)
    with pytest.raises(DataError, match="unknown layout 'centre'"):
        layout_names(["centre"])
