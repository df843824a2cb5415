"""What `sweep` and `train` both do before any training: find the data, and say what will run."""

from collections.abc import Iterator
from contextlib import contextmanager

import joblib

from raven_data.cache import prepare
from raven_data.layouts import LAYOUTS
from raven_data.prepared import Dataset
from raven_data.problem import SPLITS, Split
from raven_data.sources import Source
from raven_data.workers import Workers
from raven_platform.cli.output import errors, say, say_facts, with_progress_bar
from raven_platform.data import sources_of
from raven_platform.errors import InputError
from raven_platform.execution.placement import Device
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_solvers.solver import Profile

_MOST_WORKERS = 16  # each takes up to 200 MB, and the disk is the limit by then
_LABELS = {
    "rules": "rule labels (the .npz's meta_matrix, or PGM's relation_structure_encoded)",
    "objects": "object labels (the .xml beside each .npz; PGM has none)",
}


def default_profile(device: Device) -> Profile:
    return "gpu" if device == "cuda" else "laptop"


def announce(study: Study, where: str, **more: object) -> None:
    layouts = f" ({', '.join(study.data.layouts)})" if study.data.layouts else ""
    say_facts(
        {
            "Runs on": where,
            "Data": f"{study.data.folder or 'generated problems'}{layouts}",
            "Profile": study.profile,
            "Solver": study.solver.name,
            **more,
        }
    )


def announce_sweep(study: Study, where: str, **more: object) -> None:
    budget = (
        f"{study.search.trials} trials, then the best {study.confirm.candidates} "
        f"on {study.confirm.seeds} fresh seeds"
    )
    announce(study, where, **more, Study=f"{study.name}: {budget}")
    for key, parameter in study.space.parameters.items():
        say(f"{'':11}{key}: {parameter}")


def checked_sources(study: Study, needed: tuple[Split, ...] = SPLITS) -> list[Source]:
    sources = sources_of(study.data)
    present = {(source.layout, source.split) for source in sources}
    for layout in dict.fromkeys(source.layout for source in sources):
        for split in needed:
            if (layout, split) not in present:
                raise InputError(
                    f"{study.data.folder}: {layout} has no {split} problems; "
                    "add some, or leave it out with --layout"
                )
        for params in study.space.corners():
            try:
                study.settings(params)[0].check_layout(LAYOUTS[layout])
            except ValueError as error:
                raise InputError(str(error)) from error
    return sources


def all_cores() -> Workers:
    return Workers(min(joblib.cpu_count(), _MOST_WORKERS), with_progress_bar)


def prepared(sources: list[Source], size: int) -> Dataset:
    dataset = prepare(sources, size, all_cores())
    say_facts({"Dataset": dataset})
    return dataset


def prepared_for(study: Study, sources: list[Source]) -> Dataset:
    dataset = prepared(sources, study.data.size)
    for params in study.space.corners():
        for label in sorted(study.settings(params)[0].labels_needed()):
            if lacking := [
                each.layout for each in dataset.split("train") if label not in each.labels
            ]:
                raise InputError(
                    f"with these settings {study.solver.name} needs {_LABELS[label]}, "
                    f"which some or all problems of {', '.join(lacking)} lack"
                )
    return dataset


@contextmanager
def resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        errors.print("\nStopped. Repeat the command to go on from the last checkpoints.")
        raise


def mirror_now(workspace: Workspace, prefix: str) -> None:
    from raven_platform.tracking.mirror import try_to_mirror

    if trouble := try_to_mirror(workspace, prefix):
        errors.print(f"MLflow is behind ({trouble}). Nothing is lost: `platform ui` catches it up.")
