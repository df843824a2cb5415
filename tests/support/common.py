"""Small studies and files that many tests share."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from raven_data.cache.prepare import prepare
from raven_data.families.layouts import LAYOUTS
from raven_data.generator.puzzle import Recipe, make_puzzle, split_of
from raven_platform.data import sources_of
from raven_platform.job import Job
from raven_platform.search.campaign import Context
from raven_platform.search.ledger import Ledger
from raven_platform.stored_runs import spec_of
from raven_platform.study.layers import assignment_layer
from raven_platform.study.load import load_study, single_run_study
from raven_platform.study.sections import DataSettings
from raven_platform.workspace import Workspace
from raven_solvers.plugins import modules
from raven_solvers.plugins.loading import LOADED, load_plugin
from raven_solvers.registry import SOLVERS
from raven_solvers.training import checkpoints

REPOSITORY = Path(__file__).parents[2]
ACT3 = str(REPOSITORY / "search_spaces/act3.yaml")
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
    "alans": {},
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


def tiny_job(dataset, workspace, settings=None, solver="johnny-act3", seed=0):
    study = single_run_study(solver, "laptop", assignment_layer(assignments(settings, solver)))
    return Job(study.spec({}, dataset, seed), dataset, study.data, workspace)


def finish(job):
    *_, run = job.run(CPU)
    return run


def context_of(study, dataset, workspace):
    ledger = Ledger(workspace.results, study.identify(dataset), study.name)
    return Context(study, dataset, workspace, ledger, lambda trial: None, lambda trial: None)


def work_through(campaign):
    """Train a campaign's trials one by one in this process. Returns those that needed it."""
    taken = []
    while trial := campaign.take():
        taken.append(trial)
        for _ in campaign.job(trial).run(CPU):
            if not campaign.follow(trial):
                break
        campaign.end(trial, crash=None)
    return taken


def final_weights(workspace, run_id):
    return checkpoints.load(workspace.checkpoints, checkpoints.final_name(run_id)).best_weights


def same_weights(first, second):
    assert first
    assert first.keys() == second.keys()
    return all(torch.equal(first[name], second[name]) for name in first)


def retrained(run, folder):
    """A workspace in which a stored run was trained anew, by one worker and undisturbed."""
    settings = json.loads(run["config"])["data"]
    settings = DataSettings(**settings | {"folder": settings["folder"] and str(folder / "data")})
    workspace = Workspace.create(str(folder / "undisturbed"))
    finish(Job(spec_of(run), prepare(sources_of(settings), settings.size), settings, workspace))
    return workspace


def assert_as_if_undisturbed(workspace, runs, folder):
    assert runs
    for run in runs:
        undisturbed, run_id = retrained(run, folder), run["run_id"]
        ours, theirs = (
            [
                (row["step"], row["name"], row["value"])
                for row in each.results.get("metrics", run_id)
            ]
            for each in (workspace, undisturbed)
        )
        # A pruned run stops early, and may have been killed between its curve and its row.
        last_step = max([run["steps"], *(step for step, _, _ in ours)])
        assert last_step > 0
        assert ours == [point for point in theirs if point[0] <= last_step]
        if run["status"] == "complete":
            assert run["val_accuracy"] == undisturbed.results.one("runs", run_id)["val_accuracy"]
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
