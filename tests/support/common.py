"""Small studies and files that many tests share."""

import importlib
import inspect
from dataclasses import replace
from functools import wraps
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import torch

from raven_data.cache.prepare import prepare
from raven_data.families.layouts import LAYOUTS
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from raven_platform.datasets.prepare import sources_of
from raven_platform.driver.plan import Plan, Task
from raven_platform.driver.run import Driver
from raven_platform.events import ignore
from raven_platform.execution.executor import Executor
from raven_platform.execution.resources import Placement
from raven_platform.runs.job import Job
from raven_platform.runs.loading import spec_of
from raven_platform.study.load import load_study, single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_platform.study.settings import DataSettings
from raven_platform.study.study import Study
from raven_platform.trials.comparison import Comparison
from raven_platform.trials.confirmation import confirming_trials
from raven_platform.trials.search import Search
from raven_platform.workspace.workspace import Workspace
from raven_solvers.models.johnny.model import Johnny
from raven_solvers.plugins import modules
from raven_solvers.plugins.loading import LOADED, load_plugin
from raven_solvers.registry import SOLVERS
from raven_solvers.training import checkpoints

REPOSITORY = Path(__file__).parents[2]
ACT3 = str(REPOSITORY / "search_spaces/act3.yaml")
EXAMPLE = REPOSITORY / "examples/feature_net"
CPU = torch.device("cpu")
_TINY_VIT = {"model.stem": "patches", "model.patch": 8, "model.width": 8}
# By family: how its laptop model must change to be tiny, and to take TINY's panels.
TINY_MODELS = {
    "johnny": _TINY_VIT,
    "rs-tran": _TINY_VIT,
    "scl": {"model.features": 8, "model.groups": 2, "model.expert_width": 16},
    "copinet": {"model.channels": 4},
    "wren": {"model.width": 16, "model.rule_weight": 1},
    "options-only": {},
    "resnet": {"model.channels": 8},
    "resnet-drt": {"model.channels": 8},
    "sran": {"model.channels": 4},
    "savir-t": {"model.channels": 4},
    "len": {"model.width": 8},
    "mxgnet": {"model.channels": 8},
    "triple-cfn-like": _TINY_VIT,
    "alans": {},
    "predrnet": {},
    "rel-base": {},
    "mrnet": {"model.channels": 8, "model.width": 16},
    "rs-cnn": {"model.channels": 8, "model.width": 16},
}
TINY = {
    "data.count": 200,
    "data.size": 16,
    "train.steps": 10,
    "train.batch_size": 4,
    "train.validations": 5,
    "train.late_start": 0.8,
}


def assignments(settings=None, solver="johnny-act3"):
    model = TINY_MODELS[SOLVERS[solver].family.name] if solver in SOLVERS else {}
    return [f"{key}={value}" for key, value in (TINY | model | (settings or {})).items()]


def tiny_flags(settings=None, solver="johnny-act3"):
    return [word for each in assignments(settings, solver) for word in ("--set", each)]


def tiny_study(file=ACT3, settings=None, solver="johnny-act3"):
    return load_study(str(file), "laptop", assignment_layer(assignments(settings, solver)))


def tiny_setup(*given, **named):
    return tiny_study(*given, **named).setup


def load_setup(*given):
    return load_study(*given).setup


def tiny_job(dataset, workspace, settings=None, solver="johnny-act3", seed=0):
    setup = single_run_setup(solver, "laptop", assignment_layer(assignments(settings, solver)))
    return Job.of(setup, {}, dataset, seed, workspace)


def finish(job):
    *_, run = job.run(CPU)
    return run


INLINE = Placement(executor="inline", cpus=1, gpus=0, workers=1, parallel=1, on_cluster=False)


def driver_of(plan, workspace):
    """The real driver with the inline executor, for tests that take its steps one by one."""
    placement = replace(INLINE, limits=plan.study.setup.resources.limits)
    return Driver(plan, workspace, Executor(placement), ignore)


class Sweep:
    """One launch of a sweep, whose queues a test works through itself."""

    def __init__(self, setup, dataset, workspace):
        study = Study.of(setup)
        self.task = Task(study.cells[0], dataset, dataset)
        self.driver = driver_of(Plan(study, (self.task,)), workspace)
        self.context = self.driver.context(setup.identify(dataset), setup.name)
        self.setup, self.dataset, self.workspace = setup, dataset, workspace
        self.log = self.context.log

    def job(self, params, seed):
        return Job.of(self.setup, params, self.dataset, seed, self.workspace)

    def search(self):
        return Search(self.context, self.setup, self.job)

    def confirmation(self):
        planned = confirming_trials(self.log, self.setup, self.job)
        return Comparison(self.context, planned, self.setup.confirms)


def work_through(queue):
    """Train a queue's trials with the inline executor, and return those that needed it."""
    with patch.object(queue, "end", wraps=queue.end) as end:
        Executor(INLINE).train(queue)
    return [call.args[0] for call in end.call_args_list]


def stored_runs(workspace, run_ids=None):
    return workspace.results.runs(workspace.results.run_ids() if run_ids is None else run_ids)


def final_weights(workspace, run_id):
    return checkpoints.load(workspace.checkpoints, checkpoints.final_name(run_id)).best_weights


def same_weights(first, second):
    assert first
    assert first.keys() == second.keys()
    return all(torch.equal(first[name], second[name]) for name in first)


def retrained(run, folder):
    """A workspace in which a stored run was trained anew, by one worker and undisturbed."""
    settings = run.config.data
    settings = DataSettings(**settings | {"folder": settings["folder"] and str(folder / "data")})
    workspace = Workspace.create(str(folder / "undisturbed"))
    finish(Job(spec_of(run), prepare(sources_of(settings), settings.size), settings, workspace))
    return workspace


def assert_as_if_undisturbed(workspace, runs, folder):
    assert runs
    for run in runs:
        undisturbed, run_id = retrained(run, folder), run.run_id
        ours, theirs = (
            [(row.step, row.name, row.value) for row in each.results.metrics(run_id)]
            for each in (workspace, undisturbed)
        )
        # A pruned run stops early, and may have been killed between its curve and its row.
        last_step = max([run.steps, *(step for step, _, _ in ours)])
        assert last_step > 0
        assert ours == [point for point in theirs if point[0] <= last_step]
        if run.status == "complete":
            assert run.val_accuracy == undisturbed.results.run(run_id).val_accuracy
            assert same_weights(
                final_weights(workspace, run_id), final_weights(undisturbed, run_id)
            )


def table(workspace, name):
    """As a user reads it."""
    return pd.read_parquet(f"{workspace.folder}/results/{name}")


def zero(path, start, count):
    """Damage a file and keep its size. A negative start counts from the end."""
    content = bytearray(path.read_bytes())
    start %= len(content)
    assert any(content[start : start + count])
    content[start : start + count] = bytes(len(content[start : start + count]))
    path.write_bytes(content)


def forget_plugins():
    """As the next command would have, being a new process."""
    LOADED.clear()
    load_plugin.cache_clear()
    modules._seen.clear()
    importlib.invalidate_caches()


def write_dataset(root, count=10, layout="center_single", seed=0):
    """Files in the generators' format. Whatever the folder's name, they show Center problems."""
    folder = root / layout
    folder.mkdir(parents=True)
    for number in range(count):
        problem = make_puzzle(Recipe(seed=seed), LAYOUTS["center_single"], number).drawn(160)
        np.savez(
            folder / f"RAVEN_{number}_{split_of(number)}.npz",
            image=problem.panels,
            target=problem.target,
            predict=problem.target,
            meta_matrix=problem.rule_matrix,
        )
    return folder


def replace_losses(monkeypatch, function):
    """Give Johnny the losses that `function` makes, which is passed a way to get his own."""
    own = inspect.unwrap(Johnny.losses)
    monkeypatch.setattr(
        Johnny, "losses", wraps(own)(lambda *x, **y: function(lambda: own(*x, **y)))
    )
