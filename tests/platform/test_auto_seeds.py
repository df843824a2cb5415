"""An ablation that adds seeds until each comparison is decided."""

from dataclasses import replace
from itertools import count, islice
from pathlib import Path

import pandas as pd
import pytest

import raven_platform as rp
from cheap import cheap_study, run_cheap
from common import CPU, driver_of, finish, table
from raven_data.cache.prepare import prepare
from raven_platform.driver.plan import Plan
from raven_platform.runs.job import Job
from raven_platform.trials.rounds import Round
from raven_reports.store import Results
from raven_solvers.training.learner import Learner

pytestmark = pytest.mark.usefixtures("unguarded")

ARMS = {"plain": {}, "skilled": {"model.skill": 100}, "wider": {"model.width": 3}}
STUDY = {
    "arms": ARMS,
    "ablate": {"seeds": "auto", "max_seeds": 6},
    "data.style": "RAVEN",
    "data.count": 1000,
    "data.size": 16,
    "train.validations": 1,
}


def verdicts(done):
    rows = done.comparison().fillna({"verdict": ""}).itertuples()
    return {row.arm: (row.n, row.verdict) for row in rows}


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_large_effect_stops_early_and_a_null_one_goes_on(tmp_path, monkeypatch):
    done = run_cheap(tmp_path, STUDY)
    (n_early, _) = (found := verdicts(done))["skilled"]
    assert n_early < 6
    assert found == {
        "plain": (6, ""),
        "skilled": (n_early, "better"),
        "wider": (6, "out of budget"),
    }
    scorings = pd.read_parquet(tmp_path / "workspace/results/evaluations").query("split == 'test'")
    assert len(scorings) == scorings.run_id.nunique() == len(done.trials) == 12 + n_early
    assert "missing" not in Path(done.report, "report.md").read_text()

    before = done.comparison().set_index("arm")
    raised = run_cheap(tmp_path, STUDY, {"ablate.max_seeds": 8})
    assert verdicts(raised) == found | {"plain": (8, ""), "wider": (8, "out of budget")}
    pd.testing.assert_series_equal(
        raised.comparison().set_index("arm").loc["skilled"], before.loc["skilled"]
    )

    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained"))
    for content, overrides, message in [
        ({}, {"ablate.max_seeds": 6}, "can be raised from 8, not lowered"),
        ({}, {"ablate.margin": 5}, "ablate.margin can no longer change"),
        ({}, {"ablate.reference": "wider"}, "the reference can no longer"),
        ({"arms": ARMS | {"new": {"model.width": 9}}}, {}, "its arms can no longer"),
        ({"arms": ARMS | {"wider": {"model.width": 9}}}, {}, "code of wider can no longer"),
    ]:
        with pytest.raises(rp.InputError, match=message):
            run_cheap(tmp_path, STUDY | content, {"ablate.max_seeds": 8} | overrides)
    assert verdicts(rp.load_results(tmp_path / "workspace").study("cheap")) == verdicts(raised)
    assert run_cheap(tmp_path, STUDY, {"ablate.seeds": 3}).study_id != done.study_id


@pytest.mark.slow
@pytest.mark.parametrize("seeds", ["auto", 6])
def test_a_null_effect_is_equivalent_within_a_margin(seeds, tmp_path):
    arms = {"a": {"model.skill": 100}, "b": {"model.skill": 100, "model.width": 3}}
    done = run_cheap(tmp_path, STUDY | {"arms": arms}, {"ablate.seeds": seeds, "ablate.margin": 10})
    assert verdicts(done)["b"][1] == "equivalent"
    assert "Equivalent means within ±10" in Path(done.report, "report.html").read_text()


@pytest.mark.usefixtures("undrawn")
def test_a_tuned_arm_keeps_its_settings_and_a_merge_its_design(tmp_path):
    search = {"objectives": "max val/spare", "enqueue": [{"model.spare": x} for x in (1, 2)]}
    content = {
        "arms": {"plain": {}, "tuned": {"retune": True}},
        "space": {"model.spare": {"low": 0, "high": 9}},
        "search": search,
        "confirm.seeds": 1,
        "ablate": {"seeds": "auto", "max_seeds": 3},
    }
    run_cheap(tmp_path, content, {"search.trials": 1})
    done = run_cheap(tmp_path, content, {"search.trials": 2, "ablate.max_seeds": 4})
    assert list(done.trials.query("arm == 'tuned'")["model.spare"]) == [1] * 4

    (tmp_path / "theirs").mkdir()
    run_cheap(tmp_path / "theirs", content, {"search.trials": 1, "ablate.max_seeds": 5})
    rp.merge(tmp_path / "theirs/workspace", workspace=tmp_path / "workspace")
    results = rp.load_results(tmp_path / "workspace")
    limits = [results.study(x).record.ablation.rounds.limits for x in ("cheap", "cheap-merged")]
    assert limits == [(3, 4), (5,)]


def test_a_profile_may_fix_the_seeds(tmp_path):
    assert cheap_study(tmp_path, STUDY | {"profiles": {"paper": {"ablate.seeds": 2}}}).adds_seeds


class Killed(BaseException):
    pass


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_kills_change_no_verdict(tmp_path, monkeypatch):
    (tmp_path / "whole").mkdir()
    study = STUDY | {"ablate": {"seeds": "auto", "max_seeds": 4}}
    whole, writes = run_cheap(tmp_path / "whole", study), count(1)

    def dying(write):
        def write_or_die(*given):
            write(*given)
            if not next(writes) % 3:
                raise Killed

        return write_or_die

    for name in ("put_study", "add_scoring"):
        monkeypatch.setattr(Results, name, dying(getattr(Results, name)))
    while True:
        try:
            broken = run_cheap(tmp_path, study)
            break
        except Killed:
            rp.load_results(tmp_path / "workspace").study("cheap").comparison()
    assert next(writes) > 15
    pd.testing.assert_frame_equal(broken.comparison(), whole.comparison())


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_failed_seed_is_waited_for_and_a_diverged_one_gives_way(tmp_path, monkeypatch):
    run = Job.run

    def spoiled(job, *given):
        if job.spec.model.skill and job.spec.seed == 1002:
            yield job._put_run(replace(job._base_row(), status=status, error="spoiled"))
        else:
            yield from run(job, *given)

    monkeypatch.setattr(Job, "run", spoiled)
    status = "failed"
    with pytest.raises(rp.WorkError, match="some runs failed"):
        run_cheap(tmp_path, STUDY)
    found = verdicts(rp.load_results(tmp_path / "workspace").study("cheap"))
    assert (found["skilled"], found["wider"]) == ((2, "open"), (6, "out of budget"))
    assert list(rp.load_results(tmp_path / "workspace").status().state) == ["unfinished"]
    status = "diverged"
    row = run_cheap(tmp_path, STUDY).comparison().set_index("arm").loc["skilled"]
    assert (row.n >= 3, row.n_failed, row.verdict) == (True, 1, "better")


@pytest.mark.usefixtures("undrawn")
def test_a_test_set_that_is_too_small_is_told_of_before_the_budget_is_spent(tmp_path):
    # The two pick different options whatever the seed, and are right about equally often.
    arms = {"a": {"model.skill": 100}, "b": {"model.skill": 100, "data.size": 8}}
    events = []
    content = STUDY | {"arms": arms, "data.style": "I-RAVEN", "data.count": 500}
    done = run_cheap(
        tmp_path, content, {"ablate.margin": 0.5, "ablate.max_seeds": 4}, on_event=events.append
    )
    warned = next(at for at, x in enumerate(events) if "seems too small" in getattr(x, "text", ""))
    assert {x.trial.seed for x in events[warned:] if isinstance(x, rp.TrialChanged)} == {1004}
    assert "seems too small" in Path(done.report, "report.md").read_text()


def test_an_idle_worker_runs_ahead_and_is_called_back_when_the_round_is_over(tmp_path, workspace):
    study = cheap_study(tmp_path, STUDY, {"train.validations": 4})
    context, _, planned = driver_of(Plan.of(study, prepare), workspace).line_up()
    pairs = [(run.trial, run.job) for run in planned]
    queue = Round(context, pairs[:1], pairs[1:])
    needed, ahead = queue.take(), queue.take()
    assert (needed.arm, ahead.arm) == ("plain", "skilled")
    list(islice(queue.job(ahead).run(CPU), 2))
    assert queue.follow(ahead)
    finish(queue.job(needed))
    queue.end(needed, crash=None)
    assert (queue.take(), queue.follow(ahead)) == (None, False)
    queue.end(ahead, crash=None)
    assert list(table(workspace, "trials").state) == ["complete", "excluded"]
    queue = Round(context, pairs[1:2], [])
    assert [run.steps for run in queue.job(queue.take()).run(CPU)] == [1, 2, 3, 4]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"ablate": {"seeds": "some"}}, "must be auto, or a whole number"),
        ({"ablate": {"max_seeds": 9}}, "needs `seeds: auto`"),
        ({"ablate": {"margin": 0}}, "greater than 0"),
        ({"arms": {"a": {}}}, "needs a second arm"),
        ({"confirm.train.steps": 9}, "is for a sweep"),
    ],
)
def test_a_slip_is_refused(content, message, tmp_path):
    with pytest.raises(rp.InputError, match=message):
        cheap_study(tmp_path, STUDY | content)


def test_it_cannot_go_without_test(platform):
    status, output = platform("ablate", "tau", "--seeds", "auto", "--no-test", "--local")
    assert (status, "cannot go with --no-test" in output) == (2, True)
