"""Which runs an ablation trains, and in which order. Ray's part is tested end to end."""

import json

import pytest

from ablations import comparison_of, run_inline, tiny_ablation, written
from common import (
    CPU,
    INLINE,
    REPOSITORY,
    Sweep,
    assert_as_if_undisturbed,
    stored_runs,
    table,
    tiny_setup,
    work_through,
)
from raven_data.cache.prepare import prepare
from raven_platform.driver.estimate import estimate
from raven_platform.driver.plan import Plan
from raven_platform.errors import InputError
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.captions import scope
from raven_reports.store.rows import variant_of
from raven_reports.store.study import load_studies

TAU = REPOSITORY / "search_spaces/tau.yaml"
TWO = "solver: johnny-act1\narms: {a: {}, b: {train.lr: 0.02}}\n"


def test_arms_that_start_together_wait_for_their_shared_stage_and_then_all_go(workspace):
    comparison = comparison_of(tiny_ablation(TAU), workspace)
    first, second, none = (comparison.take() for _ in range(3))
    assert (first.seed, second.seed, none) == (1001, 1002, None)
    for run in comparison.job(first).run(CPU):
        comparison.follow(first)
        if run.steps == comparison.job(first).spec.late_step:
            break
        assert comparison.take() is None
    freed = list(iter(comparison.take, None))
    assert [(each.arm, each.seed) for each in freed] == [
        (f"τ={value}", 1001) for value in (0.01, 0.1, 1, 10)
    ]


def estimated(ablation, workspace):
    return estimate(ablation, workspace, INLINE)


def test_if_the_arm_that_trains_a_shared_stage_fails_the_next_takes_over(workspace):
    comparison = comparison_of(tiny_ablation(TAU, {"ablate.seeds": 1}), workspace)
    first = comparison.take()
    comparison.job(first).record_failure("ValueError: no")
    comparison.end(first, crash=None)
    assert len(work_through(comparison)) == 4
    assert table(workspace, "trials").state.value_counts().to_dict() == {"complete": 4, "failed": 1}


@pytest.mark.slow
def test_an_arm_on_a_shared_stage_equals_one_trained_alone(workspace, tmp_path):
    work_through(comparison_of(tiny_ablation(TAU, {"ablate.seeds": 1}), workspace))
    continued = [run for run in stored_runs(workspace) if run.shared_seconds]
    assert len(continued) == 4
    for index, run in enumerate(continued[:2]):
        assert_as_if_undisturbed(workspace, [run], tmp_path / str(index))


@pytest.mark.slow
def test_only_what_is_missing_is_trained_and_the_estimate_says_so(workspace, tmp_path):
    def go(text, seeds):
        ablation = written(tmp_path, text, {"ablate.seeds": seeds})
        needs = estimated(ablation, workspace).needs
        trained = [
            (each.arm, each.seed) for each in work_through(comparison_of(ablation, workspace))
        ]
        for arm, need in needs.items():
            assert need.missing == sum(name == arm for name, _ in trained)
            assert (need.seconds > 0) == (need.missing > 0)
        return trained

    assert go(TWO, 1) == [("a", 1001), ("b", 1001)]
    assert go(TWO, 2) == [("a", 1002), ("b", 1002)]
    # Fewer seeds drop none, and a redefined arm keeps its place.
    assert go(TWO.replace("0.02", "0.03"), 1) == [("b", 1001), ("b", 1002)]
    trials = table(workspace, "trials").merge(table(workspace, "runs"), on="run_id")
    assert (trials.study_id.nunique(), len(trials)) == (1, 4)
    assert {json.loads(each)["train"]["lr"] for each in trials.config} == {0.007, 0.03}
    replaced = {run for each in trials.params for run in json.loads(each).get("replaced", ())}
    assert replaced == set(table(workspace, "runs").run_id) - set(trials.run_id) != set()


@pytest.mark.slow
def test_the_estimate_counts_a_shared_stage_once(workspace):
    ahead = estimated(tiny_ablation(TAU), workspace)
    assert [need.continued for need in ahead.needs.values()] == [0, 2, 2, 2, 2]
    assert ahead.sharers == [tuple(ahead.needs)]


def test_one_run_serves_every_dataset_that_trains_alike(workspace, tmp_path):
    text = TWO + "datasets: {own: {}, other: {test: {style: RAVEN, seed: 1, split: all}}}"
    ablation = written(tmp_path, text, {"ablate.seeds": 1})
    assert len(work_through(comparison_of(ablation, workspace))) == 2
    assert table(workspace, "trials").state.tolist() == ["complete"] * 4
    run_inline(ablation, workspace)
    scorings = table(workspace, "evaluations").query("measures.notna()").sort_values("time")
    scored = [(variant_of(each.dataset), each.split) for each in scorings.itertuples()]
    foreign = [("generated_RAVEN", split) for split in ("train", "val", "test")]
    assert scored == [("generated_I-RAVEN", "test"), *foreign] * 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TWO + "datasets: {x: {test: {style: RAVEN, split: all}}}", "its training problems"),
        (TWO.replace("train.lr: 0.02", "data.generalization: localism"), "scored on the same"),
    ],
)
def test_an_unfair_scoring_is_refused(text, message, workspace, tmp_path):
    with pytest.raises(InputError, match=message):
        comparison_of(written(tmp_path, text), workspace)


def test_each_layout_may_have_a_model_of_its_own(workspace, tmp_path):
    settings = {"ablate.per_layout": True, "ablate.seeds": 1, "data.layouts": "Center,L-R"}
    comparison = comparison_of(written(tmp_path, TWO, settings), workspace)
    trials = list(iter(comparison.take, None))
    assert len({trial.run_id for trial in trials}) == 4
    for trial in trials:
        assert comparison.job(trial).data.layouts == trial.layouts
        assert len(trial.layouts) == 1


@pytest.mark.parametrize(("most", "caption"), [(3, "on a subset of "), (900, "on generated")])
def test_captions_say_when_a_folder_was_cut(platform, workspace, tmp_path, most, caption):
    assert platform("data", "generate", "files", "--count", "10", "--layout", "Center")[0] == 0
    settings = {"data.folder": tmp_path / "files", "data.max_train": most}
    comparison_of(written(tmp_path, "arms: {ACT1: {solver: johnny-act1}}", settings), workspace)
    assert caption in scope(Experiment(*load_studies(workspace.results)))


def test_arms_take_a_sweeps_winner_but_stay_what_they_are(dataset, workspace, tmp_path):
    ablation = written(
        tmp_path,
        "sweep: act3\narms:\n  ACT3: {solver: johnny-act3}\n  ACT1: {solver: johnny-act1}\n"
        "  slow: {solver: johnny-act3, train.lr: 1e-4}",
    )
    with pytest.raises(InputError, match="no finished sweep act3"):
        comparison_of(ablation, workspace)
    study = tiny_setup(settings={"search.trials": 1, "confirm.seeds": 1, "train.jitter": 0.05})
    sweep = Sweep(study, dataset, workspace)
    winner = sweep.driver.tune(sweep.task)[0].trial

    comparison = comparison_of(ablation, workspace)
    specs = {each.arm: comparison.job(each).spec for each in iter(comparison.take, None)}
    swept = study.spec(winner.params, dataset, 0)
    assert (specs["ACT3"].model, specs["ACT3"].train) == (swept.model, swept.train)
    assert (specs["ACT1"].model.codebook_size, specs["ACT1"].train) == (0, swept.train)
    assert (specs["slow"].model, specs["slow"].train.lr) == (swept.model, 1e-4)


def test_a_transfer_dataset_is_not_retuned_a_second_time(workspace, tmp_path):
    study = """
solver: johnny-act1
search: {trials: 3}
confirm: {candidates: 1, seeds: 2}
arms: {plain: {}, tuned: {retune: true, space: {train.lr: {low: 0.001, high: 0.1}}}}
datasets: {own: {}, transfer: {test: {style: RAVEN}}}
"""
    ablation = written(tmp_path, study)
    tasks = [task for task in Plan.of(ablation, prepare).tasks if task.cell.arm.name == "tuned"]
    assert len({task.cell.setup.identify(task.train) for task in tasks}) == 1 < len(tasks)
    assert estimated(ablation, workspace).needs["tuned"].tuning == 3 + 2
