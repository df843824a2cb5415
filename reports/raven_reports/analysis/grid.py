"""Recognise a grid in an ablation's arms: the values of one setting, by any other factors."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

from raven_reports.analysis.experiment import Experiment
from raven_reports.report.captions import heading, levels_of
from raven_reports.store.declaration import Arm


@dataclass(frozen=True)
class Grid:
    """Holds the arms that vary one setting."""

    key: str
    series: dict[str, dict[Any, Arm]]  # by the other factors' levels, and by the setting's value
    others: list[Arm]  # that are no part of the grid

    @property
    def values(self) -> list[Any]:
        values = list(dict.fromkeys(value for arms in self.series.values() for value in arms))
        return sorted(values) if self.is_numeric else values

    @property
    def is_numeric(self) -> bool:
        return all(type(x) in (int, float) for arms in self.series.values() for x in arms)


def grid_of(experiment: Experiment) -> Grid | None:
    """Return the grid of the setting with the most values, as the arms' names give them.

    `factors` names a level like "τ=0.1". Two arms are no grid, since a comparison says it all.
    """
    found: dict[str, dict[str, dict[Any, Arm]]] = defaultdict(lambda: defaultdict(dict))
    for arm in experiment.arms:
        levels = levels_of(arm.name)
        for key, value in arm.changes.items():
            others = [each for each in levels if not each.startswith(f"{heading(key)}=")]
            if len(others) == len(levels) - 1:
                found[key][", ".join(others)].setdefault(value, arm)
    grids = []
    for key, series in found.items():
        members = [arm for arms in series.values() for arm in arms.values()]
        grid = Grid(key, dict(series), [arm for arm in experiment.arms if arm not in members])
        if len(members) > 2 and len(grid.values) > 1:
            grids.append(grid)
    return max(grids, key=lambda each: (len(each.values), each.is_numeric), default=None)
