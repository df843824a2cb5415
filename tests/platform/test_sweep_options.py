"""A sweep's objectives, time limit, longer confirmation, panel sizes, and --no-test."""

import time
from pathlib import Path

import pandas as pd
import pytest

import raven_platform as rp
from cheap import cheap_study, run_cheap
from common import forget_plugins
from raven_platform.study.keys import key_suggestion
from raven_platform.study.values import fields_of
from raven_reports.analysis.objectives import Ranking
from raven_solvers.registry import SOLVERS
from raven_solvers.training.learner import Learner

pytestmark = pytest.mark.usefixtures("unguarded")

SPARE = {"model.spare": {"choices": [1, 2, 3]}}
WIDTHS = {"model.width": {"choices": [1, 2, 3]}}


def stored(tmp_path, name):
    return pd.read_parquet(tmp_path / "workspace/results" / name)


def runs_scored_on_test(tmp_path):
    return set(stored(tmp_path, "evaluations").query("split == 'test'").run_id)


def forbid_training(monkeypatch):
    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained"))


@pytest.mark.parametrize(
    ("objective", "space", "best"),
    [
        ("max val/spare", SPARE, {"model.spare": 3}),
        ("min val/spare", SPARE, {"model.spare": 1}),
        ("parameters", WIDTHS, {"model.width": 1}),
        ("max flops", WIDTHS, {"model.width": 3}),
    ],
)
@pytest.mark.usefixtures("undrawn")
def test_the_winner_is_the_best_in_the_objective(objective, space, best, tmp_path):
    search = {"objectives": objective, "sampler": "grid"}
    done = run_cheap(tmp_path, {"space": space, "search": search}, {"confirm.candidates": 2})
    assert done.best_settings == best
    assert runs_scored_on_test(tmp_path) == set(done.best_run_ids)
    ranked = pd.read_csv(Path(done.report, "search.csv"))
    assert ranked.iloc[0, 2] == next(iter(best.values()))


def test_several_objectives_confirm_and_test_points_of_the_front(tmp_path):
    # A point is on the front if it has as much spare as its width allows.
    space = WIDTHS | {"model.spare": {"low": 0, "high": 9}}
    front = [{"model.width": x, "model.spare": 3 * x} for x in (3, 2, 1)]
    beaten = [{"model.width": 3, "model.spare": 8}, {"model.width": 2, "model.spare": 3}]
    search = {"objectives": ["max val/spare", "parameters"], "trials": 5, "enqueue": beaten + front}
    done = run_cheap(tmp_path, {"space": space, "search": search}, {"confirm.candidates": 2})
    confirmed = done.record.phase("confirm")
    assert [each.params for each in confirmed] == [front[0], front[2]]  # its two ends
    assert done.best_settings == front[0]
    assert runs_scored_on_test(tmp_path) == {each.run_id for each in confirmed}
    table = pd.read_csv(Path(done.report, "pareto.csv"))
    assert list(table.Point) == ["trial 2", "trial 4", "trial 2", "trial 3", "trial 4"]
    assert list(table["val/spare"]) == [9, 3, 9, 6, 3]
    scores = stored(tmp_path, "evaluations").query("split == 'test'").set_index("run_id")
    tested = [100 * scores.correct[x.run_id] / scores.n[x.run_id] for x in confirmed]
    assert list(table.Test.dropna()) == tested
    assert {"pareto.tex", "pareto.png", "pareto-figure.tex"} <= {
        each.name for each in Path(done.report).iterdir()
    }


def test_the_front_keeps_one_of_equal_points_and_no_beaten_one():
    points = {"a": (0.9, 50), "twin": (0.9, 50), "larger": (0.9, 60), "b": (0.5, 9), "c": (0.4, 9)}
    assert Ranking(None, ["accuracy", "parameters"]).front(points) == ["a", "b"]


@pytest.mark.usefixtures("undrawn")
def test_a_metric_that_no_run_logs_stops_the_search_at_its_first_trial(tmp_path):
    with pytest.raises(rp.InputError, match="logged a value of val/spair; did you mean val/spare"):
        run_cheap(tmp_path, {"space": SPARE, "search.objectives": "max val/spair"})
    assert len(stored(tmp_path, "runs")) == 1


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"search.objectives": ["size"]}, "must be accuracy, parameters, flops, seconds"),
        ({"search.objectives": ["test/accuracy"]}, "must be accuracy"),
        ({"search.objectives": ["val/spare"]}, "write `max val/spare` or `min val/spare`"),
        ({"search.objectives": ["accuracy", "val/accuracy"]}, "different ones"),
        ({"search.objectives": ["flops"], "search.pruner": "asha"}, "remove search.pruner"),
        ({"confirm.model.spare": 1}, "is searched, so `confirm` cannot change it"),
        ({"confirm.train.momentum": 0.5}, "confirm.train.momentum has no effect"),
        ({"confirm.train.stepz": 9}, "did you mean train.steps"),
        ({"confirm": {"data": {"size": 9}}}, "changes only model"),
    ],
)
def test_a_slip_in_these_options_is_refused(content, message, tmp_path):
    with pytest.raises(rp.InputError, match=message):
        cheap_study(tmp_path, {"space": SPARE} | content)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_search_out_of_time_confirms_and_stays_ended(tmp_path, monkeypatch):
    clock, passed = time.monotonic, [0]
    monkeypatch.setattr(time, "monotonic", lambda: clock() + passed[0])

    def run(hours):
        def tick(event):
            if isinstance(event, rp.TrialChanged) and event.trial.state != "running":
                passed[0] += 3600 * (event.trial.phase == "search")

        content = {"space": {"model.spare": {"low": 0, "high": 1}}, "search.hours": hours}
        done = run_cheap(tmp_path, content | {"search.pruner": "none"}, on_event=tick)
        assert runs_scored_on_test(tmp_path) >= set(done.best_run_ids) != set()
        return len(done.record.phase("search"))

    assert [run(hours) for hours in (1e-9, 2.5, 2.5, 21.5)] == [1, 3, 3, 22]


@pytest.mark.usefixtures("undrawn")
def test_time_ends_a_search_whose_trials_all_diverge(tmp_path):
    content = {"space": {"train.lr": {"low": 1e30, "high": 1e31}}, "search.hours": 1e-9}
    with pytest.raises(rp.WorkError, match="no settings could be confirmed"):
        run_cheap(tmp_path, content)
    assert list(stored(tmp_path, "runs").status) == ["diverged"]


@pytest.mark.usefixtures("undrawn")
def test_a_trial_whose_metric_is_undefined_is_complete_but_not_ranked(tmp_path):
    search = {"objectives": "min val/root", "sampler": "grid", "enqueue": [{"model.spare": -1}]}
    done = run_cheap(
        tmp_path, {"space": {"model.spare": {"choices": [-1, 4, 9]}}, "search": search}
    )
    assert (set(done.trials.state), done.best_settings) == ({"complete"}, {"model.spare": 4})


def test_the_estimate_of_a_timed_search_ends_with_a_small_space(tmp_path):
    study = cheap_study(tmp_path, {"space": SPARE, "search.hours": 2})
    assert rp.estimate(study, workspace=tmp_path / "workspace", local=True).runs == 3 + 1


@pytest.mark.usefixtures("undrawn")
def test_an_arm_does_not_lose_its_sweeps_size_unseen(tmp_path):
    run_cheap(tmp_path, {"space": {"data.size": {"choices": [12]}}}, name="sizes")
    with pytest.raises(rp.InputError, match=r"chose data\.size=12"):
        run_cheap(tmp_path, {"arms": {"a": {}, "b": {"sweep": "sizes"}}})


@pytest.mark.usefixtures("undrawn")
def test_a_merge_shows_test_if_either_copy_has_scored_it(tmp_path):
    content = {"arms": {"a": {}, "b": {"model.width": 3}}}
    for name, seeds, test in (("ours", 1, False), ("scored", 1, True), ("longer", 2, False)):
        (tmp_path / name).mkdir()
        run_cheap(tmp_path / name, content, {"ablate.seeds": seeds}, test=test)
    ours = tmp_path / "ours/workspace"
    for other in ("scored", "longer"):
        rp.merge(tmp_path / other / "workspace", workspace=ours)
        assert list(rp.load_results(ours).study("cheap").comparison().n) == [1, 1]


@pytest.mark.usefixtures("undrawn")
def test_a_longer_confirmation_keeps_the_search_and_replaces_the_winner(tmp_path):
    content = {"space": SPARE, "search": {"trials": 2, "pruner": "none"}}
    short = run_cheap(tmp_path, content)
    long = run_cheap(tmp_path, content | {"confirm": {"train": {"steps": 8}}})
    assert long.study_id == short.study_id
    assert long.best_settings == short.best_settings | {"train.steps": 8}
    steps = stored(tmp_path, "runs").set_index("run_id").steps
    assert (sorted(steps), list(steps[long.best_run_ids])) == ([4, 4, 4, 8], [8])
    assert "train.steps=8" in Path(long.report, "candidates.tex").read_text()
    assert run_cheap(tmp_path, content).best_run_ids == short.best_run_ids


@pytest.mark.usefixtures("undrawn")
def test_each_panel_size_trains_and_scores_on_its_own_pixels(tmp_path):
    def run(sizes):
        space = {"data.size": {"choices": sizes}}
        search = {"sampler": "grid", "objectives": "max parameters"}
        return run_cheap(tmp_path, {"space": space, "search": search})

    done, workspace = run([8, 12]), tmp_path / "workspace"
    assert done.best_settings == {"data.size": 12}
    (run_id,) = done.best_run_ids
    assert rp.train(study="cheap", workspace=workspace, overrides={"seed": 1}).run_id == run_id
    model = rp.load_model(run_id, workspace=workspace)
    batches = rp.load_problems(run_id=run_id, workspace=workspace)
    right = sum((model(x.panels).argmax(1) == x.targets).sum() for x in batches)
    assert right / 20 == pytest.approx(done.comparison()["mean"][0])
    narrowed = run([8])
    assert (narrowed.study_id, narrowed.best_settings) == (done.study_id, {"data.size": 8})


@pytest.mark.usefixtures("undrawn")
def test_an_arm_is_retuned_over_sizes_and_the_others_keep_theirs(tmp_path):
    arms = {"fixed": {"data.size": 8}, "tuned": {"retune": True}}
    search = {"sampler": "grid", "objectives": "max parameters"}
    content = {"arms": arms, "space": {"data.size": {"choices": [12, 16]}}, "search": search}
    done = run_cheap(tmp_path, content, {"ablate.seeds": 2, "confirm.seeds": 1})
    found = done.comparison()
    assert (list(found.parameters), list(found.n)) == ([2 * 64 + 5, 2 * 256 + 5], [2, 2])


@pytest.mark.parametrize(
    "content",
    [
        {"space": SPARE, "search.trials": 2},
        {"arms": {"a": {}, "b": {"model.width": 3}}, "ablate.seeds": 2},
    ],
    ids=["sweep", "ablation"],
)
@pytest.mark.usefixtures("undrawn")
def test_without_test_nothing_is_scored_and_later_nothing_is_trained(
    content, tmp_path, monkeypatch
):
    def shown(done):
        found = done.comparison()
        assert found.validation.notna().all()
        return found["mean"].notna().all(), Path(done.report, "report.md").read_text()

    has_test, page = shown(run_cheap(tmp_path, content, test=False))
    assert (has_test, runs_scored_on_test(tmp_path)) == (False, set())
    assert "Validation" in page
    assert not any(each in page for each in ("missing", "test accuracy", "| Test |"))
    forbid_training(monkeypatch)
    assert shown(run_cheap(tmp_path, content))[0]
    # Another study's scores of the same runs are not shown either.
    assert not shown(run_cheap(tmp_path, content, name="other", test=False))[0]


@pytest.mark.usefixtures("undrawn")
def test_a_winner_is_trained_by_its_studys_name(platform, tmp_path, monkeypatch):
    done = run_cheap(tmp_path, {"space": WIDTHS, "search.trials": 2, "confirm.train.steps": 6})
    (tmp_path / "dial.py").unlink()
    forget_plugins()
    status, output = platform("train", "--study", "cheap", "--seed", 1)
    assert (status, done.best_run_ids[0] in output) == (0, True), output
    run = rp.train(study="cheap", overrides={"seed": 9, "train.epochs": 1})
    assert (run.steps, run.config.model["width"]) == (30, done.best_settings["model.width"])
    assert platform("train")[0] == platform("train", "--study", "cheap", "--profile", "gpu")[0] == 2

    monkeypatch.setenv("RAVEN_PLATFORM_CACHE", str(tmp_path / "a colleague's"))
    forget_plugins()
    status, output = platform("train", "--study", "cheap")
    assert (status, "you have not named on this machine" in output) == (2, True)


@pytest.mark.parametrize(
    ("key", "meant"),
    [
        ("search.timeout", "search.hours"),
        ("search.n_trials", "search.trials"),
        ("search.n_jobs", "resources.parallel"),
        ("serach.trails", "search.trials"),
        ("trian.lr", "train.lr"),
        ("model.lr", "train.lr"),
        ("train.learning_rate", "train.lr"),
        ("train.seed", "data.seed or seed"),
        ("profile", "profiles"),
        ("confirm.steps", "confirm.train.steps"),
        ("confirm.seed", "confirm.seeds"),
        ("train.dropout", None),
        ("search.storage", None),
        ("model.window_size", None),
        ("resources.memory", None),
    ],
)
def test_a_suggestion_is_a_near_spelling_or_the_true_equivalent(key, meant):
    text = key_suggestion(key, fields_of(SOLVERS["johnny-act3"]))
    if meant:
        assert text == f"did you mean {meant}?"
    else:
        assert text.startswith(f"choose from {key.partition('.')[0]}.")
