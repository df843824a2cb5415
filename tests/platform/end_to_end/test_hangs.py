"""Trials that hang or run too long, under both executors."""

import time
from dataclasses import replace
from itertools import islice

import psutil
import pytest
import ray

from common import CPU, Sweep, assignments, load_setup, table, work_through
from processes import PATIENCE
from raven_platform.errors import WorkError
from raven_platform.events import ignore
from raven_platform.execution.ray_executor import RayExecutor
from raven_platform.execution.resources import Nodes, place
from raven_platform.study.overrides import assignment_layer
from raven_platform.workspace.workspace import Workspace

SOLVER = """
import ctypes
import os
import time
from pathlib import Path

import torch
from torch import nn

from raven_solvers import ModelSettings


class Settings(ModelSettings):
    fault: str = "none"
    folder: str = ""


class Model(nn.Module):
    def __init__(self, settings, size):
        super().__init__()
        self.settings, self.n_steps = settings, 0
        self.judge = nn.Linear(size * size, 1)

    def forward(self, panels):
        self.n_steps += self.training
        fault = self.settings.fault
        if "RAY_JOB_ID" in os.environ:
            if fault == "slow":
                time.sleep(1)
            # By now the first batches, which are given longer, are over.
            if self.n_steps > 2 and fault == "gil" and self.training:
                self.hold_the_gil()
            if self.n_steps > 2 and fault == "team" and not self.training:
                if torch.distributed.get_rank() == 1:
                    self.sleep_for_ever()
        return self.judge(panels[:, 8:].flatten(2)).squeeze(2)

    def hold_the_gil(self):
        self.leave_pid()
        lock = ctypes.create_string_buffer(64)
        for _ in range(2):
            ctypes.PyDLL(None).pthread_mutex_lock(lock)

    def sleep_for_ever(self):
        self.leave_pid()
        time.sleep(1e6)

    def leave_pid(self):
        time.sleep(0.5)
        Path(self.settings.folder, f"{os.getpid()}.pid").touch()
"""


def context_with(faults, settings, dataset, workspace, folder):
    (folder / "faulty.py").write_text(SOLVER)
    (folder / "study.yaml").write_text(
        f"solver: faulty.py\nspace: {{model.fault: {{choices: {faults}}}}}"
    )
    common = {"model.folder": folder, "search.min_survivors": 1, "resources.stall_minutes": 0.1}
    layer = assignment_layer(assignments(common | settings, "faulty.py"))
    return Sweep(load_setup(str(folder / "study.yaml"), "laptop", layer), dataset, workspace)


def run_search(context, folder, afterwards=lambda executor: None):
    """Return each run by its fault, once the hung processes and all reservations are gone."""
    study = context.setup
    node = Nodes("here", cpus=study.resources.workers, gpus=0)
    placement = place(study.resources, [node], "cpu", None, on_cluster=False)
    with RayExecutor(placement, study.resources, ignore) as executor:
        executor.train(context.search())
        (hung,) = folder.glob("*.pid")  # a second attempt would have left another
        deadline = time.monotonic() + PATIENCE
        while (
            psutil.pid_exists(int(hung.stem)) or ray.available_resources().get("CPU") != node.cpus
        ):
            assert time.monotonic() < deadline
            time.sleep(0.2)
        afterwards(executor)
    assert not list(folder.rglob("stopped-*"))
    return {
        trial.params["model.fault"]: context.workspace.results.run(trial.run_id)
        for trial in context.log.trials("search")
    }


def test_a_hung_and_an_overlong_trial_fail_and_the_search_goes_on(dataset, workspace, tmp_path):
    def context(hours):
        settings = {"resources.trial_hours": hours}
        return context_with(["none", "gil", "slow"], settings, dataset, workspace, tmp_path)

    # An earlier launch left the slow run at step 2, with its hour used up.
    slow = context(1).job({"model.fault": "slow"}, 0)
    *_, begun = islice(slow.run(CPU), 2)
    workspace.results.put_run(replace(begun, train_seconds=3600.0))
    before = table(workspace, "metrics")

    def with_other_code(executor):
        """Here too, to start Ray once: a worker's error and the cap must both end a search."""
        elsewhere = Workspace.create(str(tmp_path / "elsewhere"))
        other = replace(context(1).setup, code=(("mylab", "0123"),))
        with pytest.raises(WorkError, match="mylab is not the version that this command started"):
            executor.train(Sweep(other, dataset, workspace).search())

        executor._hours = 1e-9
        with pytest.raises(WorkError, match=r"stopped at the cap of resources\.hours"):
            executor.train(Sweep(replace(other, code=()), dataset, elsewhere).search())

    runs = run_search(context(1), tmp_path, with_other_code)
    assert [runs[each].status for each in ("none", "gil", "slow")] == [
        "complete",
        "failed",
        "failed",
    ]
    assert runs["gil"].error.startswith("stalled: ")
    assert runs["gil"].error.endswith(" in hold_the_gil")
    assert runs["slow"].error.startswith("timed out: the run used up resources.trial_hours=1")

    assert not context(1).search().has_work()
    assert [each.params for each in work_through(context(2).search())] == [{"model.fault": "slow"}]
    assert slow.stored_run().status == "complete"
    # A step that was trained again would bear a later time.
    assert len(before.merge(table(workspace, "metrics"))) == len(before) > 0


def test_one_worker_that_hangs_in_validation_fails_its_team(dataset, workspace, tmp_path):
    settings = {"resources.workers": 2, "search.trials": 1}
    context = context_with(["team", "none"], settings, dataset, workspace, tmp_path)
    params = {"model.fault": "team"}
    run_id = context.job(params, 0).spec.run_id
    context.log.put(
        context.log.new_trial(phase="search", number=0, run_id=run_id, seed=0, params=params)
    )
    run = run_search(context, tmp_path)["team"]
    assert (run.status, run.steps) == ("failed", 2)
    assert run.error.startswith("stalled: ")
    assert run.error.partition("Worker 1: ")[2].endswith(" in sleep_for_ever")
