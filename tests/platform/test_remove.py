import io
import shutil
import threading

import pytest
from mlflow import MlflowClient

import raven_platform as rp
from common import CPU, table, tiny_job
from killing import files_in, states_during
from made_up import arm
from raven_platform.api.upkeep import remove_as_planned
from raven_platform.tracking.mirror import Mirror
from raven_platform.tracking.process import REMOVED
from raven_platform.tracking.server import sqlite_uri, tracking_uri
from raven_platform.workspace.lock import claiming, sole_driver, sole_keeper, using
from raven_platform.workspace.workspace import Workspace
from workspaces import Lab, n_scorings, reports

STAGE = "5" * 16


@pytest.fixture
def lab(tmp_path):
    """A sweep, an ablation that it tuned, and one that shares the run of arm b with that."""
    lab = Lab(tmp_path / "workspace")
    lab.tuning = lab.sweep("tuning", 1, n_seeds=1)
    lab.first = lab.arms("first", arm("a", sweep=lab.tuning.study_id), "b")
    lab.second = lab.arms("second", "b", fates={("b", "d", 100): "untested"})
    lab.a, lab.b = (trial.run_id for trial in lab.first.trials)
    lab.share_stage(STAGE, lab.a, lab.b)
    return lab


def dependents(name, lab):
    return {
        (x.id, x.relation) for x in rp.remove(name, workspace=lab.path, dry_run=True).dependents
    }


def test_all_that_depends_on_a_run_or_study_is_found(lab):
    child, first, second = lab.tuning.trials[0].run_id, lab.first.study_id, lab.second.study_id
    lab.start_from(child, lab.b)
    third = lab.arms("third", arm("c", changes={"train.start_from": lab.b})).study_id
    starting = {(child, "starts from"), (third, "starts from")}
    using_b = {(first, "uses"), (second, "uses"), (lab.a, "shares a first stage")}
    assert dependents(lab.b[:6], lab) == using_b | starting
    assert dependents("first", lab) == {(second, "uses")} | starting
    assert dependents("tuning", lab) == {(first, "tuned")}
    assert dependents("third", lab) == set()


def test_it_asks_first(lab, platform, monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    before = files_in(lab.path)
    status, output = platform("remove", "tuning")
    assert (status, "add --yes" in output, lab.first.study_id in output) == (2, True, True)
    assert platform("remove", "tuning", "--dry-run", "--yes")[0] == 0
    monkeypatch.setattr("sys.stdin", Terminal("\ny\n"))
    assert "Nothing was removed" in platform("remove", "tuning")[1]
    assert files_in(lab.path) == before
    assert platform("remove", "tuning")[0] == 0
    assert set(reports(lab.path)) == {"first", "second"}


@pytest.mark.parametrize(
    ("name", "message"),
    [("", "name the run"), ("frist", "did you mean first"), ("twin", "give the whole id")],
)
def test_a_name_must_mean_one_thing(lab, name, message):
    for study_id in ("a" * 16, "b" * 16):
        lab.arms("twin", "a", study_id=study_id)
    with pytest.raises(rp.InputError, match=message):
        rp.remove(name, workspace=lab.path)


def test_a_study_takes_only_what_nothing_else_needs_and_can_be_put_back(lab):
    before, second = files_in(lab.path), reports(lab.path)["second"]
    done = rp.remove("first", workspace=lab.path)
    assert (done.run_ids, done.kept_run_ids) == ([lab.a], [lab.b])
    assert reports(lab.path)["second"] == second
    assert lab.workspace.checkpoints.size(f"first-stages/{STAGE}.pt")
    assert lab.a not in lab.workspace.checkpoints.names()
    assert n_scorings(lab.path, "second") == (1, 3)
    shutil.copytree(done.folder, lab.path, dirs_exist_ok=True)
    assert files_in(lab.path).items() >= before.items()
    assert n_scorings(lab.path, "first") == (2, 3)


def test_the_runs_that_a_staying_run_descends_from_stay(lab):
    chain = lab.arms("chain", "x", "y", "z")
    x, y, z = (trial.run_id for trial in chain.trials)
    lab.start_from(y, x)
    lab.start_from(lab.a, y)
    assert rp.remove("chain", workspace=lab.path).run_ids == [z]


def test_a_removed_run_leaves_its_studies_but_its_scoring_stays_counted(lab, tmp_path):
    report = lab.workspace.reports / f"first-{lab.first.study_id[:8]}"
    report.write("report.md", b"its numbers")
    rp.remove(lab.a, workspace=lab.path)
    study = rp.load_results(lab.path).study("first")
    assert list(study.comparison().n_missing) == [1, 0]
    assert list(study.trials.value.isna()) == [True, False]
    assert not report.files()
    assert lab.a not in set(table(lab.workspace, "evaluations").query("split == 'test'").run_id)
    assert n_scorings(lab.path, "first") == (2, 3)
    lab.score(lab.a, lab.first.trials[0].test, ["center_single"], 0.5)
    rp.load_results(lab.path).export(tmp_path / "packed")
    assert n_scorings(tmp_path / "packed", "first") == (3, 4)


def test_a_sweeps_caption_counts_the_scoring_of_a_removed_run(lab):
    rp.remove(lab.tuning.winner()[0].run_id, workspace=lab.path)
    assert "Scorings of the test split: 1," in reports(lab.path)["tuning"][0][0][3][0]


@pytest.mark.parametrize("what", ["study", "run"])
@pytest.mark.slow
def test_killed_at_any_moment_its_reports_are_right_and_repeating_it_finishes(lab, what):
    name, before = "tuning" if what == "study" else lab.b, reports(lab.path)
    stored = files_in(lab.path)
    states = states_during(lambda: rp.remove(name, workspace=lab.path), lab.path)
    after, left = reports(lab.path), files_in(lab.path, "results", "checkpoints")
    assert len(states) > 12
    assert after["first"] != before["first"]
    for state in states:
        now = reports(state)
        assert all(now.get(each) in (before[each], after.get(each)) for each in before)
        assert n_scorings(state, "second")[1] == 3
        assert set(stored.values()) <= set(files_in(state).values())
        if files_in(state, "results", "checkpoints") != left:
            rp.remove(name, workspace=state)
        assert files_in(state, "results", "checkpoints") == left


def test_nothing_is_taken_from_under_a_running_study(lab):
    with sole_driver(lab.workspace, lab.first.study_id):
        for name in ("first", "tuning", lab.a):
            with pytest.raises(rp.InputError, match=r"study first .* is running"):
                rp.remove(name, workspace=lab.path)
        assert rp.remove("second", workspace=lab.path).run_ids == []


def test_a_run_is_not_removed_while_it_trains(dataset, workspace):
    training = tiny_job(dataset, workspace).run(CPU)
    run_id = next(training).run_id
    with pytest.raises(rp.InputError, match="is running"):
        rp.remove(run_id, workspace=workspace.local)
    training.close()
    rp.remove(run_id, workspace=workspace.local)
    assert not workspace.results.run_ids()


def test_work_on_what_is_being_removed_waits_and_other_work_does_not(workspace):
    order = []

    def work(identity):
        with using(workspace, identity):
            order.append(identity)

    claimed = threading.Thread(target=work, args=["claimed"])
    with sole_keeper(workspace), claiming(workspace, ["claimed"]):
        claimed.start()
        work("other")
        with pytest.raises(rp.InputError, match="another merge"), sole_keeper(workspace):
            pass
        claimed.join(0.3)
        order.append("removal")
    claimed.join()
    assert order == ["other", "removal", "claimed"]


def test_what_was_agreed_to_is_all_that_is_removed(lab):
    plan = rp.remove(lab.a, workspace=lab.path, dry_run=True)
    lab.arms("third", "a")
    with pytest.raises(rp.InputError, match="meanwhile"):
        remove_as_planned(lab.workspace, plan, print)


def mirrored_runs(workspace):
    client = MlflowClient(tracking_uri(workspace))
    runs = client.search_runs([client.get_experiment_by_name("raven-platform").experiment_id])
    return sorted(run.data.tags.get("run_id") or run.data.tags["study_id"] for run in runs)


@pytest.mark.parametrize("is_shared", [False, True])
@pytest.mark.slow
def test_mlflow_drops_what_was_removed_and_shows_what_is_trained_anew(
    is_shared, tmp_path, monkeypatch, unmirrored, undrawn
):
    lab, other = Lab(tmp_path / "ours"), Lab(tmp_path / "other")
    theirs = []
    if is_shared:
        study = other.arms("theirs", "c")
        theirs = [study.study_id, study.trials[0].run_id]
        Mirror(other.workspace).sync()
        monkeypatch.setenv("MLFLOW_TRACKING_URI", sqlite_uri(other.path / "mlflow.db"))
    study = lab.arms("ours", "a")
    ours = [study.study_id, study.trials[0].run_id]
    Mirror(lab.workspace).sync()
    rp.remove(ours[1], workspace=lab.path)
    Mirror(lab.workspace).sync([REMOVED])
    assert mirrored_runs(lab.workspace) == sorted([ours[0], *theirs])
    lab.run(ours[1], "scl", 0, study.row.dataset, [], "complete", 0.5)
    Mirror(lab.workspace).sync([study.study_id])
    assert mirrored_runs(lab.workspace) == sorted([*ours, *theirs])
    rp.remove("ours", workspace=lab.path)
    Mirror(lab.workspace).sync()
    assert mirrored_runs(lab.workspace) == sorted(theirs)


@pytest.mark.slow
def test_merge_remove_and_clean_on_s3(s3, tmp_path, monkeypatch):
    monkeypatch.setattr("raven_platform.workspace.lock._SECONDS_TO_SETTLE", 0)
    lab = Lab(tmp_path / "ours")
    study = lab.arms("study", "a")
    lab.share_stage(STAGE, study.trials[0].run_id)
    rp.merge(lab.path, workspace=s3)
    remote = Workspace.existing(s3)
    with using(remote, study.study_id):
        monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "another machine"))
        with pytest.raises(rp.InputError, match="is running"):
            rp.remove("study", workspace=s3)
    rp.merge(s3, workspace=tmp_path / "back")
    assert files_in(tmp_path / "back") == files_in(lab.path)
    assert [x.kind for x in rp.clean(workspace=s3) if x.n_freed and x.kind != "scratch"] == [
        "stages"
    ]
    rp.remove("study", workspace=s3)
    assert not remote.checkpoints.files()
    assert rp.load_results(s3).table("evaluations").split.tolist() == ["uncounted"]
