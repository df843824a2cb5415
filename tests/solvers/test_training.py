import io
import os
from dataclasses import replace
from itertools import islice

import pytest
import torch

from common import CPU, same_weights, tiny_job
from raven_platform.workspace.workspace import Workspace
from raven_solvers.models.johnny.settings import JohnnySettings
from raven_solvers.settings import TrainSettings
from raven_solvers.training import checkpoints
from raven_solvers.training.loop import train, trained_model
from raven_solvers.training.schedule import learning_rate, validation_steps
from raven_solvers.training.scoring import score
from raven_solvers.training.spec import RunSpec, content_name


def states(job):
    return train(job.spec, job.data, job.workspace.checkpoints, CPU)


def last_state(job):
    return list(states(job))[-1]


@pytest.fixture
def elsewhere(tmp_path):
    return Workspace.create(str(tmp_path / "elsewhere"))


@pytest.mark.slow
@pytest.mark.parametrize("update", ["gradient", "moving_average"])
def test_a_run_stopped_at_every_checkpoint_equals_an_uninterrupted_one(
    dataset, workspace, elsewhere, update
):
    # 200 problems are drawn from 120, so the run crosses into a second epoch.
    settings = {"model.codebook_update": update, "model.reseed_after": 3, "train.batch_size": 20}
    whole = last_state(tiny_job(dataset, elsewhere, settings))
    job = tiny_job(dataset, workspace, settings)
    for step in (0, 2, 4, 6, 8):
        torch.manual_seed(step)
        started, reached = islice(states(job), 2)
        assert (started.step, reached.step) == (step, step + 2)
    assert same_weights(reached.weights, whole.weights)
    assert [each["metrics"] for each in reached.history] == [
        each["metrics"] for each in whole.history
    ]


def test_act3_continues_the_first_stage_of_act2_as_if_it_were_its_own(
    dataset, workspace, elsewhere
):
    act2 = last_state(tiny_job(dataset, workspace, solver="johnny-act2"))
    started, shared = states(tiny_job(dataset, workspace))
    assert (started.step, started.seconds) == (8, 0)
    assert 0 < shared.shared_seconds < act2.seconds
    assert same_weights(shared.weights, last_state(tiny_job(dataset, elsewhere)).weights)
    assert not same_weights(shared.weights, act2.weights)


@pytest.mark.slow
def test_the_weights_that_count_are_the_best_of_the_last_stage(
    dataset, workspace, stop_checking_shapes
):
    stop_checking_shapes()
    settings = {
        "train.steps": 40,
        "train.validations": 20,
        "train.late_start": 0.5,
        "train.lr": 0.02,
        "train.jitter": 0.2,
        "train.decay": "cosine",
        "train.hold": 0,
        "train.warmup": 0.05,
        "train.weight_decay": 0.1,
        "train.final_lr_share": 0.018,
        "model.enumeration_weight": 0.25,
    }
    job = tiny_job(dataset, workspace, settings)
    state = last_state(job)
    late = [each["metrics"]["val/accuracy"] for each in state.history if each["step"] > 20]
    assert len(set(late)) > 1
    assert state.best["step"] > 20
    assert state.best["metrics"]["val/accuracy"] == max(late)
    reloaded = score(trained_model(job.spec, last_state(job), CPU), dataset.split("val"), CPU)
    assert reloaded.metrics["loss"] == state.best["metrics"]["val/loss"]


@pytest.mark.slow
def test_it_learns(dataset, workspace, stop_checking_shapes):
    stop_checking_shapes()
    settings = {
        "model.width": 32,
        "train.steps": 150,
        "train.batch_size": 16,
        "train.augment": False,
    }
    job = tiny_job(dataset, workspace, settings)
    model = trained_model(job.spec, last_state(job), CPU)
    assert score(model, dataset.split("train"), CPU).metrics["accuracy"] > 0.4


def test_only_fork_and_final_checkpoints_stay(dataset, workspace):
    job = tiny_job(dataset, workspace)
    last_state(job)
    files = {
        str(path.relative_to(workspace.local / "checkpoints"))
        for path in workspace.local.rglob("*.pt")
    }
    assert files == {f"{job.spec.run_id}/final.pt", f"first-stages/{job.spec.first_stage_id}.pt"}


def test_divergence_ends_a_run(dataset, workspace):
    state = last_state(tiny_job(dataset, workspace, {"train.lr": 1e30}))
    assert (state.diverged, state.step, state.best) == (True, 2, None)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"format_version": 3}, "upgrade"),
        ({"format_version": 1, "state": os.getcwd}, "not a checkpoint of ours"),
    ],
)
def test_newer_checkpoints_and_ones_that_hold_code_are_refused(workspace, content, message):
    buffer = io.BytesIO()
    torch.save(content, buffer)
    workspace.checkpoints.write("x.pt", buffer.getvalue())
    with pytest.raises(checkpoints.CheckpointError, match=message):
        checkpoints.load(workspace.checkpoints, "x.pt")


SPEC = RunSpec(
    solver="johnny-act3",
    model=JohnnySettings(),
    train=TrainSettings(),
    dataset="d@0",
    size=80,
    seed=0,
)


def test_names_and_the_defaults_they_leave_out_never_change():
    """Stored runs are found by these names. A new setting goes in `added`, with its default."""
    added = {
        "mixer": "attention",
        "mixer_in": "encoder",
        "location_dim": 4,
        "representation_dim": 128,
        "rule_labels": "none",
        "rule_weight": 1,
        "rule_temperature": 0.1,
        "wrong_options": 7,
        "precision": "fp32",
        "compile": False,
        "hold": 0,
        "stem": "patches",
        "levels": 4,
        "window": 12,
        "window_features": 24,
        "symmetric_filters": 0,
        "epochs": 0,
        "momentum": 0.9,
        "group_rates": (),
        "milestones": (0.5, 0.75),
        "decay_patience": 3,
        "decay_factor": 0.1,
        "patience": 0,
        "loss": "cross_entropy",
        "average": 0,
        "start_from": "",
        "synthetic_options": 0,
    }
    defaults = SPEC.model.model_dump() | SPEC.train.model_dump()
    assert {key: defaults.pop(key) for key in added} == added
    assert content_name(defaults) == "5e69040279688a81"
    changed = replace(
        SPEC, model=JohnnySettings(temperature=1, columns=False), train=TrainSettings(lr=0.5)
    )
    assert (changed.run_id, changed.first_stage_id) == ("db7059b626f75486", "28ee54c1d0c2b172")


def test_a_name_covers_what_acts_and_nothing_else():
    def with_model(**settings):
        return replace(SPEC, model=JohnnySettings(**settings))

    others = [
        replace(SPEC, seed=1),
        replace(SPEC, dataset="d@1"),
        replace(SPEC, size=40),
        with_model(width=64),
    ]
    assert len({each.first_stage_id for each in (SPEC, *others)}) == 5
    assert len({each.run_id for each in (SPEC, *others, with_model(temperature=1))}) == 6
    assert with_model(temperature=1).first_stage_id == SPEC.first_stage_id
    assert (
        with_model(enumeration_weight=0, temperature=1).run_id
        == with_model(enumeration_weight=0).run_id
    )


@pytest.mark.parametrize(("decay", "midway"), [("cosine", 0.505), ("exponential", 0.1)])
def test_the_learning_rate_by_hand(decay, midway):
    settings = TrainSettings(steps=111, lr=1, warmup=0.091, decay=decay, final_lr_share=0.01)
    rates = [learning_rate(settings, step) for step in (0, 9, 60, 110)]
    assert rates == pytest.approx([0.1, 1, midway, 0.01])


def test_validations_scale_with_the_steps_and_mark_the_end_of_the_first_stage():
    def steps(count):
        return validation_steps(replace(SPEC, train=TrainSettings(steps=count, validations=4)))

    assert steps(1000) == [250, 500, 750, 800, 1000]
    assert steps(2) == [1, 2]


def test_a_held_rate_falls_linearly_after_its_hold():
    train = TrainSettings(steps=12, lr=1, warmup=0.2, hold=0.5, decay="linear", final_lr_share=0.2)
    rates = [learning_rate(train, step) for step in range(12)]
    assert rates == pytest.approx([0.5, *[1] * 7, 0.8, 0.6, 0.4, 0.2])
