"""Decide which rules a problem may use: all of RAVEN's, or one side of a generalisation split.

The splits are our reconstruction of those in Zhang et al., "Learning Algebraic Representation for
Systematic Generalization in Abstract Reasoning", whose exact instances we could not obtain.
"""

from collections.abc import Mapping
from typing import Literal

from raven_data.families.rules import PARAMETERS
from raven_data.problem import Split

Generalization = Literal["systematicity", "productivity", "localism"]
Allowed = Mapping[str, tuple[int, ...]]  # parameters by rule

GENERALIZATION_LAYOUT = "distribute_nine"  # the others cannot avoid Constant, or a step of 2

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


def allowed_rules(generalization: Generalization | None, split: Split, attribute: str) -> Allowed:
    """Return the rules, with their parameters, that may govern the attribute in this split."""
    if generalization is None:
        return _ON_TYPE if attribute == "Type" else PARAMETERS
    # Validation follows training, so that choosing a model tells nothing of the held-out rules.
    seen, held_out = _SEEN_AND_HELD_OUT[generalization]
    return held_out if split == "test" else seen
