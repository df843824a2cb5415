"""The index saves reading other studies' files, and never changes an answer."""

from pathlib import Path

import pytest

from made_up import MadeUp, arm, benchmark
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.study import load_studies


@pytest.fixture
def made_up(tmp_path):
    made_up = MadeUp(tmp_path, 10)
    made_up.sweep("first", 1, n_seeds=1)
    made_up.ablation("second", [arm("a")], [benchmark("d", "RAVEN")], n_seeds=1)
    return made_up


@pytest.fixture
def files_read(monkeypatch):
    paths, read = [], Folder.read

    def noted(folder, name):
        paths.append(f"{Path(folder.path).name}/{name}")
        return read(folder, name)

    monkeypatch.setattr(Folder, "read", noted)
    return paths


def reopened(made_up):
    return Results.at(made_up.results.folder)


def headers(results):
    return results.index.studies(), results.index.test_scorings()


def index_file(made_up):
    return Path(made_up.results.folder.path, ".index.parquet")


def test_a_current_index_gives_the_same_headers_from_one_file(made_up, files_read):
    studies, scorings = wanted = headers(reopened(made_up))
    assert {(x.study, x.solver, len(x.searched)) for x in studies} == {
        ("first", "johnny-act3", 3),
        ("second", None, 0),
    }
    assert [each.layouts for each in scorings] == [["center_single"]] * 2
    reopened(made_up).index.update()
    files_read.clear()
    assert headers(reopened(made_up)) == wanted
    assert files_read == ["results/.index.parquet"]


@pytest.mark.parametrize("fault", ["stale", "junk", "empty", "flipped"])
def test_a_stale_or_damaged_index_gives_the_answers_of_none_and_is_repaired(made_up, fault):
    reopened(made_up).index.update()
    path = index_file(made_up)
    stale = path.read_bytes()
    made_up.sweep("third", 1, n_seeds=1)
    path.unlink()
    wanted = headers(reopened(made_up))
    assert list(map(len, wanted)) == [3, 3]
    reopened(made_up).index.update()
    whole = path.read_bytes()
    flipped = whole[:60] + bytes([whole[60] ^ 1]) + whole[61:]
    path.write_bytes({"stale": stale, "junk": b"junk", "empty": b"", "flipped": flipped}[fault])
    assert headers(reopened(made_up)) == wanted
    reopened(made_up).index.update()
    assert path.read_bytes() == whole


def test_removed_studies_and_scorings_vanish(made_up):
    results = reopened(made_up)
    results.index.update()
    before = index_file(made_up).read_bytes()
    (study,) = load_studies(results, "second")
    made_up.lose("evaluations", study.trials[0].run_id)
    (results.folder / "studies").delete(f"{study.study_id}.parquet")
    for each in (results, reopened(made_up)):
        studies, scorings = headers(each)
        assert ([x.study for x in studies], len(scorings)) == (["first"], 1)
    results.index.update()
    assert len(index_file(made_up).read_bytes()) < len(before)


def test_an_index_that_is_current_is_not_written_again(made_up, monkeypatch):
    results = reopened(made_up)
    results.index.update()
    monkeypatch.setattr(Folder, "write", lambda *_: pytest.fail("the index was written"))
    results.index.update()
    reopened(made_up).index.update()


def test_a_report_reads_no_more_files_in_a_larger_workspace(made_up, files_read, undrawn):
    arms = [arm("a", changes={"model.width": 8}), arm("b", "scl", changes={"train.lr": 1})]
    made_up.ablation("ours", arms, [benchmark("d", "generated_I-RAVEN")], n_seeds=1)

    def read_for_the_report():
        reopened(made_up).index.update()
        files_read.clear()
        (study,) = load_studies(reopened(made_up), "ours")
        report_files(Contents(study))
        return sorted(files_read)

    before = read_for_the_report()
    for name in "xyz":
        made_up.sweep(name, 1, n_seeds=1)
    assert read_for_the_report() == before
