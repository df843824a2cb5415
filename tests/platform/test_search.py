import pickle
import shutil
import statistics
from dataclasses import replace
from itertools import islice
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from optuna.trial import TrialState
from ray.tune.schedulers import ASHAScheduler

from common import CPU, Sweep, finish, stored_runs, table, tiny_setup, work_through
from raven_data.problem import DataError
from raven_platform.errors import InputError
from raven_platform.study.settings import SearchSettings
from raven_platform.trials.confirmation import winners
from raven_platform.trials.pruners import Asha, Pruner
from raven_platform.trials.samplers import Outcome, Sampler, as_optuna_trial
from raven_platform.trials.search import check_against_earlier_trials
from raven_platform.watchdog.limits import Limits
from raven_platform.workspace.workspace import Workspace
from raven_reports.store.rows import Trial

PARAMS = {
    "model.codebook_size": 16,
    "model.temperature": 0.5,
    "model.codebook_weight": 0.1,
    "train.lr": 0.008,
}


def trial(number=0, params=PARAMS, **fields):
    return Trial(
        study_id="id",
        study="act3",
        phase="search",
        number=number,
        run_id=f"run{number}",
        seed=0,
        params=params,
        **fields,
    )


def outcomes(trials, hopeless=()):
    return [
        Outcome(x, (x.value,) if x.state == "complete" else None, x.run_id in hopeless)
        for x in trials
    ]


def propose(setup, trials, hopeless, is_usable):
    return Sampler(setup).propose(outcomes(trials, hopeless), is_usable)


def chosen(sweep):
    return next(iter(winners(sweep.log, sweep.setup)))


def study_of(tmp_path, space, settings=None):
    (tmp_path / "study.yaml").write_text(f"solver: johnny-act3\nspace: {{{space}}}")
    return tiny_setup(tmp_path / "study.yaml", settings)


def test_optuna_sees_a_stopped_trial_as_pruned_and_silent_about_tau():
    pruned = as_optuna_trial(tiny_setup(), Outcome(trial(state="pruned", value=0.2, step=4)))
    assert (pruned.state, pruned.intermediate_values) == (TrialState.PRUNED, {4: 0.2})
    assert set(PARAMS) - set(pruned.params) == {"model.temperature"}
    complete = as_optuna_trial(tiny_setup(), Outcome(trial(state="complete"), (0.2,)))
    assert (complete.state, complete.value, complete.params) == (TrialState.COMPLETE, 0.2, PARAMS)


def test_tpe_homes_in_and_the_tau_of_pruned_trials_does_not_sway_it(tmp_path):
    study = study_of(tmp_path, "model.temperature: {low: 1, high: 101}")
    trials = []
    for number in range(40):
        params = propose(study, trials, (), lambda params: True)
        trials.append(
            trial(number, params, state="complete", value=-abs(params["model.temperature"] - 80))
        )
    assert statistics.median(-each.value for each in trials[20:]) < 12  # random draws give 29

    def after_pruned_at(tau):
        pruned = [
            trial(40 + n, {"model.temperature": tau}, state="pruned", step=4, value=0)
            for n in range(30)
        ]
        return propose(study, trials + pruned, (), lambda params: True)

    assert after_pruned_at(80.0) == after_pruned_at(2.0)


def test_proposals_have_their_types_scales_and_conditions(tmp_path):
    study = study_of(
        tmp_path,
        "train.lr: {low: 1e-6, high: 1, log: true}, model.encoder_depth: {low: 1, high: 3}, "
        "model.codebook_update: {choices: [gradient, moving_average]}, "
        "model.codebook_weight: {low: 0, high: 1, when: {model.codebook_update: gradient}}",
    )
    drawn = [propose(replace(study, seed=seed), [], (), lambda params: True) for seed in range(60)]
    assert all(study.space.admits(params) for params in drawn)
    assert {repr(params["model.encoder_depth"]) for params in drawn} == {"1", "2", "3"}
    assert 1e-4 < statistics.median(params["train.lr"] for params in drawn) < 1e-2
    kinds = {
        (params["model.codebook_update"], "model.codebook_weight" in params) for params in drawn
    }
    assert kinds == {("gradient", True), ("moving_average", False)}


def test_asha_judges_at_its_rungs_and_never_in_the_late_stage(dataset):
    spec = tiny_setup(settings={"train.steps": 100}).spec(PARAMS, dataset, 0)
    pruner = Asha(SearchSettings(first_rung=0.2, reduction=2))
    steps = range(10, 101, 10)
    assert not any(pruner.falls_behind(0, spec, step, 0.9, ()) for step in steps)
    assert [step for step in steps if pruner.falls_behind(1, spec, step, 0.1, ())] == [20, 40]


@settings(derandomize=True, max_examples=50, database=None, deadline=None)
@given(
    first=st.sampled_from([0.001, 0.1, 0.125, 0.25, 0.4, 1]),
    factor=st.sampled_from([1.1, 2, 3, 10]),
    reports=st.lists(
        st.tuples(st.integers(0, 5), st.integers(1, 30), st.integers(0, 9)), max_size=60
    ),
)
def test_asha_decides_as_rays_does(first, factor, reports):
    spec = SimpleNamespace(late_step=0, train=SimpleNamespace(steps=100))
    ours = Asha(SearchSettings(first_rung=first, reduction=factor))
    theirs = ASHAScheduler("t", "accuracy", "max", 1, first, factor, stop_last_trials=False)
    trials = [SimpleNamespace(trial_id=number, step=0) for number in range(6)]
    for each in trials:
        theirs.on_trial_add(None, each)
    for number, n_steps, accuracy in reports:
        trials[number].step = step = min(trials[number].step + n_steps, 99)
        verdict = theirs.on_trial_result(
            None, trials[number], {"t": step / 100, "accuracy": accuracy}
        )
        assert ours.falls_behind(number, spec, step, accuracy, ()) == (verdict == theirs.STOP)


@settings(derandomize=True, max_examples=50, database=None, deadline=None)
@given(share=st.floats(0, 1), count=st.integers(1, 30))
def test_however_bad_the_trials_enough_of_them_survive(share, count):
    pruner = Pruner(SearchSettings(min_survivors=share))
    trials = []
    for number in range(count):
        stopped = pruner.has_room([*trials, trial(number)])
        trials.append(trial(number, state="pruned" if stopped else "complete"))
    assert share * count <= sum(each.state == "complete" for each in trials) <= share * count + 1


@pytest.mark.slow
def test_a_search_relaunched_after_every_trial_decides_like_an_unbroken_one(
    dataset, workspace, tmp_path
):
    whole = Sweep(tiny_setup(settings={"search.trials": 8}), dataset, workspace)
    work_through(whole.search())
    trials = whole.log.trials("search")
    assert 0 < sum(each.state == "pruned" for each in trials) <= 8 * (1 - 0.35)
    assert all(each.step < 8 for each in trials if each.state == "pruned")
    other = Workspace.create(str(tmp_path / "other"))
    for budget in range(1, 9):
        piece = Sweep(tiny_setup(settings={"search.trials": budget}), dataset, other)
        assert len(work_through(piece.search())) == 1
    assert piece.log.trials("search") == trials


@pytest.mark.slow
def test_no_setting_is_trained_twice(dataset, workspace, tmp_path):
    study = study_of(
        tmp_path, "model.temperature: {choices: [1, 2, 3]}, train.augment: {choices: [yes, no]}"
    )
    search = Sweep(study, dataset, workspace).search()
    assert (
        len({each.run_id for each in work_through(search)}) == len(table(workspace, "trials")) == 6
    )
    assert search.exhausted


def test_runs_on_hand_cost_nothing_under_another_studys_name(dataset, workspace):
    study = tiny_setup(settings={"search.trials": 2, "search.min_survivors": 1})
    work_through(Sweep(study, dataset, workspace).search())
    renamed = Sweep(replace(study, name="copy"), dataset, workspace)
    assert not renamed.search().has_work()
    assert [each.state for each in renamed.log.trials("search")] == ["complete"] * 2


def test_a_run_that_ended_unseen_by_its_driver_is_not_trained_again(dataset, workspace):
    study = tiny_setup(settings={"search.trials": 1})
    search = Sweep(study, dataset, workspace).search()
    list(search.job(search.take()).run(CPU))
    assert list(table(workspace, "trials").state) == ["running"]
    assert not Sweep(study, dataset, workspace).search().has_work()
    assert list(table(workspace, "trials").state) == ["complete"]


def test_a_trial_that_keeps_crashing_is_recorded_and_goes_on_at_the_next_launch(dataset, workspace):
    study = tiny_setup(settings={"search.trials": 1})
    search = Sweep(study, dataset, workspace).search()
    taken = search.take()
    list(islice(search.job(taken).run(CPU), 3))
    for _ in range(2):
        search.end(taken, crash="killed")
        assert search.take().number == taken.number
    search.end(taken, crash="killed")
    assert table(workspace, "runs")[["status", "error", "steps"]].values.tolist() == [
        ["failed", "killed", 4]
    ]
    search = Sweep(study, dataset, workspace).search()
    assert [run.steps for run in search.job(search.take()).run(CPU)] == [4, 6, 8, 10]


@pytest.mark.slow
def test_confirmation_uses_fresh_seeds_and_adds_only_what_is_missing(dataset, workspace):
    def context(seeds):
        budget = {
            "search.trials": 3,
            "search.min_survivors": 1,
            "confirm.seeds": seeds,
            "confirm.candidates": 2,
            "seed": 5,
        }
        return Sweep(tiny_setup(settings=budget), dataset, workspace)

    work_through(context(2).search())
    assert [each.seed for each in work_through(context(2).confirmation())] == [6, 6, 7, 7]
    assert [each.seed for each in work_through(context(3).confirmation())] == [8, 8]
    assert not context(1).confirmation().has_work()
    trials = table(workspace, "trials")
    means = trials[trials.phase == "confirm"].groupby("arm").value.mean()
    assert means[chosen(context(3))] == means.max()
    search = trials[trials.phase == "search"].sort_values("value", ascending=False, kind="stable")
    assert set(means.index) == {f"trial {number}" for number in search.number[:2]}


def test_a_changed_range_keeps_its_trials_but_confirms_only_within_itself(
    dataset, workspace, tmp_path
):
    def context(low, high, trials):
        study = study_of(
            tmp_path,
            f"model.temperature: {{low: {low}, high: {high}}}",
            {"search.trials": trials, "search.random_trials": 1},
        )
        return Sweep(study, dataset, workspace)

    work_through(context(1, 2, trials=2).search())
    spent = context(5, 9, trials=2)
    with pytest.raises(InputError, match="raise --trials above 2"):
        check_against_earlier_trials(spent.setup, spent.log)
    assert len(work_through(context(5, 9, trials=3).search())) == 1
    assert context(5, 9, trials=3).confirmation().take().arm == "trial 2"


def test_no_search_trial_can_read_test_data(dataset, workspace, tmp_path):
    parts = [replace(part, path=Path(shutil.copy(part.path, tmp_path))) for part in dataset.parts]
    (tmp_path / "test.npy").unlink()
    context = Sweep(
        tiny_setup(settings={"search.trials": 1}), replace(dataset, parts=tuple(parts)), workspace
    )
    job = context.job(PARAMS, 0)
    assert b"val.npy" in pickle.dumps(job)
    assert b"test.npy" not in pickle.dumps(job)
    with pytest.raises(DataError, match="offers no test"):
        job.data.split("test")
    work_through(context.search())
    assert list(table(workspace, "trials").state) == ["complete"]


def test_a_confirmed_winner_is_not_ousted_by_a_luckier_trial(dataset, workspace):
    study = tiny_setup(settings={"confirm.seeds": 1, "confirm.candidates": 1})
    context = Sweep(study, dataset, workspace)
    for number, (searched, confirmed) in enumerate([(0.6, 0.7), (0.9, 0.5)]):
        found = trial(number, PARAMS | {"train.lr": 0.006 + number / 1000}, state="complete")
        context.log.put(replace(found, value=searched))
        again = replace(found, phase="confirm", arm=f"trial {number}", seed=1, value=confirmed)
        context.log.put(again)
    assert chosen(context) == "trial 0"


def test_a_run_that_another_study_finished_first_stays_finished(dataset, workspace):
    job = Sweep(tiny_setup(), dataset, workspace).job(PARAMS, 0)
    slower = job.run(CPU)
    next(slower)
    finish(job)
    before = [table(workspace, name) for name in ("runs", "metrics")]
    next(slower)
    job.record_failure("killed")
    assert table(workspace, "runs").equals(before[0])
    assert table(workspace, "metrics").equals(before[1])


def test_a_failed_trial_whose_run_was_completed_elsewhere_counts(dataset, workspace):
    study = tiny_setup(settings={"search.trials": 1})
    search = Sweep(study, dataset, workspace).search()
    taken = search.take()
    search.end(taken, crash="Task was killed due to the node running low on memory.")
    assert list(table(workspace, "trials").state) == ["failed"]
    finish(search.job(taken))
    assert not Sweep(study, dataset, workspace).search().has_work()
    assert list(table(workspace, "trials").state) == ["complete"]


@pytest.mark.parametrize(
    ("key", "error"),
    [
        ("resources.stall_minutes", Limits(stall_minutes=2.5).stall_error(150)),
        ("resources.trial_hours", Limits(trial_hours=2.5).timeout_error()),
    ],
    ids=["stalled", "timed out"],
)
def test_a_trial_that_passed_a_limit_goes_on_only_once_the_limit_is_raised(
    key, error, dataset, workspace
):
    def search(limit, name="act3"):
        study = replace(tiny_setup(settings={"search.trials": 1, key: limit}), name=name)
        return Sweep(study, dataset, workspace).search()

    first = search(2.5)
    taken = first.take()
    list(islice(first.job(taken).run(CPU), 3))
    first.end(taken, crash=error)
    assert not any(each.has_work() for each in (first, search(2.5), search(1), search(2.5, "copy")))
    assert list(table(workspace, "trials").state) == ["failed"] * 2
    raised = search(3)
    assert [run.steps for run in raised.job(raised.take()).run(CPU)] == [4, 6, 8, 10]


def test_the_sampler_learns_to_avoid_a_value_that_hangs(dataset, workspace, tmp_path):
    space = "train.augment: {choices: [yes, no]}, model.temperature: {low: 1, high: 9}"
    study = study_of(tmp_path, space, {"search.trials": 30, "search.random_trials": 4})
    context = Sweep(study, dataset, workspace)
    search, n_hung = context.search(), 0
    context.log.put(
        trial(0, {"train.augment": False, "model.temperature": 1.0}, state="complete", value=0.5)
    )
    while taken := search.take():
        if taken.params["train.augment"]:
            n_hung += 1
            search.end(taken, crash=Limits().stall_error(300))
        else:
            context.log.put(replace(taken, state="complete", value=0.1))
    assert len(context.log.trials("search")) == 30
    assert 0 < n_hung <= 10  # a sampler that ignores them draws 25


@pytest.mark.parametrize("queue", [Sweep.search, Sweep.confirmation])
def test_an_interrupted_trial_is_left_out_while_the_space_excludes_it(
    queue, dataset, workspace, tmp_path
):
    def context(choices):
        settings = {"search.trials": 2, "search.min_survivors": 1, "confirm.seeds": 1}
        study = study_of(tmp_path, f"model.temperature: {{choices: {choices}}}", settings)
        return Sweep(study, dataset, workspace)

    if queue is Sweep.confirmation:
        work_through(context([1, 2]).search())
    first = queue(context([1, 2]))
    taken = first.take()
    list(islice(first.job(taken).run(CPU), 3))
    other = 3 - taken.params["model.temperature"]

    def state():
        return context([1, 2]).log.current(taken).state

    for expected in ([other], []):
        trained = work_through(queue(context([other])))
        assert [each.params["model.temperature"] for each in trained] == expected
        assert state() == "excluded"
    assert [each.number for each in work_through(queue(context([1, 2])))] == [taken.number]
    assert state() == "complete"


def test_a_sampler_that_is_kept_proposes_what_a_new_one_would(tmp_path):
    setup = study_of(
        tmp_path, "model.temperature: {low: 1, high: 101}, train.lr: {low: 1, high: 2}"
    )
    kept, trials = Sampler(setup), []
    for number in range(25):
        if number == 20:  # a trial that had failed is tried again
            trials[3] = replace(trials[3], state="complete", value=9.0)
        params = kept.propose(outcomes(trials), lambda params: True)
        assert params == propose(setup, trials, (), lambda params: True)
        state = "failed" if number == 3 else "complete"
        trials = [replace(x, state="complete") if x.state == "running" else x for x in trials]
        value = -abs(params["model.temperature"] - 80)
        trials.append(
            trial(number, params, state="running" if number % 5 == 4 else state, value=value)
        )


@pytest.mark.slow
def test_candidates_that_differ_only_in_tau_share_each_seeds_first_stage(
    dataset, workspace, tmp_path
):
    budget = {"search.trials": 2, "search.min_survivors": 1, "confirm.seeds": 2}
    sweep = Sweep(
        study_of(tmp_path, "model.temperature: {choices: [1, 2]}", budget), dataset, workspace
    )
    work_through(sweep.search())
    confirmation = sweep.confirmation()
    started = list(iter(confirmation.take, None))
    assert [each.seed for each in started] == [1, 2]
    for each in started:
        finish(confirmation.job(each))
        confirmation.end(each, crash=None)
    continued = stored_runs(workspace, [each.run_id for each in work_through(confirmation)])
    assert [run.shared_seconds > 0 for run in continued] == [True, True]
