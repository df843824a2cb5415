"""Make the training batches, and decide which problems come at which step."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import zip_longest
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from raven_data.cache.dataset import Part
from raven_data.families.layouts import Layout
from raven_data.problem import N_CONTEXT, N_OPTIONS, N_PANELS
from raven_data.records import Records
from raven_data.scene_records import Rows
from raven_solvers.model import Batch, Panels
from raven_solvers.settings import TrainSettings
from raven_solvers.training.augmentation import (
    drawn_symmetries,
    jittered,
    reflect_objects,
    reflected,
)
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.problems import Pixels, Problems
from raven_solvers.training.streams import stream
from raven_solvers.training.transfer import free_memory, sent

_BYTES_AT_ONCE = 2**28
_MOST_STEPS_AT_ONCE = 16


def to_ink(pixels: Pixels) -> Panels:
    """Convert bytes, where 255 is white, to floats from 0 (white) to 1 (black)."""
    return (255 - pixels).float().div_(255)


def to_pixels(ink: Float[Tensor, "size size"]) -> UInt8[Tensor, "size size"]:
    """Convert ink back to bytes, where 255 is white."""
    return (255 - 255 * ink).round().byte()


class _Fetched(NamedTuple):
    """Holds the problems of some steps in the host's memory, before they go to the device."""

    records: Records
    parts: Rows  # which part each problem is from
    parcels: dict[int, Tensor]  # by part


class Batches:
    """Gives the batch of any step, from an endless run of shuffled epochs over all layouts."""

    def __init__(
        self,
        parts: Sequence[Part],
        settings: TrainSettings,
        seed: int,
        device: torch.device,
        team: Team = ALONE,
    ) -> None:
        self._settings, self._seed, self._device = settings, seed, device
        self._own = team.part(settings.batch_size)
        self._problems = [Problems(part, device) for part in parts]
        if sum(each.pixel_bytes for each in self._problems) < free_memory(device) / 4:
            for problems in self._problems:
                problems.keep_on_device()
        self._starts = np.cumsum([0, *(part.count for part in parts)])
        self._n_at_once = max(
            1, _BYTES_AT_ONCE // (settings.batch_size * N_PANELS * parts[0].size ** 2)
        )
        self._epoch = -1
        self._order = np.empty(0, int)

    def at(self, step: int) -> Batch:
        """Return this worker's part of one step's batch."""
        steps = range(step, step + 1)
        return next(self._on_device(steps, self._fetch(steps)))

    def over(self, steps: range) -> Iterator[Batch]:
        """Yield the batches of these steps.

        A GPU draws several steps' problems at once, while a thread fetches the next ones.
        """
        if self._device.type == "cpu":
            yield from map(self.at, steps)
            return
        count = min(self._n_at_once, _MOST_STEPS_AT_ONCE)
        lots = [steps[start : start + count] for start in range(0, len(steps), count)]
        with ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(self._fetch, lots[0])
            for lot, following in zip_longest(lots, lots[1:]):
                fetched = ahead.result()
                if following:
                    ahead = thread.submit(self._fetch, following)
                yield from self._on_device(lot, fetched)

    def _fetch(self, steps: range) -> _Fetched:
        size = self._settings.batch_size
        places = (size * np.array(steps)[:, None] + np.arange(size)[self._own]).flatten()
        problems = self._problems_at(places)
        parts = self._starts.searchsorted(problems, "right") - 1
        records, parcels = np.empty(len(places), self._problems[0].label_type), {}
        for part in np.unique(parts).tolist():
            rows = problems[parts == part] - self._starts[part]
            records[parts == part], parcels[part] = self._problems[part].fetch(rows)
        return _Fetched(records, parts, parcels)

    def _on_device(self, steps: range, fetched: _Fetched) -> Iterator[Batch]:
        records, parts, parcels = fetched
        by_part = torch.cat([self._problems[part].pixels(each) for part, each in parcels.items()])
        order = torch.from_numpy(parts.argsort(kind="stable").argsort())
        pixels = by_part.index_select(0, sent(order, self._device))
        count = len(records) // len(steps)
        for index, step in enumerate(steps):
            own = slice(index * count, (index + 1) * count)
            layouts = [self._problems[part].layout for part in parts[own].tolist()]
            yield self._augmented(step, to_ink(pixels[own]), records[own], layouts)

    def _augmented(
        self, step: int, panels: Panels, records: Records, layouts: list[Layout]
    ) -> Batch:
        settings, targets = self._settings, torch.tensor(records["target"].tolist())
        rng = stream(self._seed, "augmentation", step)
        if settings.augment:
            draws = torch.rand(settings.batch_size, N_PANELS, generator=rng)[self._own]
            symmetries = drawn_symmetries(layouts, draws)
            panels = reflected(panels, symmetries)
            reflect_objects(records, layouts, symmetries)
        if settings.jitter:
            draws = torch.rand(4, settings.batch_size, generator=rng)[:, self._own]
            panels = jittered(panels, settings.jitter, draws)
        if settings.wrong_options < N_OPTIONS - 1:
            kept = torch.tensor([_seen_options(each, settings.wrong_options) for each in records])
            places = torch.cat([torch.arange(N_CONTEXT).expand(len(kept), -1), N_CONTEXT + kept], 1)
            panels = panels.take_along_dim(sent(places, self._device)[:, :, None, None], dim=1)
            targets = (kept < targets[:, None]).sum(1)
        return Batch(panels, sent(targets, self._device), records, layouts)

    def _problems_at(self, places: Rows) -> Rows:
        """Return which problems, numbered over all parts, come at these places of the run."""
        total = int(self._starts[-1])
        epochs, offsets = np.divmod(places, total)
        problems = np.empty_like(places)
        for epoch in np.unique(epochs).tolist():
            if epoch != self._epoch:
                rng = stream(self._seed, "order", epoch)
                self._epoch, self._order = epoch, torch.randperm(total, generator=rng).numpy()
            problems[epochs == epoch] = self._order[offsets[epochs == epoch]]
        return problems


def _seen_options(record: np.void, n_wrong: int) -> list[int]:
    """Return the options that training sees: the answer and `n_wrong` others.

    They are the same for a problem in every epoch and run, and a larger count only adds to them.
    """
    target = int(record["target"])
    wrong = [option for option in range(N_OPTIONS) if option != target]
    Random(int(record["number"])).shuffle(wrong)
    return sorted([target, *wrong[:n_wrong]])
