"""Decide which parts of the model learn at each point of a run."""

from raven_solvers.models.alans.attributes import PRESENCE, TRAITS
from raven_solvers.models.alans.settings import Curriculum

MATRICES = "matrices"
_PERCEPTION = frozenset({PRESENCE, *TRAITS})
_EVERYTHING = _PERCEPTION | {MATRICES}

# A curriculum's stages are of equal length.
_STAGES: dict[Curriculum, list[frozenset[str]]] = {
    "in_turn": [
        frozenset({PRESENCE, MATRICES}),
        *(frozenset({trait}) for trait in 2 * list(TRAITS)),
        _EVERYTHING,
    ],
    "perception_first": [_PERCEPTION, _EVERYTHING],
    "none": [_EVERYTHING],
}


def learning_at(curriculum: Curriculum, progress: float) -> frozenset[str]:
    """Return the names of the parts that learn when this share of the steps is done."""
    stages = _STAGES[curriculum]
    return stages[min(int(progress * len(stages)), len(stages) - 1)]
