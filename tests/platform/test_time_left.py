"""The time and the money that a study is said to have left."""

from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from common import Sweep, tiny_setup
from raven_platform.cli import progress as view
from raven_platform.driver import cost
from raven_platform.trials import progress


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
    assert event.seconds_left == pytest.approx(78)
    phase(78, 2, 0)
    assert phase(130, 2, 2).seconds_left == pytest.approx(26)


def test_the_price_follows_the_time_that_is_left(phase, monkeypatch, capsys):
    monkeypatch.setattr(view, "_SECONDS_BETWEEN_LOG_LINES", -1)
    *_, event = (phase(step, 0, step) for step in (0, 2, 4))
    with view.progress_view(hourly=4.5) as on_event:
        on_event(replace(event, seconds_left=7200))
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
