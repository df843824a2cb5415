"""A validated ablation: arms, each trained on the same datasets and seeds."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from raven_data.families.layouts import LAYOUTS
from raven_data.problem import Split
from raven_platform.study.sections import (
    MAX_SEEDS,
    AblateSettings,
    DataSettings,
    ResourceSettings,
)
from raven_platform.study.study import Study
from raven_solvers.solver import Profile


@dataclass(frozen=True, kw_only=True)
class Arm:
    name: str
    changes: Mapping[str, Any]
    stated: tuple[str, ...]  # the keys that the file or the command sets, which no sweep overrides
    sweep: str | None  # the name or id of a sweep to take settings from

    @property
    def has_own_data(self) -> bool:
        return any(key.startswith("data.") for key in self.changes)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """One arm on one dataset."""

    arm: Arm
    dataset: str
    study: Study  # it has a space only if the arm is retuned
    test: DataSettings
    splits: tuple[Split, ...]  # of `test`, to score

    def content(self) -> list[object]:
        """Return what decides the cell's runs, on each kind of data that its folder may hold."""
        data = self.study.data
        layouts = data.layouts or (LAYOUTS if data.folder else ())
        content: list[object] = [self.study.solver.family, data, self.study.space]
        if self.arm.sweep:
            content += [self.arm.sweep, self.arm.stated]
        for study in [self.study.on([name]) for name in layouts] or [self.study]:
            model, train = study.settings(next(study.space.corners()))
            content += [model.identity(), train.identity()]
        return content


@dataclass(frozen=True, kw_only=True)
class Ablation:
    name: str
    description: str
    profile: Profile
    seed: int
    settings: AblateSettings
    resources: ResourceSettings
    reference: str
    cells: tuple[Cell, ...]
    shared: Mapping[str, Any]  # the solver settings that are stated for all arms
    twins: Mapping[str, str]  # arms left out, each with the arm that it equals
    command: str = field(repr=False)  # the same plan may be asked for in other words

    @property
    def arms(self) -> dict[str, Cell]:
        """With a cell of each."""
        return {cell.arm.name: cell for cell in self.cells}

    @property
    def folders(self) -> list[str]:
        data = (each for cell in self.cells for each in (cell.study.data, cell.test))
        return list(dict.fromkeys(each.folder for each in data if each.folder))

    @property
    def seeds(self) -> list[int]:
        """They follow all those that a search or its confirmation could use."""
        return [self.seed + MAX_SEEDS + 1 + index for index in range(self.settings.seeds)]

    def without_twins(self) -> "Ablation":
        """Leave out each arm that equals an earlier one.

        A control may equal its reference in one profile, and a factor be idle at some levels.
        """
        firsts: dict[str, str] = {}
        twins = {}
        for name in self.arms:
            content = repr([cell.content() for cell in self.cells if cell.arm.name == name])
            if (first := firsts.setdefault(content, name)) != name:
                twins[name] = first
        return replace(
            self,
            cells=tuple(cell for cell in self.cells if cell.arm.name not in twins),
            reference=twins.get(self.reference, self.reference),
            twins={**self.twins, **twins},
        )
