"""An ablation with its data: the models that it trains for each seed."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

from raven_data.cache.contexts import TrainingContexts
from raven_data.cache.dataset import Dataset, Part
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import Source
from raven_data.problem import Split
from raven_platform.data import sources_with
from raven_platform.errors import InputError
from raven_platform.study.ablation import Ablation, Cell
from raven_platform.study.sections import DataSettings
from raven_solvers.training.spec import content_name

Preparer = Callable[[list[Source], int], Dataset]


@dataclass(frozen=True)
class Unit:
    """A cell, or one layout of it if each layout has a model of its own."""

    cell: Cell
    train: Dataset
    test: Dataset

    @property
    def dataset(self) -> str:
        return self.cell.dataset or _variant(self.test)

    @property
    def scored(self) -> list[Part]:
        return [part for part in self.test.parts if part.split in self.cell.splits]


@dataclass(frozen=True)
class Grid:
    study: Ablation
    units: tuple[Unit, ...]

    @classmethod
    def of(cls, ablation: Ablation, prepare: Preparer) -> "Grid":
        """All the data is found before any is prepared, so that a slip shows at once."""
        find = cache(sources_with)
        cells = []
        by_dataset: dict[str, tuple[str, ...]] = {}
        for cell in ablation.cells:
            if "train" in cell.splits and _have_one_origin(cell.study.data, cell.test):
                raise InputError(
                    f"{cell.dataset}: `split: all` would score its training problems; "
                    "give `test` another folder or seed"
                )
            found = find(cell.study.data, ("train", "val"))
            layouts = tuple(dict.fromkeys(source.layout for source in found))
            suited = cell.study.on(layouts)
            suited.check_layouts(layouts)
            if set(others := by_dataset.setdefault(cell.dataset, layouts)) != set(layouts):
                raise InputError(
                    f"arm {cell.arm.name} trains on {', '.join(layouts)}, and an earlier one on "
                    f"{', '.join(others)}; all must be scored on the same, so name data.layouts"
                )
            per_layout = ablation.settings.per_layout
            for own in [(each,) for each in layouts] if per_layout else [layouts]:
                study = replace(suited, data=_on(cell.study.data, own))
                cells.append(replace(cell, study=study, test=_on(cell.test, own)))
                find(cells[-1].test, cell.splits)

        @cache
        def dataset(settings: DataSettings) -> Dataset:
            return prepare(find(settings, ()), settings.size)

        @cache
        def marked(train: Dataset, test: Dataset, splits: tuple[Split, ...]) -> Dataset:
            return test if test == train else TrainingContexts.of(train).marked(test, splits)

        # Arms that differ on one kind of data may be the same on the kind that was found.
        distinct = replace(ablation, cells=tuple(cells)).without_twins()
        if distinct.twins and len(distinct.arms) == 1:
            raise InputError(f"{ablation.name}: on this data all arms are the same run")
        trained = [dataset(cell.study.data) for cell in distinct.cells]
        units = tuple(
            Unit(cell, train, marked(train, dataset(cell.test), cell.splits))
            for cell, train in zip(distinct.cells, trained, strict=True)
        )
        for unit in units:
            if "train" in unit.cell.splits and unit.test.name == unit.train.name:
                raise InputError(f"{unit.dataset}: `split: all` would score its training problems")
        return cls(distinct, units)

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(each for unit in self.units for each in (unit.train, unit.test)))

    @property
    def study_id(self) -> str:
        """Arms and seeds are no part of it, so they may be added."""
        ablation = self.study
        return content_name(
            {
                "ablation": ablation.name,
                "profile": ablation.profile,
                "seed": ablation.seed,
                "data": sorted({(unit.train.name, unit.test.name) for unit in self._of_reference}),
                "shared": ablation.shared,
            }
        )

    @property
    def _of_reference(self) -> list[Unit]:
        return [unit for unit in self.units if unit.cell.arm.name == self.study.reference]

    def declaration(self, seeds: list[int]) -> dict[str, Any]:
        ablation = self.study
        # An arm with training data of its own does not speak for the dataset.
        plain = [unit for unit in self.units if not unit.cell.arm.has_own_data]
        by_dataset: dict[str, list[Unit]] = {}
        for unit in plain or self._of_reference:
            by_dataset.setdefault(unit.dataset, []).append(unit)
        return {
            "kind": "ablation",
            "description": ablation.description,
            "profile": ablation.profile,
            "seed": ablation.seed,
            "seeds": seeds,
            "reference": ablation.reference,
            "table": ablation.settings.table,
            "command": ablation.command,
            "arms": [_declared_arm(cell, self.units) for cell in ablation.arms.values()],
            "datasets": list(map(_declared_dataset, by_dataset.values())),
            "subset": any(
                unit.cell.study.data.cuts(unit.train) or unit.cell.test.cuts(unit.test)
                for unit in self.units
            ),
        }


def _on(data: DataSettings, layouts: tuple[str, ...]) -> DataSettings:
    return data.model_copy(update={"layouts": layouts})


def _have_one_origin(train: DataSettings, test: DataSettings) -> bool:
    """One seed gives the same contexts in every style and at every count."""
    if train.folder or test.folder:
        return train.folder == test.folder
    return train.seed == test.seed


def _variant(dataset: Dataset) -> str:
    return dataset.name.rpartition("@")[0]


def _declared_arm(cell: Cell, units: Sequence[Unit]) -> Mapping[str, Any]:
    study = cell.study
    return {
        "name": cell.arm.name,
        "solver": study.solver.name,
        "changes": cell.arm.changes,
        "settings": study.unsearched(),
        "tuning": "retuned" if study.space.parameters else cell.arm.sweep and "sweep",
        "trained_on": {
            unit.dataset: _variant(unit.train) for unit in units if unit.cell.arm == cell.arm
        },
    }


def _declared_dataset(units: list[Unit]) -> Mapping[str, Any]:
    first = units[0]
    return {
        "name": first.dataset,
        "layouts": {name: LAYOUTS[name].column for unit in units for name in unit.test.layouts},
        "splits": first.cell.splits,
        "train": _variant(first.train),
        "test": _variant(first.test),
        "generalization": first.cell.test.generalization,
    }
