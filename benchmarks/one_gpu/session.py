"""What the steps of a half hour share: a folder, the figures so far, and the settings."""

import json
import multiprocessing
import traceback
from collections.abc import Callable, Mapping
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import torch

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers, n_workers
from raven_platform.datasets.prepare import sources_of
from raven_platform.study.load import single_run_setup
from raven_platform.study.overrides import assignment_layer
from raven_platform.study.settings import DataSettings
from raven_platform.study.setup import Setup
from raven_platform.workspace.workspace import Workspace
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import Profile

Figures = dict[str, Any]

FIGURES = "figures.jsonl"
# A model's setting is meant for the solvers that have it.
REHEARSAL = [
    *("data.layouts=Center,O-IG", "data.count=20", "data.size=32"),
    *("model.patch=16", "model.width=8", "model.heads=2", "model.channels=8"),
    *("model.encoder_depth=2", "model.reasoner_depth=1", "model.crop_size=16"),
    *("model.stages=2", "model.blocks=1", "model.convolutions=3", "model.line_depth=1"),
    "model.reasoner_channels=4",
    *("train.batch_size=2", "train.validations=2", "train.compile=false"),
]


@dataclass
class Session:
    folder: Path
    device: torch.device
    assignments: list[str]
    n_jobs: int
    faults: list[str] = field(default_factory=list)

    @property
    def workspace(self) -> Workspace:
        return Workspace.create(str(self.folder / "workspace"))

    def study(self, solver: str, changes: Mapping[str, object], profile: Profile = "gpu") -> Setup:
        fields = SOLVERS[solver].family.settings.model_fields
        stated = [
            each
            for each in self.assignments
            if not each.startswith("model.") or each[len("model.") : each.index("=")] in fields
        ]
        own = assignment_layer([f"{key}={value}" for key, value in changes.items()])
        return single_run_setup(solver, profile, own | assignment_layer(stated))

    def figures(self) -> dict[str, Figures]:
        path = self.folder / FIGURES
        lines = path.read_bytes().splitlines() if path.exists() else []
        return dict(map(json.loads, lines))

    def lacks(self, name: str) -> bool:
        """Return whether these figures were never taken, or ended in an error."""
        figures = self.figures()
        return name not in figures or "error" in figures[name]

    def record(self, name: str, figures: Figures) -> None:
        """Append a line, so that several commands may work at once."""
        line = json.dumps([name, figures])
        print(line, flush=True)
        self.folder.mkdir(parents=True, exist_ok=True)
        with (self.folder / FIGURES).open("a", encoding="utf-8") as file:
            file.write(f"{line}\n")
        if "error" in figures:
            self.faults.append(name)

    def record_apart(self, tasks: Mapping[str, Callable[[], Figures]]) -> None:
        """Do the tasks in order, several at once.

        Each has a new process, since one fault of CUDA's spoils all later work in its process.
        """

        def record(name: str) -> None:
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
                self.record(name, attempted(process.submit(tasks[name]).result))

        if self.n_jobs == 1:
            for name, work in tasks.items():
                self.record(name, attempted(work))
        else:
            with ThreadPoolExecutor(self.n_jobs) as threads:
                list(threads.map(record, tasks))


def attempted(work: Callable[[], Figures]) -> Figures:
    """One fault must not cost the rest of the time."""
    try:
        return work()
    except Exception:
        return {"error": traceback.format_exc()}


@cache
def dataset_of(settings: DataSettings) -> Dataset:
    return prepare(sources_of(settings), settings.size, Workers(n_workers()))
