"""Find all that a run's weights were trained on, through the runs that it started from too."""

from collections.abc import Iterable
from contextlib import suppress

import numpy as np

from raven_data.cache.contexts import TrainingContexts
from raven_data.cache.dataset import Dataset, Part
from raven_data.problem import DataError
from raven_platform.datasets.prepare import prepared, sources_of
from raven_platform.datasets.trained_on import store_contexts, stored_contexts, was_resized
from raven_platform.errors import InputError
from raven_platform.events import ignore
from raven_platform.study.settings import DataSettings
from raven_platform.study.setup import Setup
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Run, is_uri
from raven_solvers.training.spec import RunSpec
from raven_solvers.training.streams import seeded_globals
from raven_solvers.training.warm_start import adopt, earlier_weights


def contexts_of(workspace: Workspace, run: Run, folder: str | None) -> TrainingContexts | None:
    """Return the contexts that the run or its ancestors trained on, or None if some are lost."""
    own = stored_contexts(workspace, run.dataset, run.config.size)
    if not own and (trained := training_data(run, folder)):
        store_contexts(workspace, trained)
        own = TrainingContexts.of(trained)
    if not (own and (start := run.config.train.get("start_from"))):
        return own
    parent = workspace.results.run(start)
    if not (parent and (inherited := contexts_of(workspace, parent, folder))):
        return None
    stored = np.concatenate([own.stored, inherited.stored])
    return TrainingContexts(stored, own.on_demand + inherited.on_demand)


def trained_on_resized_files(workspace: Workspace, run: Run) -> bool:
    """Return whether the run or an ancestor did, as was noted along with their contexts."""
    if was_resized(workspace, run.dataset):
        return True
    start = run.config.train.get("start_from")
    parent = workspace.results.run(start) if start else None
    return parent is not None and trained_on_resized_files(workspace, parent)


def training_data(run: Run, other_folder: str | None) -> Dataset | None:
    """Look where the run's data was, and then in a folder that the user has named."""
    settings = DataSettings(**run.config.data)
    folders = [settings.folder]
    if settings.folder and is_uri(settings.folder):
        folders = []  # a workspace may be someone else's, so its addresses are never asked
    if settings.folder and other_folder:
        folders.append(other_folder)
    for folder in dict.fromkeys(folders):
        with suppress(DataError):
            sources = sources_of(settings.model_copy(update={"folder": folder}))
            if (dataset := prepared(sources, settings.size, ignore)).name == run.dataset:
                return dataset
    return None


def check_starts(workspace: Workspace, setup: Setup, train: Dataset, test: Dataset) -> None:
    """Refuse a `train.start_from` that does not fit, or that has trained on held-out problems."""
    if not (setup.fixed.get("train.start_from") or "train.start_from" in setup.space.parameters):
        return
    specs = (setup.spec(params, train, 0) for params in setup.space.corners())
    for spec in {(each.train.start_from, each.model): each for each in specs}.values():
        if spec.train.start_from:
            _check_start(workspace, spec, (train, test))


def _check_start(workspace: Workspace, spec: RunSpec, datasets: Iterable[Dataset]) -> None:
    run = workspace.results.run(start := spec.train.start_from)
    if not (run and run.status == "complete"):
        raise InputError(f"train.start_from: {workspace.folder} has no complete run {start}")
    if run.config.size != spec.size:
        raise InputError(f"train.start_from: run {start} needs data.size={run.config.size}")
    try:
        with seeded_globals(0):
            model = spec.family.build(spec.model, spec.size)
        adopt(model, earlier_weights(workspace.checkpoints, start))
    except ValueError as error:
        raise InputError(str(error)) from error
    if not (contexts := contexts_of(workspace, run, None)):
        raise InputError(
            f"train.start_from: the problems that run {start} trained on cannot be found, so "
            "they might be counted in a score. Evaluate it once with --data naming them"
        )
    for dataset in dict.fromkeys(datasets):
        for part in (each for each in dataset.parts if each.split != "train"):
            if count := _newly_marked(contexts, part, dataset):
                raise InputError(
                    f"train.start_from: run {start} has trained on {count:,} of the {part.split} "
                    f"problems of {part.layout} in {dataset.name}; hold out other problems"
                )


def _newly_marked(contexts: TrainingContexts, part: Part, dataset: Dataset) -> int:
    return int((contexts.mark(part, dataset).trained_on & ~part.trained_on).sum())
