"""Judges a RAVEN problem by its XML.

It shares no code with the generator, so that one mistake cannot hide in both.
"""

import json
from collections import Counter, namedtuple
from functools import cache
from itertools import pairwise
from operator import itemgetter
from xml.etree import ElementTree

# panels[panel][component id] maps each filled slot to its object's levels, by attribute.
Problem = namedtuple("Problem", "panels components")
# rules maps each attr string to the name of its rule.
Component = namedtuple("Component", "slots uniform rules")

ATTRIBUTES = ("Type", "Size", "Color")
CANDIDATES = {
    "Constant": (0,),
    "Progression": (-2, -1, 1, 2),
    "Arithmetic": (1, -1),
    "Distribute_Three": (1, -1),
}
# Arithmetic works on level + offset: edges for Type, a rank from 1 for Size.
OFFSETS = {"Number": 0, "Type": 2, "Size": 1, "Color": 0}


@cache
def box_alone(slot, *_):
    """Stands in for an object's geometry. Only its slot is read here, and masks are slow."""
    return {"bbox": json.dumps([*slot, slot.side])}


def parse(xml_text):
    """Reads a problem from str or bytes; raises ValueError if it contradicts itself."""
    root = ElementTree.fromstring(xml_text)
    rules = {
        int(group.get("id")): {rule.get("attr"): rule.get("name") for rule in group}
        for group in root.iterfind("Rules/Rule_Group")
    }
    panels, components = [], {}
    for panel in root.iterfind("Panels/Panel"):
        panels.append({})
        for node in panel.iterfind("Struct/Component"):
            key, layout = int(node.get("id")), node.find("Layout")
            boxes = json.loads(layout.get("Position"))
            component = Component(len(boxes), layout.get("Uniformity") == "3", rules[key])
            if components.setdefault(key, component) != component:
                raise ValueError(f"component {key} changes its slots or uniformity")
            panels[-1][key] = _objects(layout, boxes)
    if len(panels) != 16 or any(panel.keys() != rules.keys() for panel in panels):
        raise ValueError("expected 16 panels, each with one component per rule group")
    if any(len(group) != 4 or tuple(group)[1:] != ATTRIBUTES for group in rules.values()):
        raise ValueError("expected a layout rule, then rules on Type, Size and Color")
    return Problem(panels, components)


def right_options(problem):
    """The options under which every rule that means something holds."""
    return [option for option in range(8) if set() not in parameters(problem, option).values()]


def parameters(problem, option):
    """Maps (component id, attr) to the parameters that fit, or None for an empty label."""
    panels = [*problem.panels[:8], problem.panels[8 + option]]
    found = {}
    for key, component in problem.components.items():
        rows = [[panel[key] for panel in panels[start : start + 3]] for start in (0, 3, 6)]
        for attr in component.rules:
            found[key, attr] = _fitting(component, attr, rows)
    return found


def _objects(layout, boxes):
    entities = layout.findall("Entity")
    objects = {
        boxes.index(json.loads(entity.get("bbox"))): {
            attr: int(entity.get(attr)) for attr in (*ATTRIBUTES, "Angle")
        }
        for entity in entities
    }
    if not len(objects) == len(entities) == int(layout.get("Number")) + 1:
        raise ValueError("objects share a slot, or Number miscounts them")
    return objects


def _fitting(component, attr, rows):
    name = component.rules[attr]
    if attr in ATTRIBUTES and name == "Constant" and not component.uniform:
        return _kept_by_each_object(component, attr, rows)
    values = [[_value(objects, attr) for objects in row] for row in rows]
    if any(None in row for row in values):
        return set()
    return {p for p in CANDIDATES[name] if _holds(name, attr, p, values, component.slots)}


def _value(objects, attr):
    """A panel's count, slot set or shared level; None if its objects disagree."""
    if attr == "Number":
        return len(objects)
    if attr not in ATTRIBUTES:
        return frozenset(objects)
    levels = {entity[attr] for entity in objects.values()}
    return levels.pop() if len(levels) == 1 else None


def _holds(name, attr, p, rows, slots):
    if name == "Constant":
        return all(a == b == c for a, b, c in rows)
    if name == "Distribute_Three":
        first = rows[0]
        if attr == "Position" and len(set(map(len, first))) > 1:
            return False
        turned = [[first[(i + p * turn) % 3] for i in range(3)] for turn in range(3)]
        return len(set(first)) == 3 and rows == turned
    if attr == "Position" and name == "Progression":
        return all({(s + p) % slots for s in a} == b for row in rows for a, b in pairwise(row))
    if attr == "Position":
        return all(c == (a | b if p > 0 else a - b) for a, b, c in rows)
    if name == "Progression":
        return all(b - a == c - b == p for a, b, c in rows)
    return all(c == a + p * (b + OFFSETS[attr]) for a, b, c in rows)


def _kept_by_each_object(component, attr, rows):
    layout_attr, layout_rule = next(iter(component.rules.items()))
    if layout_rule != "Constant" and (layout_attr == "Number" or layout_rule == "Arithmetic"):
        return None  # no object outlives its panel
    pairs = [pair for row in rows for pair in pairwise(row)]
    steps = _fitting(component, layout_attr, rows)
    if steps and layout_rule != "Distribute_Three":
        kept = any(
            all(a[s][attr] == b[(s + step) % component.slots][attr] for a, b in pairs for s in a)
            for step in steps
        )
    else:  # slots do not say which object went where
        kept = all(_carried(a, b, attr) for a, b in pairs)
    return {0} if kept else set()


def _carried(before, after, attr):
    def same(*keys):
        a, b = (Counter(map(itemgetter(*keys), objects.values())) for objects in (before, after))
        return a == b

    # Some published wrong options only swap two objects' levels, and just the angles betray it.
    # Angle obeys no rule itself, so it serves as a name tag only where it was kept.
    return same(attr, "Angle") if same("Angle") else same(attr)
