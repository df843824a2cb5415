"""Judges a PGM-style problem by its objects and its rule labels, as Barrett et al. define them.

It shares no code with the generator, so that one mistake cannot hide in both.
"""

from itertools import combinations

BITS = "shape line color number position size type progression XOR OR AND consistent_union".split()  # noqa: SIM905
FIVE = BITS[7:]
TRIPLES = [
    *(("shape", name, each) for name in ("color", "size", "type") for each in FIVE),
    *(("shape", "number", each) for each in ("progression", "consistent_union")),
    *(("shape", "position", each) for each in ("XOR", "OR", "AND")),
    *(("line", "color", each) for each in FIVE),
    *(("line", "type", each) for each in FIVE[1:]),
]
GRADED = [("shape", "color"), ("shape", "size"), ("line", "color")]


def triples_of(rule_matrix):
    rows = ([name for name, bit in zip(BITS, row, strict=True) if bit] for row in rule_matrix)
    return [tuple(row) for row in rows if row]


def panel_of(codes):
    """Maps (object, attribute) to the set of values present.

    The codes are nine slots, each 1 + the digits of type, size and colour, then six lines, each
    1 + its colour.
    """
    shapes = {slot: f"{code - 1:03}" for slot, code in enumerate(codes[:9]) if code}
    lines = {kind: code - 1 for kind, code in enumerate(codes[9:]) if code}
    return {
        ("shape", "number"): {len(shapes)},
        ("shape", "position"): set(shapes),
        **{
            ("shape", name): {int(digits[place]) for digits in shapes.values()}
            for place, name in enumerate(("type", "size", "color"))
        },
        ("line", "type"): set(lines),
        ("line", "color"): set(lines.values()),
    }


def lines_of(nine, direction):
    if direction == "rows":
        return [nine[0:3], nine[3:6], nine[6:9]]
    return [nine[0::3], nine[1::3], nine[2::3]]


def holds(relation, lines, step):
    if relation == "XOR":
        return all(a ^ b == c for a, b, c in lines)
    if relation == "OR":
        return all(a | b == c for a, b, c in lines)
    if relation == "AND":
        return all(a & b == c for a, b, c in lines)
    if any(len(value) != 1 for line in lines for value in line):
        return False
    numbers = [[min(value) for value in line] for line in lines]
    if relation == "progression":
        return all(b - a == c - b == step for a, b, c in numbers)
    return len(set(numbers[0])) == 3 and len({frozenset(line) for line in numbers}) == 1


def directions(triple, nine_panels, regime):
    """The directions in which the triple holds. Interpolation has every other colour and size."""
    nine = [panel[triple[:2]] for panel in nine_panels]
    step = 2 if regime == "interpolation" and triple[:2] in GRADED else 1
    return [each for each in ("rows", "columns") if holds(triple[2], lines_of(nine, each), step)]


def right_options(panels, triples, regime):
    """The options under which every triple holds, in either direction."""
    return [
        option
        for option in range(8)
        if all(directions(each, [*panels[:8], panels[8 + option]], regime) for each in triples)
    ]


def evident_triples(nine_panels, regime):
    """All the triples that hold, but for those on something that does not change."""

    def is_evident(triple, direction):
        nine = [panel[triple[:2]] for panel in nine_panels]
        changes = any(not a == b == c for a, b, c in lines_of(nine, direction))
        return changes and len(set().union(*nine)) > 1

    return {
        triple
        for triple in TRIPLES
        if any(is_evident(triple, each) for each in directions(triple, nine_panels, regime))
    }


def parts_of(regime, triples):
    """The parts of a problem, some of which this regime keeps for test."""
    pairs = list(combinations(sorted(triples), 2))
    return {
        "attrs.shape.color": {each[:2] for each in triples},
        "attrs.line.type": {each[:2] for each in triples},
        "attr.rels": set(triples),
        "attr.rel.pairs": set(pairs),
        "attrs.pairs": {(first[:2], second[:2]) for first, second in pairs},
    }[regime]


def check(scene, regime, is_test, held_out):
    """Raises AssertionError unless the stored scene is a sound problem of its regime and split."""
    panels = [panel_of(codes) for codes in scene["codes"].tolist()]
    triples, target = triples_of(scene["rule_matrix"]), int(scene["target"])
    names = ["number" if name == "position" else name for _, name, _ in triples]
    assert 1 <= len(set(names)) == len(names) <= 4
    assert right_options(panels, triples, regime) == [target]
    for option in range(8):  # so a solver without the labels is never in doubt
        nine = [*panels[:8], panels[8 + option]]
        evident = evident_triples(nine, regime)
        assert evident == set(triples) if option == target else evident < set(triples)
    solved = [*panels[:8], panels[8 + target]]
    for triple, is_down in zip(triples, scene["down_columns"], strict=False):
        assert ("columns" if is_down else "rows") in directions(triple, solved, regime)
    if regime in ("interpolation", "extrapolation"):
        seen = {0, 2, 4, 6, 8} if regime == "interpolation" else {0, 1, 2, 3, 4}
        used = {level for panel in panels for each in GRADED for level in panel[each]}
        assert used.isdisjoint(seen) if is_test else used <= seen
        assert any(each[:2] in GRADED for each in triples)
    elif regime != "neutral":
        assert bool(parts_of(regime, triples) & held_out) == is_test
        assert len(triples) > 1 or "pairs" not in regime
