"""Run `platform` as a user does, in processes of its own."""

import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil
from mlflow import MlflowClient

from raven_platform.tracking.server import tracking_uri

PLATFORM = [sys.executable, "-m", "raven_platform"]
# MLflow's process takes seconds to start, which tests that do not look at MLflow are spared.
_WITHOUT_MIRROR = """
from raven_platform.tracking.process import MirrorProcess
MirrorProcess.__enter__ = lambda self: self
MirrorProcess.update = MirrorProcess.__exit__ = lambda *_: None
from raven_platform.cli.app import main
main()
"""
UNMIRRORED = [sys.executable, "-P", "-c", _WITHOUT_MIRROR]
PATIENCE = 1500  # seconds; only so that a hang ends
_NAMESPACE = ["unshare", "--map-root-user", "--net", "--pid", "--fork", "--kill-child"]
_NAMESPACE += ["--mount-proc"]
# Before a command, this leaves it no network but loopback, and ends all that it starts.
ON_LOOPBACK = [*_NAMESPACE, "sh", "-c", 'ip link set lo up && "$@"', "sh"]


def can_isolate(*programs):
    return (
        all(map(shutil.which, ("unshare", "ip", *programs)))
        and not subprocess.run([*_NAMESPACE, "true"], capture_output=True).returncode
    )


def platform(*words, cwd, command=PLATFORM, status=0, **options):
    result = subprocess.run(
        [*command, *map(str, words)],
        cwd=cwd,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
        **options,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout + result.stderr


class Watched:
    """A command in the background, and every process that it has been seen to start."""

    def __init__(self, *words, cwd, env=None, command=PLATFORM):
        self.log = cwd / "output.log"
        with self.log.open("w") as log:
            self.process = psutil.Popen(
                [*command, *map(str, words)],
                cwd=cwd,
                env=env,
                stdout=log,
                stderr=log,
                # A shell's background jobs ignore Ctrl-C, and so would their children.
                preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            )
        self.descendants = set()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for process in (self.process, *self.descendants):
            with suppress(psutil.NoSuchProcess):
                process.kill()

    def until(self, condition, pause=0.4):
        deadline = time.monotonic() + PATIENCE
        while True:
            ended = self.process.poll() is not None
            if outcome := condition():
                return outcome
            assert not ended, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            with suppress(psutil.NoSuchProcess):
                self.descendants.update(self.process.children(recursive=True))
            time.sleep(pause)

    def exit_status(self):
        self.until(lambda: self.process.poll() is not None)
        return self.process.returncode

    def survivors(self, seconds=60, among=None):
        among = self.descendants if among is None else among
        assert among
        deadline = time.monotonic() + seconds
        while (alive := list(filter(_is_alive, among))) and time.monotonic() < deadline:
            time.sleep(0.2)
        return alive


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def mlflow_runs(workspace):
    client = MlflowClient(tracking_uri(workspace))
    experiment = client.get_experiment_by_name("raven-platform")
    return client, client.search_runs([experiment.experiment_id])
