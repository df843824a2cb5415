"""Define a validated study as arms on datasets. A sweep is the case with one of each."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from raven_data.families.layouts import LAYOUTS
from raven_data.problem import Split
from raven_platform.errors import InputError
from raven_platform.study.settings import MAX_SEEDS, AblateSettings, DataSettings
from raven_platform.study.setup import Setup
from raven_reports.store.presentation import Presentation


@dataclass(frozen=True, kw_only=True)
class Arm:
    """Holds what one of the compared variants changes."""

    name: str
    changes: Mapping[str, Any] = field(default_factory=dict)
    stated: tuple[str, ...] = ()  # the keys that the file or the command sets, which no sweep does
    sweep: str | None = None  # the name or id of a sweep to take settings from

    @property
    def has_own_data(self) -> bool:
        return any(key.startswith("data.") for key in self.changes)


@dataclass(frozen=True, kw_only=True)
class Cell:
    """Holds the settings of one arm on one dataset."""

    arm: Arm
    dataset: str = ""
    setup: Setup  # in an ablation, it has a space only if the arm is retuned
    test: DataSettings
    splits: tuple[Split, ...]  # of `test`, to score
    wanted: tuple[str, ...] = ()  # the training data's layouts, if `test` lacks some of them

    def content(self) -> list[object]:
        """Return what decides the cell's runs, on each kind of data that its folder may hold."""
        data = self.setup.data
        layouts = data.layouts or (LAYOUTS if data.folder else ())
        content: list[object] = [self.setup.solver.family, data, self.setup.space]
        if self.arm.sweep:
            content += [self.arm.sweep, self.arm.stated]
        for setup in [self.setup.on([name]) for name in layouts] or [self.setup]:
            model, train = setup.settings(next(setup.space.corners()))
            content += [model.identity(), train.identity()]
        return content


@dataclass(frozen=True, kw_only=True)
class Study:
    """Holds a sweep or an ablation whose settings have all been checked."""

    name: str
    cells: tuple[Cell, ...]
    withholds_test: bool = False
    report: Presentation = field(default_factory=Presentation)  # no part of any id
    ablate: AblateSettings | None = None  # None for a sweep, which needs none of the fields below
    description: str = ""
    reference: str = ""
    shared: Mapping[str, Any] = field(default_factory=dict)  # solver settings stated for all arms
    twins: Mapping[str, str] = field(default_factory=dict)  # arms left out, with the arm they equal
    command: str | None = field(default=None, repr=False)  # other words may ask for the same

    @classmethod
    def of(cls, setup: Setup, splits: tuple[Split, ...] = ("test",)) -> "Study":
        """Return the study whose one arm is this setup."""
        cell = Cell(arm=Arm(name=setup.solver.name), setup=setup, test=setup.data, splits=splits)
        return cls(name=setup.name, cells=(cell,), reference=cell.arm.name)

    @property
    def setup(self) -> Setup:
        """The first arm's setup, whose profile, seed and resources all arms share."""
        return self.cells[0].setup

    @property
    def arms(self) -> dict[str, Cell]:
        """A cell of each arm, by the arm's name."""
        return {cell.arm.name: cell for cell in self.cells}

    @property
    def folders(self) -> list[str]:
        data = (each for cell in self.cells for each in (cell.setup.data, cell.test))
        return list(dict.fromkeys(each.folder for each in data if each.folder))

    @property
    def seeds(self) -> list[int]:
        """An ablation's seeds, which follow all that a search or its confirmation could use."""
        first = self.setup.seed + MAX_SEEDS + 1
        if not (ablate := self.ablate):
            return []
        return list(
            range(first, first + (ablate.max_seeds if ablate.seeds == "auto" else ablate.seeds))
        )

    @property
    def adds_seeds(self) -> bool:
        """Whether it is an ablation that adds seeds until each comparison is decided."""
        return bool(self.ablate and self.ablate.seeds == "auto")

    def without_test(self) -> "Study":
        """Return the study that leaves the test split unscored."""
        if self.adds_seeds:
            raise InputError(
                "`seeds: auto` decides by scores on test, so it cannot go with --no-test; "
                "explore with a number of --seeds"
            )
        return replace(self, withholds_test=True)

    def without_twins(self) -> "Study":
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
