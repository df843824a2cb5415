"""What the slices of a half hour share: a folder, the figures so far, and the settings."""

import json
import time
import traceback
from collections.abc import Callable, Mapping
from dataclasses import dataclass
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

Figures = dict[str, Any]

FIGURES = "figures.json"
# A model's setting is meant for the solvers that have it.
REHEARSAL = [
    *("data.layouts=Center,O-IG", "data.count=20", "data.size=32"),
    *("model.patch=16", "model.width=8", "model.heads=2", "model.channels=8"),
    *("model.encoder_depth=2", "model.reasoner_depth=1", "model.crop_size=16"),
    *("model.stages=2", "model.blocks=1", "model.convolutions=3", "model.line_depth=1"),
    "model.reasoner_channels=4",
    *("train.batch_size=2", "train.validations=2", "train.compile=false"),
]


class SliceEnded(BaseException):
    """It is no Exception, which a run would record as its own failure."""


@dataclass
class Session:
    folder: Path
    device: torch.device
    assignments: list[str]
    deadline: float
    has_worked: bool = False

    @property
    def workspace(self) -> Workspace:
        return Workspace.create(str(self.folder / "workspace"))

    def study(self, solver: str, changes: Mapping[str, object] | None = None) -> Setup:
        fields = SOLVERS[solver].family.settings.model_fields
        stated = [
            each
            for each in self.assignments
            if not each.startswith("model.") or each[len("model.") : each.index("=")] in fields
        ]
        own = [f"{key}={value}" for key, value in (changes or {}).items()]
        # Validation is in eager fp32, and would otherwise take a third of the time.
        layer = assignment_layer(["data.max_held_out=2000"]) | assignment_layer(stated)
        return single_run_setup(solver, "gpu", layer | assignment_layer(own))

    def figures(self) -> dict[str, Figures]:
        path = self.folder / FIGURES
        return json.loads(path.read_bytes()) if path.exists() else {}

    def record(self, name: str, figures: Figures) -> None:
        print(f"{name}: {json.dumps(figures)}", flush=True)
        self._write(self.figures() | {name: figures})

    def forget_faults(self) -> None:
        self._write({name: each for name, each in self.figures().items() if "error" not in each})

    def _write(self, figures: dict[str, Figures]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{FIGURES}.draft"
        draft.write_text(json.dumps(figures, indent=2), encoding="utf-8")
        draft.replace(self.folder / FIGURES)

    def allow(self, seconds: float) -> None:
        """End the slice unless work of this length fits. Every slice does some work."""
        if self.has_worked and time.monotonic() + seconds > self.deadline:
            raise SliceEnded
        self.has_worked = True

    def once(self, name: str, work: Callable[[], Figures]) -> Figures:
        """Return the recorded figures, or do the work."""
        if name not in self.figures():
            self.record(name, attempted(work))
        return self.figures()[name]

    def faults(self) -> list[str]:
        return [f"{name}: {x['error']}" for name, x in self.figures().items() if "error" in x]


def attempted(work: Callable[[], Figures]) -> Figures:
    """One fault must not cost the rest of the time."""
    try:
        return work()
    except Exception:
        return {"error": traceback.format_exc()}


@cache
def dataset_of(settings: DataSettings) -> Dataset:
    return prepare(sources_of(settings), settings.size, Workers(n_workers()))
