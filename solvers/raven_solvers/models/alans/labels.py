"""Translate the labels of a group of cases into the reasoner's terms."""

import numpy as np
import torch
from jaxtyping import Bool, Int
from torch import Tensor

from raven_data.families.rules import PARAMETERS
from raven_data.problem import N_CONTEXT
from raven_solvers.models.alans.attributes import TRAITS
from raven_solvers.models.alans.cases import Case, Group
from raven_solvers.models.alans.operators import operators_of

_COVERING = {
    "Constant": {"unary"},
    "Progression": {"unary"},
    "Arithmetic": {"plus", "minus", "binary"},
    "Distribute_Three": {"left", "right"},
}
_RULED_OUT = {1: {"minus", "right"}, -1: {"plus", "left"}}  # by a rule's parameter
# The (row, column) among a component's rows of `rules` that marks each as governed.
_CELLS = {"number": (0, 4), "position": (0, 5), "type": (1, 6), "size": (2, 7), "color": (3, 8)}
_N_ROWS = 4


def object_levels(group: Group) -> Int[Tensor, "case panel slot trait"]:
    """Return each trait's value, from 0. All are -1 for an empty slot, and in data without XML."""
    levels = np.stack(
        [labels["objects"][:, index, : group.n_slots] for labels, index in group.cases]
    )
    levels[..., 0] -= levels[..., 0] > 0  # types start at level 1
    return torch.from_numpy(levels).long()


def named_operators(group: Group, attribute: str) -> Bool[Tensor, "case operator"]:
    """Mark the operators that fit the name of this attribute's rule; none if it has no rule.

    The name leaves a sign or a direction open. Training reads no more, so it needs no XML.
    """
    return _marked([_named(case, attribute) for case in group.cases], attribute)


def true_operators(group: Group, attribute: str) -> Bool[Tensor, "case operator"]:
    """Mark the named operators, narrowed by the XML if there is one.

    No operator holds for mixed objects.
    """
    found = []
    for case in group.cases:
        parameter = int(case.labels["rule_parameters"][_row(case, attribute)])
        fitting = _named(case, attribute) - _RULED_OUT.get(parameter, set())
        found.append(set() if attribute in TRAITS and _is_mixed(case, attribute) else fitting)
    return _marked(found, attribute)


def may_be_mixed(group: Group, trait: str) -> Bool[Tensor, " case"]:
    """Mark the cases whose objects may differ in the trait.

    Every rule but Constant makes the objects of a panel alike.
    """
    constants = [case.labels["rules"][_row(case, trait), 0] for case in group.cases]
    return torch.tensor([bool(each) and group.n_slots > 1 for each in constants])


def _row(case: Case, attribute: str) -> int:
    return _N_ROWS * case.component + _CELLS[attribute][0]


def _named(case: Case, attribute: str) -> set[str]:
    row = _row(case, attribute)
    bits = case.labels["rules"][row].tolist()
    if not (bits[_CELLS[attribute][1]] and case.labels["meaningful"][row]):
        return set()
    return _COVERING[list(PARAMETERS)[bits.index(1)]]


def _is_mixed(case: Case, trait: str) -> bool:
    given = case.labels["objects"][:N_CONTEXT, case.component, :, list(TRAITS).index(trait)]
    return bool(((given >= 0) & (given != given.max(1, keepdims=True))).any())


def _marked(names: list[set[str]], attribute: str) -> Bool[Tensor, "case operator"]:
    return torch.tensor([[name in each for name in operators_of(attribute)] for each in names])
