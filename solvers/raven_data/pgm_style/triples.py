"""Define the 29 triples of object, attribute and relation, and draw those of one problem."""

from collections.abc import Sequence
from itertools import combinations
from random import Random
from typing import NamedTuple


class Attribute(NamedTuple):
    """Names an attribute of the shapes or of the lines."""

    owner: str
    name: str


class Triple(NamedTuple):
    """Names a relation on one attribute."""

    attribute: Attribute
    relation: str


SHAPE_COLOR, SHAPE_SIZE, SHAPE_TYPE, NUMBER, POSITION = (
    Attribute("shape", name) for name in ("color", "size", "type", "number", "position")
)
LINE_COLOR, LINE_TYPE = Attribute("line", "color"), Attribute("line", "type")

SHAPES = ("circle", "triangle", "square", "pentagon", "hexagon", "octagon", "star")
LINES = ("diagonal down", "diagonal up", "vertical", "horizontal", "diamond", "circle")
N_SLOTS, N_COLORS, N_SIZES = 9, 10, 10
Levels = dict[Attribute, range]
LEVELS: Levels = {
    SHAPE_COLOR: range(N_COLORS),
    SHAPE_SIZE: range(N_SIZES),
    SHAPE_TYPE: range(len(SHAPES)),
    NUMBER: range(N_SLOTS + 1),
    POSITION: range(N_SLOTS),
    LINE_COLOR: range(N_COLORS),
    LINE_TYPE: range(len(LINES)),
}

PROGRESSION, UNION = "progression", "consistent_union"
SET_RELATIONS = ("XOR", "OR", "AND")
_ALL_FIVE = (PROGRESSION, *SET_RELATIONS, UNION)
RELATIONS = {
    SHAPE_COLOR: _ALL_FIVE,
    SHAPE_SIZE: _ALL_FIVE,
    SHAPE_TYPE: _ALL_FIVE,
    NUMBER: (PROGRESSION, UNION),
    POSITION: SET_RELATIONS,
    LINE_COLOR: _ALL_FIVE,
    LINE_TYPE: (*SET_RELATIONS, UNION),
}
TRIPLES = [Triple(attribute, each) for attribute, own in RELATIONS.items() for each in own]

# How many of 5,000 genuine neutral problems have one, two, three and four triples.
_COUNT_WEIGHTS = (3426, 1355, 213, 6)
_BY_OWNER = [[each for each in RELATIONS if each.owner == owner] for owner in ("shape", "line")]


def clash(first: Triple, second: Triple) -> bool:
    """Return whether two triples never share a problem."""
    names = {first.attribute.name, second.attribute.name}
    if len(names) == 1 or names == {"number", "position"}:
        return True
    # A consistent union leaves each panel one line, which cannot show a set of colours.
    return any(
        one == (LINE_TYPE, UNION) and attribute == LINE_COLOR and relation in SET_RELATIONS
        for one, (attribute, relation) in ((first, second), (second, first))
    )


def draw_triples(rng: Random) -> Sequence[Triple]:
    """Draw one to four triples, about as often as PGM's neutral regime has them."""
    (count,) = rng.choices(range(1, len(_COUNT_WEIGHTS) + 1), _COUNT_WEIGHTS)
    while True:
        attributes = [rng.choice(rng.choice(_BY_OWNER)) for _ in range(count)]
        triples = [Triple(each, rng.choice(RELATIONS[each])) for each in attributes]
        if not any(clash(*pair) for pair in combinations(triples, 2)):
            return triples
