import signal
import subprocess
import sys
import time

import psutil
import pytest

from common import tiny_setup
from processes import PATIENCE
from raven_platform.errors import InputError, WorkError
from raven_platform.watchdog.limits import Limits
from raven_platform.watchdog.stopwatch import TICK_SECONDS, Activity, Pulse, Stopwatch
from raven_platform.watchdog.watchdog import Watchdog
from raven_reports.store.folder import Folder
from raven_solvers.training.heartbeat import beat

MINUTE, HOUR = 60, 3600
ONE_SECOND = Limits(stall_minutes=1 / 60)


class Run:
    """Feeds a stopwatch the progress of an imagined run."""

    def __init__(self, limits=None, **options):
        self.n_beats, self.warm_at = 0, 2
        self.watch = Stopwatch(limits or Limits(), Pulse(0, 2, Activity.COMPUTING), **options)

    def wait(self, seconds, activity=Activity.COMPUTING):
        """Return the seconds after which the run is stopped, if it is. None sends nothing."""
        news = [] if activity is None else [Pulse(self.n_beats, self.warm_at, activity)]
        for n_ticks in range(int(seconds / TICK_SECONDS)):
            if error := self.watch.tick(TICK_SECONDS, news):
                self.error = error
                return n_ticks * TICK_SECONDS
        return None

    def batches(self, *durations):
        for seconds in durations:
            assert self.wait(seconds) is None
            self.n_beats += 1
            self.watch.tick(0, [Pulse(self.n_beats, self.warm_at, Activity.COMPUTING)])
        return self


@pytest.mark.parametrize(
    ("durations", "limit"),
    [
        ([], 15 * MINUTE),
        ([14 * MINUTE, 1, 1], 5 * MINUTE),
        ([1, 1, 4 * MINUTE, 30 * MINUTE, 1], 300 * MINUTE),
    ],
    ids=["construction", "quick steps after a slow construction", "slow steps"],
)
def test_the_default_limit_follows_the_pace_of_the_run(durations, limit):
    assert Run().batches(*durations).wait(10 * HOUR) == limit


def test_a_compilation_and_a_new_stage_are_given_longer():
    assert Run(compiles=True).batches(1).wait(10 * HOUR) == HOUR
    run = Run().batches(1, 1, 1)
    run.warm_at = run.n_beats + 2
    assert run.wait(HOUR) == pytest.approx(15 * MINUTE, abs=TICK_SECONDS)


def test_uploads_waits_and_a_suspended_machine_are_no_stall():
    run = Run(Limits(trial_hours=1)).batches(1, 1, 1)
    assert run.watch.tick(8 * HOUR, []) is None
    assert run.wait(3 * HOUR, Activity.PAUSED) is None
    assert run.wait(50 * MINUTE, Activity.STORAGE) is None
    assert run.batches(1).wait(HOUR) == 5 * MINUTE
    assert Run().wait(2 * HOUR, Activity.STORAGE) == HOUR


def test_a_hang_that_holds_the_gil_is_not_taken_for_the_wait_before_it():
    run = Run().batches(1, 1, 1)
    run.wait(1, Activity.PAUSED)
    assert run.wait(HOUR, None) == 5 * MINUTE


def test_the_time_limit_counts_earlier_launches():
    run = Run(Limits(trial_hours=1), spent_seconds=50 * MINUTE).batches(*[MINUTE] * 9)
    assert run.wait(HOUR) == MINUTE
    assert run.error.startswith("timed out: the run used up resources.trial_hours=1.")


def test_the_limits_change_no_id_and_must_be_positive(dataset):
    plain = tiny_setup()
    limited = tiny_setup(settings={"resources.trial_hours": 2, "resources.stall_minutes": 9})
    assert limited.resources.limits == Limits(trial_hours=2, stall_minutes=9)
    assert limited.identify(dataset) == plain.identify(dataset)
    params = next(plain.space.corners())
    assert limited.spec(params, dataset, 0).run_id == plain.spec(params, dataset, 0).run_id
    with pytest.raises(InputError, match="trial_hours"):
        tiny_setup(settings={"resources.trial_hours": 0})


def test_the_main_thread_is_interrupted_in_a_hang_but_not_in_a_slow_upload(tmp_path):
    class SlowSource:
        def read(self, _):
            time.sleep(2)
            return b""

    def upload_and_hang():
        beat()
        beat()
        Folder.at(str(tmp_path)).write_from("uploaded", SlowSource())
        time.sleep(PATIENCE)

    before = psutil.Process().children()
    with pytest.raises(WorkError, match=r"^stalled: "), Watchdog(ONE_SECOND):
        upload_and_hang()
    assert (tmp_path / "uploaded").exists()
    assert psutil.Process().children() == before


HANGS_BEFORE_ITS_FIRST_BATCH = """
import sys, threading
from pathlib import Path
from raven_platform.watchdog.limits import Limits
from raven_platform.watchdog.watchdog import Watchdog

def build():
    while True: pass

def work():
    with Watchdog(Limits(trial_hours=1 / 3600), Path(sys.argv[1]).write_text):
        build()

threading.Thread(target=work).start()
"""


@pytest.mark.slow
def test_a_hang_in_another_thread_ends_the_process_and_is_recorded_with_its_stack(tmp_path):
    command = [sys.executable, "-c", HANGS_BEFORE_ITS_FIRST_BATCH, tmp_path / "error"]
    ended = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE)
    error = (tmp_path / "error").read_text()
    assert (ended.returncode, ended.stderr) == (-signal.SIGKILL, f"{error}\n")
    assert error.startswith("timed out: ")
    assert [line.split()[-1] for line in error.splitlines()[-2:]] == ["work", "build"]
