"""What ablations, `status` and reports make of trials that were stopped or excluded."""

import time
from dataclasses import replace

import pytest

from ablations import comparison_of, written
from common import (
    CPU,
    Sweep,
    finish,
    replace_losses,
    tiny_flags,
    tiny_job,
    tiny_setup,
    work_through,
)
from raven_platform.runs.scoring import ScoringJob, score_all
from raven_platform.tracking.mirror import Mirror
from raven_platform.watchdog.limits import Limits
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.training.heartbeat import beat


def test_an_ablation_retries_a_run_that_timed_out_only_with_more_hours(workspace, tmp_path):
    def comparison(hours):
        text = "solver: johnny-act1\narms: {a: {}, b: {train.lr: 0.02}}\n"
        settings = {"ablate.seeds": 1, "resources.trial_hours": hours}
        return comparison_of(written(tmp_path, text, settings), workspace)

    first = comparison(1)
    stopped = first.take()
    first.end(stopped, crash=Limits(trial_hours=1).timeout_error())
    work_through(first)
    assert not comparison(1).has_work()
    assert [each.run_id for each in work_through(comparison(2))] == [stopped.run_id]


@pytest.mark.slow
def test_an_excluded_trial_is_shown_as_such(dataset, workspace, tmp_path, platform, undrawn):
    def context(choices):
        file = tmp_path / "study.yaml"
        file.write_text(f"solver: johnny-act1\nspace: {{train.lr: {{choices: {choices}}}}}")
        return Sweep(tiny_setup(file, {"search.trials": 3}), dataset, workspace)

    rates = [0.001, 0.002, 0.003]
    first = context(rates)
    taken = first.search().take()
    first.log.put(replace(taken, step=2, value=0.2))
    narrowed = context([each for each in rates if each != taken.params["train.lr"]])
    narrowed.log.declare(dataset.name, narrowed.setup.declaration(dataset))
    work_through(narrowed.search())

    status, output = platform("status", "study")
    assert (status, "1 excluded" in output, "running" in output) == (0, True, False)
    assert platform("report", "--out", "paper")[0] == 0
    (table,) = tmp_path.glob("paper/*/report.md")
    assert "excluded" in table.read_text()
    Mirror(workspace).sync()


def test_train_keeps_to_a_stated_limit_and_goes_on_once_it_is_raised(platform, monkeypatch):
    train = ["train", "johnny-act1", *tiny_flags(), "--set"]
    with monkeypatch.context() as hanging:
        replace_losses(hanging, lambda _: time.sleep(600))
        status, output = platform(*train, "resources.trial_hours=0.0003")
    assert (status, "timed out" in output) == (1, True)
    assert platform(*train, "resources.trial_hours=1")[0] == 0


@pytest.mark.slow
def test_a_scoring_that_hangs_does_not_block_the_others(dataset, workspace, monkeypatch):
    scorings = [ScoringJob(tiny_job(dataset, workspace, seed=seed), dataset) for seed in range(2)]
    for scoring in scorings:
        finish(scoring.job)
    measure, pauses = Johnny.forward_with_metrics, [600]

    def hang_once(model, panels):
        for _ in range(3):  # the first batches get a minute to warm up
            beat()
        time.sleep(pauses.pop() if pauses else 0)
        return measure(model, panels)

    monkeypatch.setattr(Johnny, "forward_with_metrics", hang_once)
    (fault,) = score_all(scorings, CPU, stall_minutes=0.03)
    assert f"scoring run {scorings[0].job.spec.run_id} stalled" in fault
    assert [scoring.is_stored(workspace.results) for scoring in scorings] == [False, True]
