"""Sort the components of a batch, whose layouts may be mixed, by their number of slots."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from torch import Tensor

from raven_data.families.layouts import Layout


class Case(NamedTuple):
    """Refers to one component of one problem."""

    labels: dict[str, Any]  # the problem's, as NumPy arrays, by the names of hooks.py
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


def groups_of(layouts: Sequence[Layout], **labels: Tensor | None) -> list[Group]:
    """Group a batch's components by their number of slots."""
    on_host = {name: each.cpu().numpy() for name, each in labels.items() if each is not None}
    by_problem = [{name: x[row] for name, x in on_host.items()} for row in range(len(layouts))]
    by_layout: dict[Layout, list[int]] = defaultdict(list)
    for problem, layout in enumerate(layouts):
        by_layout[layout].append(problem)
    groups: dict[int, Group] = {}
    for layout, problems in by_layout.items():
        for index, component in enumerate(layout.components):
            n_slots = len(component.slots)
            group = groups.setdefault(n_slots, Group(n_slots))
            group.shares.append(Share(layout, index, problems))
            group.cases += [Case(by_problem[problem], index) for problem in problems]
    return list(groups.values())
