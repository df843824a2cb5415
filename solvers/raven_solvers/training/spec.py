"""Specify a run, and derive its name from the specification."""

import hashlib
import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from raven_data.families.layouts import LAYOUTS
from raven_solvers.plugins.loading import LOADED, PluginFamily
from raven_solvers.plugins.source import PluginError
from raven_solvers.registry import SOLVERS
from raven_solvers.settings import ModelSettings, TrainSettings
from raven_solvers.solver import Code, Family


def content_name(content: object) -> str:
    """Return a hash of 16 hex digits of any value that JSON can hold."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()[:16]


def departures(code: object, n_left_out: int) -> dict[str, object]:
    """Return the parts of a name that, like default settings, are left out when there are none."""
    return {key: each for key, each in {"code": code, "left_out": n_left_out}.items() if each}


@dataclass(frozen=True, kw_only=True)
class RunSpec:
    """Holds all that decides a run's result."""

    solver: str
    model: ModelSettings
    train: TrainSettings
    dataset: str
    size: int
    seed: int
    code: Code = ()  # edited modules of ours, and the user's own
    n_left_out: int = 0  # validation problems that repeat a training context

    @property
    def family(self) -> Family:
        return LOADED.get(type(self.model)) or SOLVERS[self.solver].family

    @property
    def run_id(self) -> str:
        """Return the run's name, a hash of all that decides its result."""
        return content_name({"solver": self.solver, **self._content(leave_out=frozenset())})

    @property
    def first_stage_id(self) -> str:
        """Return a name that is the same for all runs that differ only in late settings."""
        return content_name(self._content(leave_out=self.model.late))

    @property
    def late_step(self) -> int:
        """Return the number of steps in the first stage, or 0 if there is only one stage."""
        if not self.model.late:
            return 0
        return min(max(round(self.train.late_start * self.train.steps), 1), self.train.steps - 1)

    @property
    def applied(self) -> TrainSettings:
        """Return the training settings without the augmentation that the model would not see."""
        unaugmented = {} if self.model.reads_pixels() else {"augment": False, "jitter": 0.0}
        return self.train.model_copy(update=unaugmented)

    def changed_modules(self) -> list[str]:
        """Return the modules of this run whose files now differ, or cannot be found."""
        family = self.family
        changed = family.changed_modules(self.code)
        if changed and isinstance(family, PluginFamily):
            from raven_solvers.plugins.check import rehearse

            with suppress(PluginError):  # a model may add to Python's path as it is built
                rehearse(family, self.model, self.train, self.size, LAYOUTS["center_single"])
            return family.changed_modules(self.code)
        return changed

    def _content(self, leave_out: frozenset[str]) -> dict[str, Any]:
        model = self.model.identity()
        return {
            "family": [self.family.name, self.family.revision],
            "model": {key: value for key, value in model.items() if key not in leave_out},
            "train": self.train.identity(),
            "data": [self.dataset, self.size],
            "seed": self.seed,
            **departures(self.code, self.n_left_out),
        }
