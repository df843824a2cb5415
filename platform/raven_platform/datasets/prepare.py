"""Find the problems that a study's data settings name, and prepare them on all cores."""

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers, n_workers
from raven_data.families.directories import Directory
from raven_data.families.sources import Source, folder_sources, generated_layouts, generated_sources
from raven_data.problem import DataError, Split
from raven_platform.datasets.download import directory_at_uri
from raven_platform.events import Notice, OnEvent, Preparing
from raven_platform.study.settings import DataSettings
from raven_reports.store import is_uri

# Per layout. More would slow each validation, to refine an error that is under 0.7 points.
_MOST_GENERATED_HELD_OUT = 5000

RESIZED_APART = (
    "Problems that were trained on are known by their pixels, which resizing changes. If the "
    "training and the scored files were resized differently, such problems may be counted."
)


def sources_of(settings: DataSettings, *, lenient: bool = False) -> list[Source]:
    """Return a source for each layout and split, cut to the settings' limits.

    If `lenient`, a folder need have only one of the layouts.
    """
    most_held_out = settings.max_held_out
    if settings.folder is None:
        layouts = generated_layouts(settings.recipe, settings.layouts, default=("center_single",))
        sources = generated_sources(settings.recipe, layouts, settings.count)
        most_held_out = most_held_out or _MOST_GENERATED_HELD_OUT
    else:
        if keys := sorted(settings.identity().keys() & {"style", "generalization", "distraction"}):
            raise DataError(f"data.{keys[0]} is for generated problems; leave out it or --data")
        sources = folder_sources(_place(settings.folder), settings.layouts, lenient=lenient)
    most = {"train": settings.max_train, "val": most_held_out, "test": most_held_out}
    return [source.cut(range(most[source.split] or len(source))) for source in sources]


def check_splits(settings: DataSettings, sources: list[Source], needed: Iterable[Split]) -> None:
    present = {(source.layout, source.split) for source in sources}
    for layout, split in product(dict.fromkeys(source.layout for source in sources), needed):
        if (layout, split) not in present:
            raise DataError(
                f"{settings.folder}: {layout} has no {split} problems; "
                "add some, or leave it out with --layout"
            )


def all_cores(on_event: OnEvent) -> Workers:
    """Return workers that use every core, and tell of their progress."""

    def track(results: Iterable[Any], description: str, total: int) -> Iterator[Any]:
        for done, result in enumerate(results, start=1):
            on_event(Preparing(description, done, total))
            yield result

    return Workers(n_workers(), track)


def prepared(sources: list[Source], size: int, on_event: OnEvent) -> Dataset:
    dataset = prepare(sources, size, all_cores(on_event))
    on_event(Notice(str(dataset), "Dataset"))
    return dataset


def _place(folder: str) -> Path | Directory:
    if is_uri(folder):
        return directory_at_uri(folder)
    return Path(os.path.expanduser(folder)).absolute()
