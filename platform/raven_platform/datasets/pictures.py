"""Find the pixels of a report's example problems, where that needs no download or preparation."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from os.path import expanduser
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from raven_data.cache.prepare import generated_name
from raven_data.families.archives import is_in_tar
from raven_data.families.files import FolderSource, with_only
from raven_data.families.sources import GeneratedSource, Source, readable
from raven_data.problem import DataError
from raven_data.records import fill, record_type, rule_labels
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.settings import DataSettings
from raven_reports.formats.gallery_page import Panels
from raven_reports.report.gallery import Problem
from raven_reports.store import Run


class PanelFinder:
    """Looks for validation problems where a run had them. Each folder is listed only once."""

    def __init__(self) -> None:
        self._sources: dict[str, list[Source]] = {}

    def __call__(self, run: Run, problems: Sequence[Problem]) -> dict[Problem, Panels]:
        """Return the panels of some problems of one layout, or none if the data is not at hand."""
        with suppress(DataError, OSError, ValidationError):
            if run.dataset not in self._sources:
                self._sources[run.dataset] = []  # stays if the data cannot be read
                self._sources[run.dataset] = _sources_at_hand(run)
            for source in self._sources[run.dataset]:
                if (source.layout, source.split) == (problems[0].layout, "val"):
                    if isinstance(source, FolderSource):
                        return {} if is_in_tar(source.directory) else _read(source, problems)
                    places = {each: source.position(each.number) for each in problems}
                    return {x: source.read(at).panels for x, at in places.items() if at is not None}
        return {}


def _sources_at_hand(run: Run) -> list[Source]:
    settings = DataSettings(**run.config.data)
    # No URI is asked, since the workspace may be someone else's. An archive would be read whole.
    if settings.folder is not None:
        return sources_of(settings) if Path(expanduser(settings.folder)).is_dir() else []
    sources = [each for each in sources_of(settings) if isinstance(each, GeneratedSource)]
    return list(sources) if generated_name(sources) == run.dataset else []


def _read(source: FolderSource, problems: Sequence[Problem]) -> dict[Problem, Panels]:
    """Read the problems, unless the folder now holds others under their numbers."""
    by_number = {source.number(at): name for at, name in enumerate(source.names)}
    if any(each.number not in by_number for each in problems):
        return {}
    names = [by_number[each.number] for each in problems]
    few = replace(source, directory=with_only(source.directory, names), names=names)
    found = {}
    with readable([few]) as (opened,):
        assert isinstance(opened, FolderSource)
        for at, stored in enumerate(problems):
            problem, layout = opened.read(at), opened.geometry
            record = np.zeros(1, record_type(layout, problem.panels.shape[-1]))[0]
            fill(record, stored.number, problem, layout)
            if problem.target != stored.target or not {*rule_labels(record)} <= {*stored.rules}:
                return {}
            found[stored] = problem.panels
    return found
