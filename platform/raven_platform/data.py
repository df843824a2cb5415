"""From a study's data settings to prepared data."""

from pathlib import Path

from raven_data.sources import Source, folder_sources, generated_sources
from raven_platform.study.sections import DataSettings


def sources_of(settings: DataSettings) -> list[Source]:
    if settings.folder is None:
        return generated_sources(settings.layouts, settings.count, settings.seed)
    return folder_sources(Path(settings.folder).expanduser().absolute(), settings.layouts)
