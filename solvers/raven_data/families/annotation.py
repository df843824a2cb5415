"""Read and write the XML beside a RAVEN problem, which lists its objects and rules."""

import json
from dataclasses import replace
from functools import cache
from pathlib import Path
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

import numpy as np

from raven_data.families.directories import File
from raven_data.families.layouts import Component, Layout, Slot
from raven_data.families.rules import PARAMETERS, PLACEMENT, Rule
from raven_data.families.scene import RULED, TRAITS, Figure, Mesh, RuleGroup, Scene, explanations_of
from raven_data.generator.puzzle import Puzzle, Recipe
from raven_data.generator.render import silhouette
from raven_data.problem import FULL_SIZE, N_CONTEXT, N_PANELS, DataError
from raven_data.records import Problem, rule_matrix_of

MAX_XML_BYTES = 4 * 2**20  # a genuine file takes under 200 kB
_UNIFORM = "3"
_PLACEMENTS = ("Number", "Position", PLACEMENT)
_SIGNATURE = "generator"  # our own attribute of the root, so that our files never pass for genuine


def parse(file: File) -> Element:
    """Return the root of an XML file. Raise DataError if it is unreadable or too large."""
    try:
        with file.directory.open(file.name) as stream:
            if len(content := stream.read(MAX_XML_BYTES + 1)) > MAX_XML_BYTES:
                raise ValueError(f"it takes more than {MAX_XML_BYTES // 2**20} MiB")
        return ElementTree.fromstring(content)
    except (OSError, ValueError, LookupError, ElementTree.ParseError) as error:
        raise DataError(f"{file}: {error}") from error


def signature_in(file: File) -> str | None:
    """Return the signature that our generator left in the file, or None if it has none."""
    return parse(file).get(_SIGNATURE)


def is_signed(path: Path, recipe: Recipe) -> bool:
    """Return whether this recipe wrote the file.

    It reads only the first bytes, so it is quick enough to ask of a whole dataset.
    """
    start = f'<Data {_SIGNATURE}="{recipe.signature}">'.encode()
    with path.open("rb") as stream:
        return stream.read(len(start)) == start


def annotated(problem: Problem, file: File, layout: Layout) -> Problem:
    """Return the problem with the scene and the rules from the XML in `file`."""
    root = parse(file)
    try:
        scene = _scene(root, layout, problem.target)
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise DataError(f"{file}: {cause}") from error
    rules = rule_matrix_of(scene)
    if problem.rule_matrix is not None and not np.array_equal(rules, problem.rule_matrix):
        raise DataError(
            f"{file}: its rules differ from those of the .npz; is it another problem's?"
        )
    return replace(problem, rule_matrix=rules, scene=scene)


def _all(parent: Element, path: str, count: int) -> list[Element]:
    found = parent.findall(path)
    if len(found) != count:
        raise ValueError(f"it has {len(found)} of {path} where this layout has {count}")
    return found


def _scene(root: Element, layout: Layout, target: int) -> Scene:
    n_components = len(layout.components) + layout.has_mesh  # the mesh comes last
    by_panel = [
        _all(panel, "Struct/Component/Layout", n_components)
        for panel in _all(root, "Panels/Panel", N_PANELS)
    ]
    panels = [tuple(map(_figure, elements, layout.components)) for elements in by_panel]
    groups, rule_groups = [], _all(root, "Rules/Rule_Group", n_components)
    mesh = _mesh([each[-1] for each in by_panel], rule_groups.pop()) if layout.has_mesh else None
    for index, group in enumerate(rule_groups):
        figures = [panel[index] for panel in (*panels[:N_CONTEXT], panels[N_CONTEXT + target])]
        attributes = (_PLACEMENTS, *((trait,) for trait in RULED))
        rules = (
            _rule(element, expected, figures, layout.components[index])
            for element, expected in zip(_all(group, "Rule", 4), attributes, strict=True)
        )
        groups.append(RuleGroup(tuple(rules), by_panel[0][index].attrib["Uniformity"] == _UNIFORM))
    return Scene(layout, panels, groups, mesh)


def _mesh(elements: list[Element], group: Element) -> Mesh:
    lines = []
    for element in elements:
        places = list(json.loads(element.attrib["Position"]))
        boxes = (json.loads(entity.attrib["bbox"]) for entity in element.findall("Entity"))
        lines.append(frozenset(map(places.index, boxes)))
    attribute, name = (_all(group, "Rule", 4)[0].attrib[key] for key in ("attr", "name"))
    if attribute not in _PLACEMENTS or name not in PARAMETERS:
        raise ValueError(f"it has the unknown or misplaced rule {name} on {attribute}")
    return Mesh(lines, Rule(attribute, name, 0))


def _box(slot: Slot) -> list[float]:
    return [*slot, slot.side]


def _figure(element: Element, component: Component) -> Figure:
    boxes = [_box(slot) for slot in component.slots]
    objects = []
    for entity in element.findall("Entity"):
        box = json.loads(entity.attrib["bbox"])
        if box not in boxes:
            raise ValueError(f"{component.arrangement} has no slot at {entity.attrib['bbox'][:40]}")
        levels = [int(entity.attrib[trait]) for trait in TRAITS]
        for trait, level in zip(TRAITS, levels, strict=True):
            if level not in component.levels(trait):
                raise ValueError(f"{component.arrangement} has no {trait} {level}")
        objects.append((boxes.index(box), *levels))
    if not objects:
        raise ValueError("a panel has no objects")
    return Figure(*zip(*objects, strict=True))


def _rule(
    element: Element, expected: tuple[str, ...], figures: list[Figure], component: Component
) -> Rule:
    """Read a rule, and infer its parameter from the nine panels, since no file stores it.

    The parameter is 0 if none fits.
    """
    attribute, name = element.attrib["attr"], element.attrib["name"]
    if attribute not in expected or name not in PARAMETERS:
        raise ValueError(f"it has the unknown or misplaced rule {name} on {attribute}")
    fitting = (
        rule.parameter
        for rule, ninth in explanations_of(attribute, figures[:N_CONTEXT], component).items()
        if rule.name == name and ninth == figures[-1].value(rule.attribute)
    )
    return Rule(attribute, name, next(fitting, 0))


def annotation_of(puzzle: Puzzle, recipe: Recipe) -> bytes:
    """Return the puzzle's XML in the datasets' format, signed with the recipe."""
    scene = puzzle.scene
    root = Element("Data", {_SIGNATURE: recipe.signature})
    panels = SubElement(root, "Panels")
    for panel in scene.panels:
        structure = SubElement(SubElement(panels, "Panel"), "Struct", name=scene.layout.structure)
        for index, component in enumerate(scene.layout.components):
            parent = SubElement(structure, "Component", id=str(index), name=component.name)
            _add_figure(parent, panel[index], component, scene.groups[index].uniform)
    rules = SubElement(root, "Rules")
    for index, group in enumerate(scene.groups):
        parent = SubElement(rules, "Rule_Group", id=str(index))
        for rule in group.rules:
            SubElement(parent, "Rule", attr=rule.attribute, name=rule.name)
    if recipe.style == "I-RAVEN":
        candidates = SubElement(root, "Modified_attributes")
        for option, changes in enumerate(puzzle.changes):
            parent = SubElement(candidates, "Candidate", id=str(option))
            for index, attribute in changes:
                SubElement(parent, "Attribute", component_id=str(index), name=attribute)
    text: bytes = ElementTree.tostring(root)
    return text


def _add_figure(parent: Element, figure: Figure, component: Component, uniform: bool) -> None:
    element = SubElement(
        parent,
        "Layout",
        Number=str(len(figure.slots) - 1),
        Position=json.dumps([_box(slot) for slot in component.slots]),
        Uniformity=_UNIFORM if uniform else "0",
        name=component.arrangement,
    )
    for index, kind, size, color, angle in zip(*figure, strict=True):
        slot = component.slots[index]
        levels = dict(zip(TRAITS, map(str, (kind, size, color, angle)), strict=True))
        SubElement(element, "Entity", levels | _geometry(slot, kind, size, angle))


@cache  # there are under 5,000
def _geometry(slot: Slot, kind: int, size: int, angle: int) -> dict[str, str]:
    """Return an object's XML attributes for its slot, its mask and its tight box."""
    covered = silhouette(slot, kind, size, angle)
    runs = np.flatnonzero(np.diff(covered.ravel(), prepend=False, append=False)) + 1
    runs[1::2] -= runs[::2]  # pairs of a start, counted from 1, and a length
    pixels = np.argwhere(covered)
    first, last = pixels.min(0), pixels.max(0)
    tight = np.concatenate([(first + last) / 2, last - first + 1]) / FULL_SIZE
    return {
        "bbox": json.dumps(_box(slot)),
        "mask": json.dumps(runs.tolist(), separators=(",", ":")),
        "real_bbox": json.dumps(tight.round(4).tolist()),
    }
