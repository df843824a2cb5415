"""Find a stored run's training data again, and with it train weights that were lost."""

import json
from contextlib import suppress

import torch

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import prepare
from raven_data.problem import DataError
from raven_platform.cli.opening import all_cores, resumable
from raven_platform.cli.output import duration, say
from raven_platform.data import sources_of
from raven_platform.errors import InputError
from raven_platform.job import Job
from raven_platform.stored_runs import spec_of
from raven_platform.study.sections import DataSettings
from raven_platform.workspace import Workspace
from raven_reports.store.folder import is_uri
from raven_reports.store.schema import Row
from raven_solvers.training import checkpoints


def training_data(run: Row, other_folder: str | None) -> Dataset | None:
    """Look where the run's data was, and then in a folder that the user has named."""
    settings = _data_settings(run)
    folders = [settings.folder]
    if settings.folder and is_uri(settings.folder):
        folders = []  # a workspace may be someone else's, so its addresses are never asked
    if settings.folder and other_folder:
        folders.append(other_folder)
    for folder in dict.fromkeys(folders):
        with suppress(DataError):
            sources = sources_of(settings.model_copy(update={"folder": folder}))
            if (dataset := prepare(sources, settings.size, all_cores())).name == run["dataset"]:
                return dataset
    return None


def recover_weights(
    workspace: Workspace, run: Row, device: torch.device, other_folder: str | None = None
) -> None:
    """Train the run again if its final checkpoint is missing or damaged."""
    name = checkpoints.final_name(run["run_id"])
    if checkpoints.load(workspace.checkpoints, name):
        return
    lost = f"{workspace.checkpoints}/{name} is missing or damaged"
    if not (dataset := training_data(run, other_folder)):
        raise InputError(
            f"{lost}. Restore it, or have it trained again by giving its training data "
            f"({run['dataset']}) to `platform evaluate {run['run_id']} --data`"
        )
    seconds = run["train_seconds"] + run["shared_seconds"]
    say(f"{lost}, so the run is trained again. That took {duration(seconds)} the first time.")
    workspace.migrate()
    n_threads = torch.get_num_threads()
    torch.set_num_threads(run["threads"] or 1)  # sums come out differently on other threads
    try:
        with resumable():
            list(Job(spec_of(run), dataset, _data_settings(run), workspace).run(device))
    finally:
        torch.set_num_threads(n_threads)


def _data_settings(run: Row) -> DataSettings:
    return DataSettings(**json.loads(run["config"])["data"])
