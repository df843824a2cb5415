"""Sort the components of a batch, whose layouts may be mixed, by their number of slots."""

from collections import defaultdict
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from raven_data.families.layouts import Layout
from raven_solvers.model import Batch


class Case(NamedTuple):
    """Refers to one component of one problem."""

    record: np.void
    component: int


class Share(NamedTuple):
    """Refers to one component of all the problems in a batch that have one layout."""

    layout: Layout
    component: int
    problems: list[int]


@dataclass
class Group:
    """Holds cases that can be reasoned about together: those of its shares, end to end."""

    n_slots: int
    shares: list[Share] = field(default_factory=list)
    cases: list[Case] = field(default_factory=list)

    @property
    def problems(self) -> list[int]:
        return [problem for share in self.shares for problem in share.problems]


def groups_of(batch: Batch) -> list[Group]:
    """Group the batch's components by their number of slots."""
    by_layout: dict[Layout, list[int]] = defaultdict(list)
    for problem, layout in enumerate(batch.layouts):
        by_layout[layout].append(problem)
    groups: dict[int, Group] = {}
    for layout, problems in by_layout.items():
        for index, component in enumerate(layout.components):
            n_slots = len(component.slots)
            group = groups.setdefault(n_slots, Group(n_slots))
            group.shares.append(Share(layout, index, problems))
            group.cases += [Case(batch.records[problem], index) for problem in problems]
    return list(groups.values())
