"""`status`, `show`, and `report` with several studies."""

import pytest

import raven_platform as rp
from common import REPOSITORY
from raven_platform.cli.output import console
from raven_platform.workspace.lock import sole_driver
from workspaces import Lab


@pytest.fixture
def lab(tmp_path):
    lab = Lab(tmp_path / "workspace")
    lab.search = lab.sweep("search", 2, n_seeds=1)
    fates = {("b", "d", 100): "failed", ("b", "d", 101): "absent"}
    lab.study = lab.arms("arms", "a", "b", n_seeds=2, fates=fates)
    lab.failed = lab.study.trials[-1].run_id
    return lab


def test_the_status_of_our_own_studies_fits_a_screen(platform, monkeypatch):
    monkeypatch.setattr(console, "width", 80)
    status, output = platform("status", "--workspace", REPOSITORY / "reports/results")
    assert (status, output.count(" done ") >= 12) == (0, True)
    assert len(output.splitlines()) <= max(24, output.count(" done ") + 10)


def test_status_leads_to_every_failure_and_run(lab, platform):
    single = [f"{number:016x}" for number in range(25)]
    for run_id in single:
        lab.run(
            run_id, "scl", 0, "RAVEN@0", [], "running" if run_id != single[0] else "failed", 0.5
        )
    output = platform("status")[1]
    assert len(output.splitlines()) <= 24
    assert "25 single runs, 1 failed" in output
    assert (single[-1] in output, single[0] in output) == (True, False)
    assert f"(run {lab.failed}): diverged" in platform("status", "arms")[1]
    listed = platform("status", "--runs")[1]
    assert all(run_id in listed for run_id in lab.results.run_ids())
    assert f"run {single[0]}: diverged" in listed
    assert single[-1] not in platform("status", "arms", "--runs")[1]


def test_status_counts_what_is_to_come_and_knows_what_is_running(lab):
    status = rp.load_results(lab.path).status
    assert status()[["state", "n_ended", "n_trials", "n_failed"]].values.tolist() == [
        ["done", 3, 3, 0],
        ["unfinished", 3, 4, 1],
    ]
    with sole_driver(lab.workspace, lab.study.study_id):
        assert list(status().state) == ["done", "running"]


def test_show_gives_all_that_is_known_of_a_run(lab, platform):
    run_id = lab.study.trials[0].run_id
    lab.arms("second", "a", fates={("a", "d", 100): "untested"})
    lab.start_from(run_id, "b" * 16)
    log = "".join(f"line {number}.\n" for number in range(30)) + "[red]\x1b]0;title\x07\x1b[31m"
    lab.workspace.checkpoints.write(f"{run_id}/output.log", log.encode() + b"\xff")
    details = rp.load_results(lab.path).show(run_id[:6])
    assert details.curves["train/loss"][1000] == 0.1
    output = platform("show", run_id[:6])[1]
    accuracy = f"{100 * details.scores.accuracy.iloc[-1]:.1f}"
    for fact in ("arms (", "second (", "start_from=bbbb", accuracy, "█▄", "line 29.", "[red]"):
        assert fact in output
    assert ("line 0." in output, "\x1b" in output) == (False, False)
    assert platform("show", run_id, "--log")[1].startswith("line 0.")
    assert "Error: diverged: not finite by step 300\nmore" in platform("show", lab.failed)[1]
    assert rp.load_results(lab.path).show(lab.failed).scores.empty


def test_report_takes_several_studies_and_checks_all_names_first(lab, platform, undrawn):
    lab.arms("third", "a")
    assert platform("report", "third", "serach")[0] == 2
    assert not lab.workspace.reports.names()
    assert platform("report", "third", "search", lab.search.study_id)[1].count("Wrote") == 2
    assert [name.partition("-")[0] for name in lab.workspace.reports.names()] == ["search", "third"]
