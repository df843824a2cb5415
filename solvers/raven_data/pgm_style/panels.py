"""Fill a panel with shapes and lines that have the values asked for, and encode it."""

from collections.abc import Mapping, Sequence
from random import Random
from typing import NamedTuple

from raven_data.pgm_style.relations import Value, members, subsets
from raven_data.pgm_style.triples import (
    LINE_COLOR,
    LINE_TYPE,
    LINES,
    N_COLORS,
    N_SIZES,
    N_SLOTS,
    NUMBER,
    POSITION,
    SHAPE_COLOR,
    SHAPE_SIZE,
    SHAPE_TYPE,
    Attribute,
    Levels,
)

# The values that a panel must have. An attribute that is absent here is drawn at random.
Cell = Mapping[Attribute, Value]
# The level of each shape or line, by attribute. A shape's position is its slot.
Panel = dict[Attribute, Sequence[int]]

N_CODES = N_SLOTS + len(LINES)


class Owner(NamedTuple):
    """Describes the shapes or the lines: objects that each take one place, and have traits."""

    name: str
    place: Attribute
    traits: tuple[Attribute, ...]


OWNERS = (
    Owner("shape", POSITION, (SHAPE_TYPE, SHAPE_SIZE, SHAPE_COLOR)),
    Owner("line", LINE_TYPE, (LINE_COLOR,)),
)


def stated_count(owner: Owner, cell: Cell) -> int | None:
    """Return how many of these objects the cell asks for, or None if it leaves that open."""
    if owner.place in cell:
        return cell[owner.place].bit_count()
    return members(cell[NUMBER])[0] if owner.place == POSITION and NUMBER in cell else None


def least_count(owner: Owner, cell: Cell) -> int:
    """Return how many objects it takes to show the cell's values."""
    return max((cell[each].bit_count() for each in owner.traits if each in cell), default=1)


def filled(cell: Cell, levels: Levels, rng: Random) -> Panel:
    """Draw a panel that has the cell's values."""
    panel: Panel = {}
    for owner in OWNERS:
        places, count = levels[owner.place], stated_count(owner, cell)
        if count is None:
            count = rng.randint(least_count(owner, cell), len(places))
        is_placed = owner.place in cell
        taken = cell[owner.place] if is_placed else rng.choice(subsets(places, count))
        panel[owner.place] = members(taken)
        for trait in owner.traits:
            if trait not in cell:
                panel[trait] = rng.choices(levels[trait], k=count)
            elif len(own := members(cell[trait])) == 1:
                panel[trait] = own * count
            else:
                panel[trait] = drawn = [*own, *rng.choices(own, k=count - len(own))]
                rng.shuffle(drawn)
    return panel


def value_of(panel: Panel, attribute: Attribute) -> Value:
    """Return the value that a relation on this attribute sees."""
    if attribute == NUMBER:
        return 1 << len(panel[POSITION])
    value = 0
    for level in panel[attribute]:
        value |= 1 << level
    return value


def encoded(panel: Panel) -> list[int]:
    """Return a code for each slot and then for each line, which is 0 where nothing is."""
    codes = [0] * N_CODES
    shapes = panel[POSITION], panel[SHAPE_TYPE], panel[SHAPE_SIZE], panel[SHAPE_COLOR]
    for slot, kind, size, color in zip(*shapes, strict=True):
        codes[slot] = 1 + (kind * N_SIZES + size) * N_COLORS + color
    for kind, color in zip(panel[LINE_TYPE], panel[LINE_COLOR], strict=True):
        codes[N_SLOTS + kind] = 1 + color
    return codes
