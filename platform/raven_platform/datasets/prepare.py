"""Find the problems that a study's data settings name, and prepare them on all cores."""

import os
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import Path
from typing import Any

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Track, Workers, n_workers
from raven_data.families.directories import Directory
from raven_data.families.files import FolderSource
from raven_data.families.parquet import absent_shards
from raven_data.families.sources import Source, folder_sources, generated_layouts, generated_sources
from raven_data.problem import FULL_SIZE, DataError, Split
from raven_platform.datasets.download import directory_at_uri
from raven_platform.events import Notice, OnEvent, Preparing, ignore
from raven_platform.machine import cores
from raven_platform.study.settings import DataSettings
from raven_reports.store import is_uri

# Per layout. More would slow each validation, to refine an error that is under 0.7 points.
_MOST_GENERATED_HELD_OUT = 5000

RESIZED_APART = (
    "Problems that were trained on are known by their pixels, which resizing changes. If the "
    "training and the scored files were resized differently, such problems may be counted."
)


def may_be_resized_apart(train: Dataset, scored: Dataset) -> bool:
    """Return whether one problem may have other pixels in training than where it is scored."""
    sizes = {part.size_in_files for part in (*train.parts, *scored.parts)}
    return len(sizes) > 1 or (sizes != {FULL_SIZE} and train.name != scored.name)


def sources_of(
    settings: DataSettings, on_event: OnEvent = ignore, *, lenient: bool = False
) -> list[Source]:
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
        track = _tracker(on_event)
        place = _place(settings.folder, track)
        sources = folder_sources(place, settings.layouts, lenient=lenient, track=track)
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


def _tracker(on_event: OnEvent) -> Track:
    def track(results: Iterable[Any], description: str, total: int) -> Iterator[Any]:
        for done, result in enumerate(results, start=1):
            on_event(Preparing(description, done, total))
            yield result

    return track


def all_cores(on_event: OnEvent) -> Workers:
    """Return workers that use every core, and tell of their progress."""
    return Workers(min(n_workers(), cores()), _tracker(on_event))


def prepared(sources: list[Source], size: int, on_event: OnEvent) -> Dataset:
    for source in sources:
        if isinstance(source, FolderSource) and (gap := absent_shards(source.file(0))):
            on_event(Notice(gap))
    dataset = prepare(sources, size, all_cores(on_event))
    on_event(Notice(str(dataset), "Dataset"))
    return dataset


def _place(folder: str, track: Track) -> Path | Directory:
    if is_uri(folder):
        return directory_at_uri(folder, track)
    return Path(os.path.expanduser(folder)).absolute()
