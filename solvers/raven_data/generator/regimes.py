"""Decide which rules a problem may use: all of RAVEN's, or one side of a generalisation split.

The ALANS-style splits are our reconstruction of those in Zhang et al., "Learning Algebraic
Representation for Systematic Generalization in Abstract Reasoning", whose exact instances we could
not obtain. The other ten are the regimes of A-I-RAVEN, by Małkiński and Mańdziuk.
"""

from collections.abc import Mapping
from typing import Literal, get_args

from raven_data.families.layouts import Component
from raven_data.families.rules import PARAMETERS, PLACEMENT
from raven_data.problem import Split

AlansSplit = Literal["systematicity", "productivity", "localism"]
AttributeRegime = Literal[
    "color",
    "position",
    "size",
    "type",
    "color-size",
    "color-type",
    "size-type",
    "color-progression",
    "color-arithmetic",
    "color-distribute-three",
]
Generalization = Literal[AlansSplit, AttributeRegime]
Allowed = Mapping[str, tuple[int, ...]]  # parameters by rule

ALANS_SPLITS: tuple[AlansSplit, ...] = get_args(AlansSplit)
ALANS_LAYOUT = "distribute_nine"  # the others cannot avoid Constant, or a step of 2

_UNARY = {name: PARAMETERS[name] for name in ("Constant", "Progression")}
_BINARY = {"Arithmetic": PARAMETERS["Arithmetic"]}
_RISING = {name: tuple(step for step in steps if step >= 0) for name, steps in PARAMETERS.items()}
_FALLING = {
    name: tuple(step for step in steps if step < 0)
    for name, steps in PARAMETERS.items()
    if name != "Constant"
}
_SEEN_AND_HELD_OUT: dict[Generalization, tuple[Allowed, Allowed]] = {
    "systematicity": (_RISING, _FALLING),
    "productivity": (_UNARY, _BINARY),
    "localism": (_BINARY, _UNARY),
}
_ON_TYPE = {name: steps for name, steps in PARAMETERS.items() if name != "Arithmetic"}
# The one rule that each of these attributes has in training, and never in test.
_ONLY_RULES: dict[Generalization | None, dict[str, str]] = {
    None: {},
    "color": {"Color": "Constant"},
    "position": {PLACEMENT: "Constant"},
    "size": {"Size": "Constant"},
    "type": {"Type": "Constant"},
    "color-size": {"Color": "Constant", "Size": "Constant"},
    "color-type": {"Color": "Constant", "Type": "Constant"},
    "size-type": {"Size": "Constant", "Type": "Constant"},
    "color-progression": {"Color": "Progression"},
    "color-arithmetic": {"Color": "Arithmetic"},
    "color-distribute-three": {"Color": "Distribute_Three"},
}


def allowed_rules(
    generalization: Generalization | None, split: Split, component: Component, attribute: str
) -> Allowed:
    """Return the rules, with their parameters, that may govern the attribute in this split.

    Validation follows training, so that choosing a model tells nothing of the held-out rules.
    """
    if generalization in _SEEN_AND_HELD_OUT:
        seen, held_out = _SEEN_AND_HELD_OUT[generalization]
        return held_out if split == "test" else seen
    usual = _ON_TYPE if attribute == "Type" else PARAMETERS
    only = _ONLY_RULES[generalization].get(attribute)
    # An outer shape's colour, and the place of a lone object, can only ever be Constant.
    if only is None or len(component.levels("Number" if attribute == PLACEMENT else attribute)) < 2:
        return usual
    return {name: steps for name, steps in usual.items() if (name == only) != (split == "test")}
