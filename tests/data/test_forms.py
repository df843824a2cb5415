"""Each form in which people keep a dataset gives the problems of the plain folder."""

import gzip
import io
import re
import shutil
import tarfile
import zipfile

import numpy as np
import pyarrow as pa
import pytest
from PIL import Image
from pyarrow import parquet

from forms import as_parquet, files_of, packed, rearranged, resized, row_of
from pgm import write_pgm
from raven_data.audit import summary, survey
from raven_data.cache.location import cache_folder
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families import archives, limits
from raven_data.families.export import export
from raven_data.generator.puzzle import Recipe
from raven_data.problem import DataError
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.settings import DataSettings
from raven_reports.store import Folder

CENTER, FOUR = "center_single", "distribute_four"
KEPT = ("0_train", "1_train", "2_train", "6_val", "8_test")


def prepared(place, size=16, workers=1, **settings):
    return prepare(sources_of(DataSettings(folder=str(place), **settings)), size, Workers(workers))


def content(dataset):
    parts = [(x.layout, x.split, x.labels, x.open().tobytes()) for x in dataset.parts]
    return dataset.name, parts


def refusal(place, **settings):
    with pytest.raises(DataError) as caught:
        prepared(place, **settings)
    return str(caught.value)


def choices_in(message):
    return message.partition("choose ")[2].split(" or ")


def small_dataset(root, seed):
    export(root, Recipe(seed=seed), (CENTER, FOUR), 9, Workers())
    for path in files_of(root):
        if not path.stem.endswith(KEPT):
            path.unlink()
    return root


@pytest.fixture(scope="module")
def raven(tmp_path_factory):
    return small_dataset(tmp_path_factory.mktemp("raven"), 0)


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    """Other problems under the same file names."""
    return small_dataset(tmp_path_factory.mktemp("other"), 1)


@pytest.fixture(scope="module")
def pgm(tmp_path_factory):
    return write_pgm(tmp_path_factory.mktemp("pgm") / "neutral", counts=(3, 2, 2)).parent


@pytest.fixture
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "own cache"))


@pytest.mark.parametrize(
    ("pattern", "splits"),
    [
        ("{layout}/{split}", ("train", "val", "test")),
        ("{split}/{layout}", ("training set", "dev", "eval")),
        ("a/{split}/{split}/{layout}", ("1", "2", "3")),
        ("{split}/{layout}", ("trainval", "trainval", "test")),
        ("{layout}/{split}", (".", ".", "held out")),
        ("my {layout}/{split}", ("train", "val", "test")),
    ],
)
def test_split_folders_lie_above_or_below_the_layouts(raven, pgm, tmp_path, pattern, splits):
    for plain in (raven, pgm):
        moved = rearranged(plain, tmp_path / plain.name, pattern, splits)
        assert content(prepared(moved)) == content(prepared(plain))


def test_a_file_in_another_splits_folder_is_refused(raven, tmp_path):
    root = rearranged(raven, tmp_path, "{layout}/{split}")
    (root / CENTER / "train/RAVEN_0_train.npz").rename(root / CENTER / "val/RAVEN_0_train.npz")
    assert "A file's name says its split" in refusal(root)


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz", "a.tar"])
def test_an_archive_is_read_packed(raven, pgm, tmp_path, name):
    for plain in (raven, pgm):
        archive = packed(plain, tmp_path / plain.name / name)
        assert content(prepared(archive)) == content(prepared(archive.parent))
        assert content(prepared(archive)) == content(prepared(plain))
        assert prepared(archive, max_train=2).name == prepared(plain, max_train=2).name
        assert files_of(archive.parent) == [archive]
    assert not [x for x in files_of(cache_folder()) if x.name.startswith("spool")]


def test_the_parquet_copies_are_read(raven, pgm, tmp_path):
    for plain, pattern, n_shards in ((raven, "{layout}", 1), (pgm, "data", 2)):
        copy = as_parquet(plain, tmp_path / plain.name, pattern, n_shards)
        parquet.write_table(pa.table({"loss": [1.0]}), copy / "results.parquet")
        assert content(prepared(copy)) == content(prepared(plain))
        assert prepared(copy, max_train=2).name == prepared(plain, max_train=2).name
    (part,) = prepared(tmp_path / raven.name / FOUR / "test-00000-of-00001.parquet").parts
    assert (part.layout, part.split) == (FOUR, "test")
    (tmp_path / raven.name / FOUR).rename(tmp_path / raven.name / "2x2")
    assert prepared(tmp_path / raven.name).name == prepared(raven).name


@pytest.mark.slow
def test_workers_read_each_packed_form_in_chunks(raven, tmp_path, monkeypatch):
    monkeypatch.setattr("raven_data.cache.workers.CHUNK", 2)
    plain = content(prepared(shutil.copytree(raven, tmp_path / "plain")))
    forms = [packed(raven, tmp_path / name) for name in ("a.zip", "a.tar.gz")]
    for form in (*forms, as_parquet(raven, tmp_path / "parquet")):
        assert content(prepared(form, workers=2)) == plain


def test_archives_stand_for_the_folders_that_they_hold(raven, pgm, tmp_path):
    splits = rearranged(raven, tmp_path / "splits", "{split}/{layout}")
    for folder in splits.iterdir():
        packed(folder, tmp_path / f"by split/{folder.name}.tar.gz", "./")
    for folder in raven.iterdir():
        packed(folder, tmp_path / f"by layout/{folder.name}.zip", "")
    for name in ("by split", "by layout"):
        assert prepared(tmp_path / name).name == prepared(raven).name
    packed(pgm, tmp_path / "PGM/neutral.tar.gz", "")
    (tmp_path / "PGM/attr.rels.tar.gz").write_text("never opened")
    assert prepared(tmp_path / "PGM", layouts="neutral").name == prepared(pgm).name
    assert prepared(choices_in(refusal(tmp_path / "PGM"))[1]).name == prepared(pgm).name
    assert "must be unpacked first" in refusal(packed(tmp_path / "PGM", tmp_path / "outer.zip"))


def test_a_tar_is_listed_once_and_read_again_when_it_changes(raven, other, tmp_path, monkeypatch):
    archive = packed(rearranged(raven, tmp_path / "a", "my {layout}"), tmp_path / "a.tar.gz")
    assert prepared(archive).name == prepared(raven).name
    with monkeypatch.context() as patch:
        patch.setattr(archives, "_members_of", lambda _: pytest.fail("it was read again"))
        assert prepared(archive).name == prepared(raven).name
    assert prepared(packed(other, archive)).name == prepared(other).name


def test_resized_panels_serve_every_size_up_to_their_own(raven, pgm, tmp_path):
    for plain in (raven, pgm):
        small = resized(shutil.copytree(plain, tmp_path / plain.name))
        for ours, theirs in zip(prepared(small, 80).parts, prepared(plain, 80).parts, strict=True):
            for field in ("panels", "target", "number", "rule_matrix"):
                assert np.array_equal(ours.open()[field], theirs.open()[field])
        assert prepared(small, 16).name == prepared(small, 80).name != prepared(plain).name
        assert "from files of 80 px" in str(prepared(small, 16))
        assert "damaged" not in (message := refusal(small, size=81))
        assert "set data.size to at most 80" in message
    surveys = [survey(sources_of(DataSettings(folder=str(x))), Workers()) for x in (small, pgm)]
    assert summary(surveys[0])["problems"] == 7
    with pytest.raises(DataError, match="80 and 160 px"):
        summary(*surveys)


@pytest.mark.parametrize("resample", [Image.Resampling.NEAREST, Image.Resampling.LANCZOS])
def test_originals_are_taken_before_a_resized_cache(raven, pgm, tmp_path, resample):
    for plain, pattern in ((raven, "{split}_80/{layout}"), (pgm, "{layout}/{split}_80")):
        root = tmp_path / plain.name
        shutil.copytree(plain, root / "data/originals")
        cache = resized(rearranged(plain, root / "cache", pattern), resample=resample)
        next(cache.rglob("*1_train.npz" if plain is raven else "*train_1.npz")).unlink()
        assert prepared(root).name == prepared(plain).name != prepared(cache).name
    assert prepared(packed(root, tmp_path / "both.tar.gz")).name == prepared(pgm).name


def test_each_choice_in_an_ambiguous_folder_or_archive_works(raven, other, tmp_path):
    root = tmp_path / "data"
    rearranged(raven, root / "A", "{split}/{layout}")
    small = resized(shutil.copytree(other, root / "B 80"))  # no copy of A, despite its names
    for place in (root, packed(root, tmp_path / "a.zip"), packed(root, tmp_path / "a.tar.gz")):
        names = {prepared(choice).name for choice in choices_in(refusal(place))}
        assert names == {prepared(raven).name, prepared(small).name}
    assert "it has A, B 80" in refusal(tmp_path / "a.zip/download/C")
    for name, plain in (("A", raven), ("B", other)):
        rearranged(plain, tmp_path / "mixed", name + "_{split}/{layout}")
    assert "split folders in a folder of its own" in refusal(tmp_path / "mixed")


def write_members(archive, members):
    if archive.suffix == ".zip":
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as out:
            for name, data in members:
                out.writestr(name, data)
        return archive
    with tarfile.open(archive, "w:gz", compresslevel=6) as out:
        for name, data in members:
            member = tarfile.TarInfo(name)
            member.size = len(data)
            out.addfile(member, io.BytesIO(data))
    return archive


@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_members_path_never_decides_where_we_write(raven, tmp_path, own_cache, name):
    archives = []
    for index, start in enumerate(("../../out/", f"{tmp_path}/out/", "C:\\out\\")):
        members = [(f"{start}{x.relative_to(raven)}", x.read_bytes()) for x in files_of(raven)]
        archives.append(write_members(tmp_path / f"{index}{name}", members))
        assert prepared(archives[-1]).name == prepared(raven).name
    assert set(tmp_path.iterdir()) == {*archives, cache_folder()}
    assert not [x for x in cache_folder().rglob("*") if x.name == "out" or "RAVEN" in x.name]


def test_bombs_are_refused_by_what_they_declare(tmp_path, monkeypatch):
    huge = tarfile.TarInfo("padding")
    huge.size = 2**40  # none of it follows, so any attempt to unpack it would fail otherwise
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(huge.tobuf(tarfile.GNU_FORMAT)))
    assert "more than 500 times its size" in refusal(tmp_path / "a.tar.gz")
    huge.type = tarfile.GNUTYPE_LONGNAME
    (tmp_path / "a.tar.gz").write_bytes(gzip.compress(huge.tobuf(tarfile.GNU_FORMAT)))
    assert "a header unpacks to more than 32 MiB" in refusal(tmp_path / "a.tar.gz")
    for limit, value in (("ALLOWANCE", 2**20), ("MAX_FILE_BYTES", 2**20), ("MAX_FILES", 20)):
        monkeypatch.setattr(limits, limit, value)
    problems = [f"{CENTER}/RAVEN_{number}_train.npz" for number in range(21)]
    for members, cause in (
        ([(name, bytes(2**20)) for name in problems[:8]], "500 times its size"),
        ([(problems[0], bytes(2**20 + 1))], "RAVEN_0_train.npz unpacks to more than 1 MiB"),
        ([(name, b"") for name in problems], "more than 20 files"),
        ([("a/" * 600 + problems[0], b"")], "more than 1,024 characters"),
    ):
        for name in ("a.zip", "a.tar.gz"):
            assert cause in refusal(write_members(tmp_path / name, members))


def test_damage_in_an_archive_is_named(raven, tmp_path):
    for name in ("a.zip", "a.tar.gz", "a.tar"):
        whole = packed(raven, tmp_path / name).read_bytes()
        for cut in (0, len(whole) // 1024 * 512):
            (tmp_path / name).write_bytes(whole[:cut])
            assert f"cannot read {tmp_path / name}" in refusal(tmp_path / name)
    one = f"download/{CENTER}/RAVEN_0_train.npz"
    with zipfile.ZipFile(archive := packed(raven, tmp_path / "a.zip")) as listing:
        start = listing.getinfo(one).header_offset + 500
    with archive.open("r+b") as stream:
        stream.seek(start)
        stream.write(b"flipped")
    assert re.search(f"1 damaged file.*\n  {archive}/{one}: it ", refusal(archive))
    root = shutil.copytree(raven, tmp_path / "set")
    (root / CENTER / "RAVEN_0_train.npz").rename(root / CENTER / "RAVEN_0_train (1).npz")
    assert f"b.tar.gz/{one[:-4]} (1).npz" in refusal(packed(root, tmp_path / "b.tar.gz"))
    (root / CENTER / "RAVEN_3_train.npz").symlink_to("RAVEN_1_train.npz")
    assert "RAVEN_3_train.npz is a link" in refusal(packed(root, tmp_path / "b.tar.gz"))
    assert "twice" in refusal(write_members(tmp_path / "c.tar.gz", [(one, b""), (f"./{one}", b"")]))


def test_faults_in_parquet_are_named(raven, tmp_path):
    row, file = row_of(raven / CENTER / "RAVEN_0_train.npz"), tmp_path / "train.parquet"
    Image.new("L", (2000, 2000)).save(large := io.BytesIO(), "PNG")
    for rows, cause in (
        ([row, row], "repeats the id 0"),
        ([row | {"id": "a"}], "whole number"),
        ([row | {"target": 8}], f"{file}, id 0: 'target' must lie between"),
        ([row | {"panels": row["panels"][:7]}], "'panels' must hold 8 pictures"),
        ([row | {"choices": [{"bytes": b"junk"}] * 8}], "not a PNG"),
        ([row | {"choices": [{"bytes": large.getvalue()}] * 8}], "larger than 160 px"),
        ([row | {"choices": row["choices"] * 200}], "more than 1,000 values"),
        ([row | {"metadata": " " * (2**25 + 2**20)}], "a row unpacks to more than 32 MiB"),
        ([row | {"metadata": "<Data>"}], f"{file}, id 0: no element found"),
    ):
        parquet.write_table(pa.Table.from_pylist(rows), file, compression="zstd")
        assert cause in refusal(tmp_path)
    parquet.write_table(pa.Table.from_pylist([row | {"metadata": None}]), file)
    assert prepared(tmp_path).parts[0].labels == ("rules",)
    assert "does not say its split" in refusal(file.rename(tmp_path / "all.parquet"))
    file.write_text("version https://git-lfs.github.com/spec/v1")
    assert f"cannot read {file}" in refusal(file)


def uploaded(root, uri):
    for path in files_of(root):
        Folder.at(uri).write(str(path.relative_to(root)), path.read_bytes())
    return uri


def downloads():
    return sorted(x.name for x in files_of(cache_folder() / "downloads") if x.suffix != ".lock")


@pytest.mark.slow
def test_a_subset_at_a_uri_downloads_only_what_it_uses(raven, other, tmp_path, s3, own_cache):
    root, subset = tmp_path / "data", {"layouts": FOUR, "max_train": 1}
    rearranged(raven, root / "loose files", "{split}/{layout}")
    shutil.copytree(other / FOUR, root / "other" / FOUR)
    loose, _ = sorted(choices_in(refusal(uploaded(root, s3), **subset)))
    shutil.rmtree(cache_folder())
    assert prepared(loose, **subset).name == prepared(raven, **subset).name
    used = ("0_train", "6_val", "8_test")
    assert downloads() == [f"RAVEN_{stem}.{kind}" for stem in used for kind in ("npz", "xml")]
    shutil.rmtree(cache_folder() / "downloads")
    assert prepared(loose, **subset).name == prepared(raven, **subset).name
    assert not downloads()  # it is prepared already


@pytest.mark.slow
def test_packed_forms_are_read_from_a_uri(pgm, tmp_path, s3, own_cache):
    as_parquet(pgm, tmp_path / "data/parquet", "data", n_shards=2)
    packed(pgm, tmp_path / "data/packed/neutral.tar.gz")
    uploaded(tmp_path / "data", s3)
    assert prepared(s3.replace("?", "/parquet?")).name == prepared(pgm).name
    assert not downloads()
    for place in ("/packed?", "/packed/neutral.tar.gz/download/neutral?"):
        assert prepared(s3.replace("?", place)).name == prepared(pgm).name
    assert set(downloads()) == {"neutral.tar.gz"}
