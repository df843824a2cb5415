"""Against files that the datasets' own generators wrote."""

import json
from xml.etree import ElementTree

import numpy as np
import pytest

import rule_checker
from raven_data.audit import summary, survey
from raven_data.cache.prepare import prepare
from raven_data.cache.workers import Workers
from raven_data.families.annotation import _geometry
from raven_data.families.export import export
from raven_data.families.files import read_file
from raven_data.families.layouts import RAVEN_LAYOUTS, Slot
from raven_data.families.sources import folder_sources
from raven_data.generator.puzzle import Recipe
from raven_data.generator.render import render

ARCHIVES = ("raven", pytest.param("i-raven", marks=pytest.mark.slow), "raven-fair", "raven-release")


def surveyed(folder):
    return survey(folder_sources(folder, ()), Workers())


@pytest.mark.parametrize("archive", ARCHIVES)
def test_the_checker_accepts_the_labelled_option_alone_and_agrees_with_our_labels(genuine, archive):
    xmls = list(genuine(archive).glob("*/*/*.xml"))
    assert xmls
    for xml in xmls:
        theirs = rule_checker.parse(xml.read_bytes())
        ours = read_file(xml.with_suffix(".npz"), RAVEN_LAYOUTS[xml.parent.name])
        assert rule_checker.right_options(theirs) == [ours.target]
        assert rule_checker.parameters(theirs, ours.target) == {
            (index, rule.attribute): {rule.parameter} if group.is_meaningful(rule) else None
            for index, group in enumerate(ours.scene.groups)
            for rule in group.rules
        }
        assert np.array_equal(ours.rule_matrix, np.load(xml.with_suffix(".npz"))["meta_matrix"])


@pytest.mark.parametrize("layout", RAVEN_LAYOUTS.values(), ids=lambda each: each.column)
def test_panels_redrawn_from_their_xml_look_the_same(genuine, layout):
    errors = []
    for path in genuine("raven").glob(f"*/{layout.name}/*.npz"):
        problem = read_file(path, layout)
        ours = [render(layout, panel, 160) for panel in problem.scene.panels]
        errors.append(np.abs(np.array(ours, int) - problem.panels).mean())
    assert len(errors) == 10
    assert np.mean(errors) < 1


def test_our_masks_and_boxes_match(genuine):
    def pixels(mask):
        runs = np.reshape(json.loads(mask), (-1, 2))
        return {pixel for start, length in runs for pixel in range(start, start + length)}

    overlaps, offsets = [], []
    for xml in genuine("raven").glob("*/*/RAVEN_0_train.xml"):
        for entity in ElementTree.parse(xml).iter("Entity"):
            slot = Slot(*json.loads(entity.get("bbox"))[:3])
            ours = _geometry(slot, *(int(entity.get(key)) for key in ("Type", "Size", "Angle")))
            a, b = pixels(ours["mask"]), pixels(entity.get("mask"))
            overlaps.append(len(a & b) / len(a | b))
            offsets.append(
                np.subtract(*(json.loads(each.get("real_bbox")) for each in (ours, entity)))
            )
    assert np.mean(overlaps) > 0.9
    assert np.abs(offsets).mean() < 0.02


@pytest.mark.parametrize("style", ["RAVEN", "RAVEN-FAIR"])
def test_our_files_have_the_keys_shapes_and_types_of_genuine_ones(genuine, tmp_path, style):
    export(tmp_path, Recipe(style), tuple(RAVEN_LAYOUTS), 1, Workers())

    def outline(path):
        arrays = np.load(path)
        fixed = [arrays[key].tolist() for key in ("structure", "meta_structure")]
        elements = ElementTree.parse(path.with_suffix(".xml")).getroot().iterfind(".//*")
        tags = {(each.tag, *sorted(each.attrib), each.get("Position")) for each in elements}
        return {key: (array.shape, array.dtype) for key, array in arrays.items()}, fixed, tags

    for name in RAVEN_LAYOUTS:
        (theirs,) = genuine(style.lower()).glob(f"*/{name}/RAVEN_0_train.npz")
        assert outline(tmp_path / name / theirs.name) == outline(theirs)


@pytest.mark.parametrize(("archive", "variant"), [("raven", "RAVEN"), ("raven-fair", "RAVEN-FAIR")])
def test_all_layouts_are_prepared_with_their_labels(genuine, archive, variant):
    dataset = prepare(folder_sources(genuine(archive), ()), 32)
    assert dataset.name.startswith(f"{variant}@")
    assert dataset.layouts == tuple(RAVEN_LAYOUTS)
    assert [part.count for part in dataset.parts] == [6, 2, 2] * 7
    assert {part.labels for part in dataset.parts} == {("objects", "rules")}


def test_the_public_release_is_read_though_it_lacks_a_layout_and_some_xml(genuine):
    report = summary(surveyed(genuine("raven-release")))
    assert (report["variant"], report["problems"], report["with_objects"]) == ("RAVEN", 58, 47)


def test_the_audit_finds_the_bias_of_raven_and_what_it_shares_with_raven_fair(genuine):
    report = summary(surveyed(genuine("raven")), surveyed(genuine("raven-fair")))
    assert report["options_only_accuracy"] >= 0.9
    assert report["across_splits"] == 0
    assert report["leaked"] == report["against"]["shared"] > 0


@pytest.mark.slow
def test_the_audit_finds_no_bias_in_i_raven_but_its_twin_option(genuine):
    report = summary(surveyed(genuine("i-raven")))
    assert (report["variant"], report["problems"], report["leaked"]) == ("I-RAVEN", 3600, 0)
    assert report["options_only_accuracy"] == pytest.approx(1 / 8, abs=0.005)
    assert "in_distribute_four_out_center_single train 0" in report["ambiguous_problems"]
