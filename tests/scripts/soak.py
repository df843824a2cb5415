"""Kill the driver, a worker or a node at random moments of one sweep on a two-node cluster.

Run it with `make soak`. It is too slow for every test run.
"""

import argparse
import random
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from common import ACT3, assert_as_if_undisturbed, stored_runs, table, tiny_flags
from nodes import cluster
from processes import Watched, mlflow_runs
from raven_platform.environment import configure_environment
from raven_platform.workspace.workspace import Workspace

SETTINGS = {"train.steps": 120, "train.validations": 10, "confirm.candidates": 2}
SEEDS = 3
TITLES = {"driver": ["raven_platform.driver.process"], "worker": ["ImplicitFunc", "RayTrainWorker"]}


class Soak:
    def __init__(self, folder, nodes, options):
        self.folder, self.nodes, self.options = folder, nodes, options
        self.workspace = Workspace.create(str(folder / "workspace"))
        self.rng = random.Random(options.seed)
        self.finished = table(self.workspace, "trials")
        self.n_kills = 0
        self.n_trials = 8

    def until_done(self):
        while True:
            budget = ["--trials", self.n_trials, "--seeds", SEEDS, *tiny_flags(SETTINGS)]
            words = ["sweep", ACT3, "--executor", self.options.executor, *budget]
            environment = self.nodes.environment | {"RAY_ADDRESS": self.nodes.address}
            with Watched(*words, cwd=self.folder, env=environment) as sweep:
                victim = None
                while victim != "driver" and self.await_moment(sweep):
                    victim = self.kill()
                status = sweep.exit_status()
            assert status == 0 or "driver was lost" in sweep.log.read_text(), sweep.log.read_text()
            if status == 0 and self.n_kills == self.options.kills:
                return
            self.n_trials += 4 * (status == 0)  # it ended with kills to spare

    def await_moment(self, sweep):
        """A random time after some run has moved on, so that not every kill hits a start-up."""
        if self.n_kills == self.options.kills:
            return False

        def headway():
            return table(self.workspace, "runs").steps.sum()

        before = headway()
        sweep.until(lambda: sweep.process.poll() is not None or headway() > before, pause=0.5)
        time.sleep(self.rng.expovariate(1 / 3))
        return sweep.process.poll() is None

    def kill(self):
        self.check_that_nothing_is_lost()
        victim = self.rng.choice(["driver", "worker", "node"])
        if victim == "node":
            self.nodes.replace_node(self.rng.randrange(2))
        elif processes := self.nodes.processes(*TITLES[victim]):
            with suppress(psutil.NoSuchProcess):
                (processes[-1] if victim == "driver" else self.rng.choice(processes)).kill()
        else:
            return None
        self.n_kills += 1
        print(f"kill {self.n_kills}: a {victim}, with {len(self.finished)} trials finished")
        return victim

    def check_that_nothing_is_lost(self):
        trials = table(self.workspace, "trials")
        assert len(self.finished.merge(trials)) == len(self.finished)
        assert trials.run_id.is_unique
        self.finished = trials[trials.state.isin(["complete", "pruned"])]

    def check_the_end(self):
        self.check_that_nothing_is_lost()
        workspace, trials = self.workspace, table(self.workspace, "trials")
        assert len(self.finished) == len(trials)
        assert (trials.phase == "search").sum() == self.n_trials
        assert not table(workspace, "metrics").duplicated(["run_id", "step", "name"]).any()
        assert table(workspace, "evaluations").query("split == 'test'").run_id.is_unique
        assert len(mlflow_runs(workspace)[1]) == len(trials) + 1
        assert_as_if_undisturbed(workspace, stored_runs(workspace), self.folder)
        print(f"Passed: {len(trials)} runs are as if undisturbed, after {self.n_kills} kills")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--executor", choices=["train", "actor"], default="train")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    configure_environment()
    torch.set_num_threads(1)
    with tempfile.TemporaryDirectory() as name:
        with cluster(Path(name, "nodes"), n_workers=2, cpus=1, gpus=0) as running:
            soak = Soak(Path(name), running, arguments)
            soak.until_done()
        soak.check_the_end()
