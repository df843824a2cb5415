"""Optimisers, schedules, patience, averaged weights, epochs and warm starts."""

from itertools import islice

import pytest
import torch
from torch import nn
from torch.testing import assert_close

import raven_platform as rp
from common import (
    CPU,
    TINY,
    assignments,
    final_weights,
    finish,
    same_weights,
    table,
    tiny_job,
    write_dataset,
)
from raven_data.cache.prepare import prepare
from raven_data.families.sources import generated_sources
from raven_data.generator.puzzle import Recipe
from raven_platform.errors import InputError
from raven_platform.workspace.workspace import Workspace
from raven_solvers.settings import TrainSettings
from raven_solvers.training.batches import Batches
from raven_solvers.training.loop import train, trained_model
from raven_solvers.training.optimizer import Optimizer
from raven_solvers.training.schedule import count_plateaus, is_out_of_patience, learning_rate
from raven_solvers.training.scoring import score


def states(job):
    return train(job.spec, job.data, job.workspace.checkpoints, CPU)


def history(*accuracies):
    return [{"step": 1 + i, "metrics": {"val/accuracy": x}} for i, x in enumerate(accuracies)]


def overrides(settings, solver="scl"):
    return dict(each.split("=", 1) for each in assignments(settings, solver))


def two_layers():
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(3, 3), nn.Linear(3, 3))


@pytest.mark.parametrize(
    ("name", "theirs", "options"),
    [("sgd", torch.optim.SGD, {"momentum": 0.8}), ("adam", torch.optim.Adam, {})],
)
def test_sgd_and_adam_are_torchs(name, theirs, options):
    ours, plain = two_layers(), two_layers()
    optimizer = Optimizer(ours, TrainSettings(optimizer=name, weight_decay=0.1, **options))
    reference = theirs(plain.parameters(), lr=0.05, weight_decay=0.1, **options)
    for _ in range(3):
        for model in (ours, plain):
            model(torch.ones(3)).square().sum().backward()
        optimizer.step(0.05)
        reference.step()
        reference.zero_grad()
    assert_close(ours.state_dict(), plain.state_dict())


@pytest.mark.parametrize("name", ["adamw", "muon", "adam", "sgd"])
def test_a_group_keeps_its_share_of_the_scheduled_rate(name):
    def moves(*group_rates):
        model, start = two_layers(), two_layers()
        optimizer = Optimizer(model, TrainSettings(optimizer=name, lr=1, group_rates=group_rates))
        model(torch.ones(3)).square().sum().backward()
        optimizer.step(0.1)
        return [x - y for x, y in zip(model.parameters(), start.parameters(), strict=True)]

    expected = [share * each for share, each in zip((0.5, 0, 1, 1), moves(), strict=True)]
    assert_close(moves("0=0.5", "0.bias = 0"), expected)


def test_a_group_that_the_model_lacks_is_refused_at_once(platform):
    status, output = platform("train", "scl", "--set", "train.group_rates=encoder=0.1")
    assert (status, "its parts are cnn, " in output) == (2, True)


def test_step_and_plateau_schedules_by_hand():
    stepwise = TrainSettings(steps=8, lr=1, decay="step", decay_factor=0.5)
    assert [learning_rate(stepwise, step) for step in range(8)] == [1] * 4 + [0.5] * 2 + [0.25] * 2
    plateau = TrainSettings(lr=1, decay="plateau", decay_patience=2)
    curve = history(0.3, 0.3, 0.2, 0.4, 0.1, 0.1, 0.1, 0.1)
    counts = [count_plateaus(plateau, curve[:end]) for end in range(9)]
    assert counts == [0, 0, 0, 1, 1, 1, 2, 2, 3]
    assert learning_rate(plateau, 5, 2) == pytest.approx(0.01)


def test_patience_counts_the_last_stage_alone(dataset, workspace):
    spec = tiny_job(dataset, workspace, {"train.patience": 2, "train.late_start": 0.3}).spec
    curve = history(0.9, 0.1, 0.1, 0.5, 0.4, 0.5)
    assert [is_out_of_patience(spec, curve[:end]) for end in range(7)] == [False] * 6 + [True]


def test_a_run_that_is_out_of_patience_is_complete(dataset, workspace):
    settings = {"train.patience": 2, "train.lr": 1e-30}
    run = finish(job := tiny_job(dataset, workspace, settings, "rs-tran"))
    assert (run.status, run.steps) == ("complete", 6)
    assert job.stored_run() == finish(job)
    assert list(table(workspace, "evaluations").split) == ["val"]


def test_all_of_it_resumes_to_the_same_weights(dataset, workspace, tmp_path):
    settings = {
        "train.optimizer": "sgd",
        "train.decay": "plateau",
        "train.decay_patience": 1,
        "train.average": 0.9,
        "train.loss": "binary",
        "train.group_rates": "cnn=0.5",
    }
    *_, whole = states(tiny_job(dataset, Workspace.create(str(tmp_path / "w")), settings, "scl"))
    for _ in range(5):
        _, reached = islice(states(tiny_job(dataset, workspace, settings, "scl")), 2)
    assert len({each["metrics"]["lr"] for each in whole.history}) > 1
    assert same_weights(reached.weights, whole.weights)
    assert same_weights(reached.average, whole.average)


def test_the_average_is_what_is_scored_and_leaves_training_alone(dataset, workspace):
    settings = {"train.steps": 4, "train.validations": 4}
    plain = list(states(tiny_job(dataset, workspace, settings, "scl")))[1:]
    job = tiny_job(dataset, workspace, settings | {"train.average": 0.3}, "scl")
    averaged = list(states(job))[1:]
    assert same_weights(averaged[-1].weights, plain[-1].weights)
    name = "head.0.weight"
    expected = 0.3 * averaged[2].average[name] + 0.7 * plain[3].weights[name]
    assert_close(averaged[3].average[name], expected)
    last = averaged[-1]
    assert same_weights(last.best_weights, averaged[last.best["step"] - 1].average)
    again = score(trained_model(job.spec, last, CPU), dataset.split("val"), CPU)
    assert again.metrics["loss"] == last.best["metrics"]["val/loss"]


def test_training_accuracy_is_that_of_the_first_training_problems(dataset, workspace):
    job = tiny_job(dataset, workspace, {"train.validations": 1}, "scl")
    *_, state = states(job)
    (answers,) = score(trained_model(job.spec, state, CPU), dataset.split("train"), CPU).answers
    (val,) = dataset.split("val")
    assert state.best["metrics"]["train/accuracy"] == answers.correct[: val.count].mean() > 0


@pytest.mark.slow
def test_epochs_name_the_same_run_as_their_steps(workspace):
    by_epochs = overrides({"train.epochs": 0.5})
    with pytest.raises(InputError, match="both set"):
        rp.train("scl", workspace=workspace.folder.path, overrides=by_epochs)
    del by_epochs["train.steps"]
    study = {"solver": "scl", "arms": {"a": {}, "b": {"train.epochs": 1}}, "ablate": {"seeds": 1}}
    run = rp.train("scl", workspace=workspace.folder.path, overrides=by_epochs | {"seed": 1001})
    assert run.steps == 0.5 * 120 / TINY["train.batch_size"]
    by_steps = overrides({"train.steps": 15, "seed": 1001})
    assert rp.train("scl", workspace=workspace.folder.path, overrides=by_steps).run_id == run.run_id
    del by_epochs["train.epochs"]
    loaded = rp.load_study(study | {"train": {"epochs": 0.5}}, overrides=by_epochs)
    needs = rp.estimate(loaded, workspace=workspace.folder.path).needs
    assert (needs["a"].on_hand, needs["b"].missing) == (1, 1)


def test_a_run_starts_from_anothers_weights_and_inherits_its_mark(dataset, workspace):
    first = finish(tiny_job(dataset, workspace, solver="johnny-act1-rules"))
    settings = {"train.start_from": first.run_id, "train.lr": 1e-30}
    second = finish(tiny_job(dataset, workspace, settings, "johnny-act1", seed=1))
    ours, theirs = (final_weights(workspace, run.run_id) for run in (second, first))
    assert_close(ours, {name: theirs[name] for name in ours}, atol=1e-20, rtol=0)
    assert second.labels == ["rules"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"train.start_from": "0" * 16}, "no complete run"),
        ({"train.start_from": "0a"}, "whole id"),
        ({"model.features": 12}, "has the shape"),
        ({"data.size": 24}, "needs data.size=16"),
    ],
)
def test_a_start_that_does_not_fit_is_refused(settings, message, dataset, workspace):
    first = finish(tiny_job(dataset, workspace, solver="scl"))
    asked = overrides({"train.start_from": first.run_id} | settings)
    with pytest.raises(InputError, match=message):
        rp.train("scl", workspace=workspace.folder.path, overrides=asked)


@pytest.mark.slow
def test_no_score_counts_what_an_earlier_run_trained_on(workspace, tmp_path):
    where = {"workspace": workspace.folder.path}
    first = rp.train("scl", overrides=overrides({}), **where)
    start = {"train.start_from": first.run_id}
    second = rp.train("scl", overrides=overrides(start | {"data.seed": 5}), **where)
    folder = write_dataset(tmp_path / "data", count=20)  # the first run's problems
    (folder / "RAVEN_0_train.npz").rename(folder / "RAVEN_0_test.npz")
    scores = rp.evaluate(second.run_id, data=tmp_path / "data", **where)
    assert list(scores.left_out) == [1]

    asked = overrides({"train.start_from": second.run_id, "data.folder": tmp_path / "data"})
    del asked["data.count"]
    with pytest.raises(InputError, match="has trained on 1 of the test problems"):
        rp.train("scl", overrides=asked, **where)


@pytest.mark.parametrize("layout", ["distribute_nine", "in_distribute_four_out_center_single"])
def test_object_labels_follow_a_grid_that_is_turned(layout):
    parts = prepare(generated_sources(Recipe(), (layout,), 20), 24).split("train")
    plain, turned = (
        Batches(parts, TrainSettings(batch_size=12, augment=each), 0, CPU).at(0)
        for each in (False, True)
    )
    is_turned = (plain.panels != turned.panels).flatten(1).any(1).numpy()
    assert 0 < is_turned.sum() < 12
    *_, grid = plain.layouts[0].components
    index, n_slots = len(plain.layouts[0].components) - 1, len(grid.slots)
    expected = plain.records["objects"].copy()
    slots = expected[:, :, index, :n_slots]
    slots[is_turned] = slots[is_turned][:, :, ::-1]
    assert (turned.records["objects"] == expected).all()
