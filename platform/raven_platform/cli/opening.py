"""What `sweep` and `train` both do before any training: find the data, and say what will run."""

from collections.abc import Iterator
from contextlib import contextmanager

from raven_data.cache import prepare
from raven_data.prepared import Dataset
from raven_data.problem import SPLITS, Split
from raven_data.sources import Source
from raven_platform.cli.output import errors, say, say_facts, with_progress_bar
from raven_platform.data import sources_of
from raven_platform.errors import InputError
from raven_platform.execution.placement import Device
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_solvers.solver import Profile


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
    for source in sources:
        present = {split for _, split in source.index()}
        for split in needed:
            if split not in present:
                raise InputError(
                    f"{study.data.folder}: {source.layout} has no RAVEN_<k>_{split}.npz; "
                    "add some, or leave it out with --layout"
                )
    return sources


def prepared(sources: list[Source], size: int) -> Dataset:
    dataset = prepare(sources, size, with_progress_bar)
    say_facts({"Dataset": dataset})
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
