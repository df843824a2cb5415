import shutil
from dataclasses import replace

import pytest

import raven_platform as rp
from common import REPOSITORY, forget_plugins, table
from killing import files_in, states_during
from made_up import arm, digest
from raven_platform.workspace.lock import sole_driver
from raven_platform.workspace.workspace import Workspace
from workspaces import Lab, n_scorings, reports


@pytest.fixture
def ours(tmp_path):
    return Lab(tmp_path / "workspace")


@pytest.fixture
def theirs(tmp_path):
    lab = Lab(tmp_path / "theirs")
    lab._minutes = -1000  # an earlier scoring of theirs must not displace ours
    return lab


def merge(source, target):
    return rp.merge(source.path, workspace=target.path)


def fates(merged):
    return {each.name: each.fate for each in merged.studies}


def test_their_studies_report_here_as_they_do_there(ours, theirs, platform):
    ours.arms("ours", "x")
    sweep = theirs.sweep("tuning", 2, n_seeds=1)
    theirs.arms("arms", arm("a", sweep=sweep.study_id), "b", n_seeds=2)
    theirs.share_stage("5" * 16, sweep.trials[0].run_id)
    wanted, here, there = (
        reports(ours.path) | reports(theirs.path),
        *map(files_in, (ours.path, theirs.path)),
    )
    assert "added" in platform("merge", "theirs", "--dry-run")[1]
    assert files_in(ours.path) == here
    assert "5 more scorings" in platform("merge", "theirs")[1]
    assert reports(ours.path) == wanted
    stored = files_in(ours.path)
    assert stored.keys() == (here | there).keys()
    assert all(stored[x] == there[x] for x in there if not x.startswith("results/studies/"))
    assert stored.items() >= here.items()
    assert (files_in(theirs.path), (theirs.path / ".locks").exists()) == (there, False)
    again = merge(theirs, ours)
    assert (again.run_ids, again.n_test_scorings, again.n_bytes) == ([], 0, 0)
    assert set(fates(again).values()) == {"already here"}


def test_of_a_run_that_both_trained_ours_stays_and_both_scorings_count(ours, theirs):
    (run_id,) = ours.arms("ours", arm("a", skill=0.9)).runs
    theirs.arms("theirs", arm("a", skill=0.3))
    before = files_in(ours.path)
    assert merge(theirs, ours).differing_run_ids == [run_id]
    assert files_in(ours.path).items() >= before.items()
    one, other = rp.load_results(ours.path).studies("ours", "theirs")
    assert one.comparison()["mean"][0] == other.comparison()["mean"][0] > 0.7
    assert one.trials.value[0] == other.trials.value[0]
    merge(ours, theirs)
    assert merge(theirs, ours).n_test_scorings == 0
    assert n_scorings(ours.path, "ours") == n_scorings(theirs.path, "ours") == (2, 2)


@pytest.mark.parametrize("is_scored_here", [True, False])
def test_their_score_of_the_same_weights_only_fills_a_gap(ours, theirs, is_scored_here):
    (trial,) = ours.arms("study", "a", fates={("a", "d", 100): "untested"}).trials
    merge(ours, theirs)
    theirs.score(trial.run_id, trial.test, trial.layouts, -1)
    if is_scored_here:
        ours.score(trial.run_id, trial.test, trial.layouts, 2)
    merge(theirs, ours)
    assert rp.load_results(ours.path).study("study").comparison()["mean"][0] == is_scored_here
    assert n_scorings(ours.path, "study")[0] == 1 + is_scored_here


def extended(ours, theirs):
    """Leave our copy of a study unfinished, and theirs finished with a seed more."""
    ours.arms("study", "a", fates={("a", "d", 100): "running"})
    theirs.arms("study", "a", n_seeds=2)


def test_a_study_that_they_took_further_is_extended_unless_it_is_running(ours, theirs):
    extended(ours, theirs)
    with sole_driver(ours.workspace, digest("study")):
        before = files_in(ours.path)
        with pytest.raises(rp.InputError, match="is running"):
            merge(theirs, ours)
        assert files_in(ours.path) == before
    assert fates(merge(ours, theirs)) == {"study": "already here"}
    assert fates(merge(theirs, ours)) == {"study": "extended"}
    assert reports(ours.path) == reports(theirs.path)


def test_copies_of_a_study_with_other_trials_under_one_number_are_kept_apart(ours, theirs):
    ours.sweep("search", 2, n_seeds=1)
    sweep = theirs.sweep("another draw", 2, n_seeds=1)
    same = {"study_id": digest("search"), "study": "search"}
    theirs.results.put_study(replace(sweep.row, **same))
    for trial in sweep.trials:
        theirs.results.put_trial(replace(trial, **same))
    for path in theirs.path.glob(f"results/*/{sweep.study_id}*"):
        path.unlink()
    theirs.arms("tuned", arm("a", sweep=digest("search")))
    before = reports(ours.path)
    assert fates(merge(theirs, ours)) == {"search-merged": "kept apart", "tuned": "added"}
    assert reports(ours.path)["search"] == before["search"]
    apart, tuned = rp.load_results(ours.path).studies("search-merged", "tuned")
    assert apart.best_run_ids == [each.run_id for each in sweep.winner()]
    assert tuned.record.trials[0].sweep == apart.study_id

    theirs.results.put_trial(replace(sweep.phase("search")[0], **same, number=2))
    assert fates(merge(theirs, ours)) == {"search-merged": "extended", "tuned": "already here"}
    merge(ours, theirs)
    assert set(fates(merge(theirs, ours)).values()) == {"already here"}
    assert len(reports(ours.path)) == len(reports(theirs.path)) == 3


@pytest.mark.slow
def test_killed_at_any_moment_its_reports_are_right_and_repeating_it_finishes(ours, theirs):
    extended(ours, theirs)
    ours.arms("both", arm("b", skill=0.9))
    theirs.arms("both", "c", arm("b", skill=0.3))
    before, scores = reports(ours.path), table(theirs.workspace, "evaluations")
    states = states_during(lambda: merge(theirs, ours), ours.path)
    after, wanted = reports(ours.path), files_in(ours.path)
    assert len(states) > 25
    for state in states:
        now = reports(state)
        assert now["both"] == before["both"]
        assert now.get("both-merged") in (None, after["both-merged"])
        # Meanwhile, the study that is extended looks as it did while it ran there.
        study = rp.load_results(state).study("study")
        done = study.trials.query("state == 'complete' and seed in @study.record.ablation.seeds")
        tested = scores[scores.run_id.isin(done.run_id) & (scores.split == "test")]
        (row,) = study.comparison().itertuples()
        assert row.n == len(tested)
        assert not row.n or row.mean == pytest.approx((tested.correct / tested.n).mean())
        rp.merge(theirs.path, workspace=state)
        assert files_in(state) == wanted


def test_a_packed_copy_merges_without_weights_which_may_follow(ours, theirs, tmp_path):
    (run_id,) = theirs.arms("study", "a").runs
    rp.load_results(theirs.path).export(tmp_path / "packed")
    assert rp.merge(tmp_path / "packed", workspace=ours.path).weightless_run_ids == [run_id]
    assert reports(ours.path) == reports(theirs.path)
    merge(theirs, ours)
    assert files_in(ours.path) == files_in(theirs.path)


def test_format_1_stays_untouched_and_its_plug_in_untrusted(tmp_path, monkeypatch):
    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "cache"))
    forget_plugins()
    old, new = (
        shutil.copytree(REPOSITORY / "tests/fixtures/format-1", tmp_path / "old"),
        tmp_path / "new",
    )
    before = sorted(old.rglob("*")), files_in(old)
    assert rp.merge(old, workspace=new).plugins == ["small.py"]
    assert (sorted(old.rglob("*")), files_in(old)) == before
    assert reports(new) == reports(old)
    assert files_in(new, "checkpoints") == files_in(old, "checkpoints")
    assert table(Workspace.existing(str(new)), "evaluations").left_out.isna().all()
    with pytest.raises(rp.InputError, match="never run unasked"):
        rp.load_model("3a3c", workspace=new)
    rp.remove("small", workspace=old)
    assert Workspace.existing(str(old)).results.tables.is_current()


@pytest.mark.parametrize(
    ("name", "key", "column"),
    [
        ("studies", digest("study"), "study_id"),
        ("trials", f"{digest('study')}-ablate-000000", "run_id"),
        ("trials", f"{digest('study')}-ablate-000000", "phase"),
        *(("runs", None, column) for column in ("run_id", "first_stage_id", "dataset")),
        ("evaluations", None, "split"),
    ],
)
def test_a_path_in_the_place_of_an_id_is_refused(theirs, tmp_path, name, key, column):
    (run_id,) = theirs.arms("study", "a").runs
    tables, key = theirs.results.tables, key or run_id
    tables.put(name, key, [row | {column: "../../out"} for row in tables.get(name, key)])
    with pytest.raises(rp.InputError, match="not ours"):
        rp.merge(theirs.path, workspace=tmp_path / "new")
    assert list(tmp_path.iterdir()) == [theirs.path]


def test_links_and_stray_files_among_their_checkpoints_stay_behind(ours, theirs, tmp_path):
    (run_id,) = theirs.arms("study", "a").runs
    (tmp_path / "private").write_text("not theirs")
    (theirs.path / "checkpoints" / run_id / "link").symlink_to(tmp_path / "private")
    theirs.workspace.checkpoints.write("stray/file", b"x")
    merge(theirs, ours)
    assert ours.workspace.checkpoints.files() == [f"{run_id}/final.pt"]


@pytest.mark.parametrize(("other", "message"), [("./workspace/", "itself"), ("none", "no results")])
def test_what_cannot_be_merged_is_refused(ours, platform, other, message):
    status, output = platform("merge", other)
    assert (status, message in output) == (2, True)
