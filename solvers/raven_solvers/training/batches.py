"""Training batches: which problems come at which step."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from random import Random
from typing import NamedTuple

import numpy as np
import torch
from jaxtyping import Float, UInt8
from torch import Tensor

from raven_data.layouts import LAYOUTS, Layout
from raven_data.prepared import Part
from raven_data.problem import N_CONTEXT, N_OPTIONS, N_PANELS
from raven_solvers.interface import Batch, Panels, Targets
from raven_solvers.settings import TrainSettings
from raven_solvers.team import ALONE, Team
from raven_solvers.training.augmentation import jittered, reflected
from raven_solvers.training.streams import stream
from raven_solvers.transfer import sent, staged


def to_ink(pixels: UInt8[Tensor, "batch 16 size size"]) -> Panels:
    return (255 - pixels).float().div_(255)


def to_pixels(ink: Float[Tensor, "size size"]) -> UInt8[Tensor, "size size"]:
    return (255 - 255 * ink).round().byte()


class Fetched(NamedTuple):
    """A batch in this machine's memory, before it goes to the device."""

    pixels: UInt8[Tensor, "batch 16 size size"]
    targets: Targets
    records: list[np.void]  # with the labels
    layouts: list[Layout]


class Batches:
    """An endless run of shuffled epochs over all layouts together, addressed by step."""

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
        self._records = [part.open() for part in parts]
        self._layouts = [LAYOUTS[part.layout] for part in parts]
        self._starts = [0, *accumulate(part.count for part in parts)]
        self._epoch = -1
        self._order = np.empty(0, int)

    def fetch(self, step: int) -> Fetched:
        batch_size = self._settings.batch_size
        places = range(step * batch_size, (step + 1) * batch_size)
        picks = [self._problem_at(place) for place in places[self._own]]
        records = [self._records[index][row] for index, row in picks]
        pixels = torch.from_numpy(np.stack([record["panels"] for record in records]))
        return Fetched(
            pixels=staged(pixels, self._device),
            targets=torch.tensor([int(record["target"]) for record in records]),
            records=records,
            layouts=[self._layouts[index] for index, _ in picks],
        )

    def at(self, step: int) -> Batch:
        return self._on_device(step, self.fetch(step))

    def over(self, steps: range) -> Iterator[Batch]:
        """For a GPU, a thread fetches one step ahead."""
        if self._device.type == "cpu":
            yield from map(self.at, steps)
            return
        with ThreadPoolExecutor(1) as thread:
            ahead = thread.submit(self.fetch, steps.start)
            for step in steps:
                fetched, ahead = ahead.result(), thread.submit(self.fetch, step + 1)
                yield self._on_device(step, fetched)

    def _on_device(self, step: int, fetched: Fetched) -> Batch:
        """Bytes travel, and are converted and augmented there."""
        settings = self._settings
        pixels, targets, records, layouts = fetched
        panels = to_ink(sent(pixels, self._device))
        rng = stream(self._seed, "augmentation", step)
        if settings.augment:
            draws = torch.rand(settings.batch_size, N_PANELS, generator=rng)[self._own]
            panels = reflected(panels, layouts, draws)
        if settings.jitter:
            draws = torch.rand(4, settings.batch_size, generator=rng)[:, self._own]
            panels = jittered(panels, settings.jitter, draws)
        if settings.wrong_options < N_OPTIONS - 1:
            kept = torch.tensor([_seen_options(each, settings.wrong_options) for each in records])
            places = torch.cat([torch.arange(N_CONTEXT).expand(len(kept), -1), N_CONTEXT + kept], 1)
            panels = panels.take_along_dim(sent(places, self._device)[:, :, None, None], dim=1)
            targets = (kept < targets[:, None]).sum(1)
        return Batch(panels, sent(targets, self._device), records, layouts)

    def _problem_at(self, place: int) -> tuple[int, int]:
        """Which part, and which of its rows."""
        epoch, offset = divmod(place, self._starts[-1])
        if epoch != self._epoch:
            rng = stream(self._seed, "order", epoch)
            self._epoch, self._order = (
                epoch,
                torch.randperm(self._starts[-1], generator=rng).numpy(),
            )
        problem = int(self._order[offset])
        index = bisect_right(self._starts, problem) - 1
        return index, problem - self._starts[index]


def _seen_options(record: np.void, n_wrong: int) -> list[int]:
    """The same for a problem in every epoch and run; a larger count only adds to them."""
    target = int(record["target"])
    wrong = [option for option in range(N_OPTIONS) if option != target]
    Random(int(record["number"])).shuffle(wrong)
    return sorted([target, *wrong[:n_wrong]])
