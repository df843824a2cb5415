"""Audit a dataset for answers that the options give away, twin options and repeated contexts."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np

from raven_data.cache.workers import Workers, chunks
from raven_data.families.scene import RULED, Panel, Scene
from raven_data.families.sources import Source, readable, variant_of
from raven_data.problem import N_CONTEXT, SPLITS, Bytes, DataError, Split, refuse_damaged


class Finding(NamedTuple):
    """Holds what the audit found in one problem."""

    layout: str
    split: Split
    number: int
    context: bytes  # a hash of its pixels
    has_twin: bool  # a wrong option has the pixels of the right one
    guess: float  # the chance of a right guess from the options alone
    has_objects: bool
    size: int  # of its panels


@dataclass(frozen=True)
class Survey:
    """Holds a dataset's variant and a finding for each of its problems."""

    variant: str
    findings: list[Finding]


def survey(sources: Sequence[Source], workers: Workers) -> Survey:
    """Read and examine every problem. Raise DataError if any file is damaged."""
    findings, faults = [], []
    with readable(sources, workers.track) as opened:
        tasks = [(source.cut(rows),) for source in opened for rows in chunks(len(source))]
        for found, damaged in workers.map(_examine, tasks, "Reading"):
            findings += found
            faults += damaged
        refuse_damaged(faults)
        return Survey(variant_of({source.variant() for source in opened}), findings)


def _examine(source: Source) -> tuple[list[Finding], list[str]]:
    findings, faults = [], []
    for position in range(len(source)):
        try:
            problem = source.read(position)
        except DataError as error:
            faults.append(str(error))
            continue
        options, target = problem.panels[N_CONTEXT:], problem.target
        merits = _typicality(problem.scene) if problem.scene else _centrality(options)
        finding = Finding(
            source.layout,
            source.split,
            source.number(position),
            context=hashlib.sha256(problem.panels[:N_CONTEXT].tobytes()).digest()[:16],
            has_twin=sum(np.array_equal(option, options[target]) for option in options) > 1,
            guess=(merits[target] == max(merits)) / merits.count(max(merits)),
            has_objects=problem.scene is not None,
            size=problem.panels.shape[-1],
        )
        findings.append(finding)
    return findings, faults


def _typicality(scene: Scene) -> list[int]:
    """Count how often each option has the commonest count, slots, types, sizes or colours."""

    def features(panel: Panel) -> list[object]:
        return [
            value
            for figure in panel
            for value in (
                len(figure.slots),
                frozenset(figure.slots),
                *(frozenset(figure.levels(trait)) for trait in RULED),
            )
        ]

    by_option = list(map(features, scene.options))
    if scene.mesh:
        for own, lines in zip(by_option, scene.mesh.lines[N_CONTEXT:], strict=True):
            own += len(lines), lines
    merits = [0] * len(by_option)
    for values in zip(*by_option, strict=True):
        counts = Counter(values)
        for option, value in enumerate(values):
            merits[option] += counts[value] == max(counts.values())
    return merits


def _centrality(options: Bytes) -> list[int]:
    """Score each option by its nearness to the median option, for data without object labels."""
    middle = np.sort(options, axis=0)[3:5].sum(0, dtype=np.int16)
    return [-int(np.abs(2 * option.astype(np.int16) - middle).sum()) for option in options]


def summary(own: Survey, other: Survey | None = None) -> dict[str, Any]:
    """Return the audit's report, overall and by layout, with any contexts shared with `other`."""
    sizes = {each.size for one in (own, other) if one for each in one.findings}
    if len(sizes) > 1:
        raise DataError(
            f"the problems have panels of {' and '.join(map(str, sorted(sizes)))} px, so repeated "
            "contexts cannot be found by their pixels; audit files of one size"
        )
    homes: dict[bytes, set[Split]] = defaultdict(set)
    for each in own.findings:
        homes[each.context].add(each.split)
    repeated = {context for context, splits in homes.items() if len(splits) > 1}
    shared = {each.context for each in other.findings} & homes.keys() if other else set()
    by_layout = defaultdict(list)
    for each in own.findings:
        by_layout[each.layout].append(each)

    def figures(findings: list[Finding]) -> dict[str, Any]:
        splits = Counter(each.split for each in findings)
        return {
            "problems": len(findings),
            "splits": {split: splits[split] for split in SPLITS},
            "with_objects": sum(each.has_objects for each in findings),
            "options_only_accuracy": fmean(each.guess for each in findings),
            "ambiguous": sum(each.has_twin for each in findings),
            "leaked": len({each.context for each in findings} & leaked),
        }

    def names(findings: list[Finding]) -> list[str]:
        return [f"{each.layout} {each.split} {each.number}" for each in findings]

    leaked = repeated | shared
    report = {
        "variant": own.variant,
        **figures(own.findings),
        "across_splits": len(repeated),
        "layouts": {layout: figures(findings) for layout, findings in by_layout.items()},
        "ambiguous_problems": names([each for each in own.findings if each.has_twin]),
        "leaked_problems": names([each for each in own.findings if each.context in leaked]),
    }
    if other:
        report["against"] = {
            "variant": other.variant,
            "shared": len(shared),
            "our_test_in_their_train": len(_contexts(own, "test") & _contexts(other, "train")),
            "their_test_in_our_train": len(_contexts(other, "test") & _contexts(own, "train")),
        }
    return report


def _contexts(of: Survey, split: Split) -> set[bytes]:
    return {each.context for each in of.findings if each.split == split}
