"""The time and the money that a study is said to have left."""

from dataclasses import replace
from itertools import chain, count
from types import SimpleNamespace

import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

from common import CPU, INLINE, Sweep, tiny_job, tiny_setup, tiny_study
from raven_platform.cli import progress as view
from raven_platform.driver import cost, estimate
from raven_platform.trials import progress
from raven_solvers.training.pace import Pace, pace_of


@pytest.fixture
def phase(dataset, workspace, monkeypatch):
    """Three runs of ten steps, two at a time. Yields a way to report a run's step at a time."""
    sweep, events, clock = Sweep(tiny_setup(), dataset, workspace), [], SimpleNamespace()
    monkeypatch.setattr(progress, "time", clock)
    specs = [sweep.job(next(sweep.setup.space.corners()), seed).spec for seed in range(3)]
    trials = [
        sweep.log.new_trial(phase="confirm", number=x.seed, run_id=x.run_id, seed=x.seed, params={})
        for x in specs
    ]
    following = progress.Progress(sweep.log, events.append, parallel=2)
    following.begin(trials, 3)
    for trial, spec in zip(trials, specs, strict=True):
        following.expect(trial, spec)

    def report(seconds, number, step):
        clock.monotonic = lambda: seconds
        state = "complete" if step == 10 else "running"
        following.changed(replace(trials[number], step=step, state=state), specs[number])
        return events[-1]

    return report


def test_starting_a_slow_late_stage_and_a_last_run_alone_all_count(phase):
    """A run takes 50 s to start, 1 s for each of eight steps, and 10 s for each of two more."""
    for seconds, step in ((0, 0), (52, 2), (58, 8), (78, 10)):
        *_, event = (phase(seconds, number, step) for number in (0, 1))
    assert (event.seconds_left, event.at_once) == pytest.approx((78, 1))
    phase(78, 2, 0)
    assert phase(130, 2, 2).seconds_left == pytest.approx(26)


def test_the_price_follows_the_time_that_is_left(phase, monkeypatch, capsys):
    monkeypatch.setattr(view, "_SECONDS_BETWEEN_LOG_LINES", -1)
    *_, event = (phase(step, 0, step) for step in (0, 2, 4))
    with view.progress_view(price=lambda seconds, n: (0.5 + n) * seconds / 3600) as on_event:
        on_event(replace(event, seconds_left=7200, at_once=4))
    assert "about 2 h 0 min and $9 left" in capsys.readouterr().err


@pytest.mark.slow
def test_a_run_is_priced_by_its_operations_on_either_device(dataset, workspace):
    sweep = Sweep(tiny_setup(), dataset, workspace)
    spec = sweep.job(next(sweep.setup.space.corners()), 0).spec

    def work(batch_size, device):
        own = replace(spec, train=spec.train.model_copy(update={"batch_size": batch_size}))
        first, late = cost._counted_on(torch.device(device), own, dataset, 0)
        return first / 8 - cost._LEAST_SECONDS, late / 2 - cost._LEAST_SECONDS

    first, late = work(100, "meta")
    assert 0 < first < late
    assert work(300, "cpu") == pytest.approx((3 * first, 3 * late), rel=0.2)


def test_a_slow_first_step_is_not_taken_for_the_pace(dataset, workspace, monkeypatch):
    spec = tiny_job(dataset, workspace).spec

    def pace(first_seconds):
        """Each later step takes a second. The first may also build the atlas."""
        clock = chain([0], count(first_seconds))
        monkeypatch.setattr("raven_solvers.training.pace._now", lambda _: next(clock))
        return pace_of(spec, dataset, 8, CPU)

    assert pace(100) == pace(1)


def test_steps_are_timed_on_the_threads_that_a_trial_gets(workspace, monkeypatch):
    """NumPy's own threads wait for each other on a busy machine, which made minutes hours."""
    counts = set()

    def timed(*_, device):
        counts.update(x["num_threads"] for x in threadpool_info() if x["user_api"] == "blas")
        return Pace(1, 1)

    monkeypatch.setattr(estimate, "pace_of", timed)
    with threadpool_limits(2, user_api="blas"):
        estimate.estimate(tiny_study(), workspace, INLINE)
    assert counts == {1}
