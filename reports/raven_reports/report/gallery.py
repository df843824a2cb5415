"""Choose what the page of error analysis shows: error rates, and examples of wrong answers."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.mistakes import Answers, Places, answers_of, disagreement
from raven_reports.report.captions import arm_name, plain_name
from raven_reports.store.rows import Run, variant_of
from raven_reports.tables.breakdown import rule_topic

ALL = "All"
# The arms share these examples, so that the page stays at a few megabytes with pictures.
_N_EXAMPLES, _FEWEST_OF_AN_ARM, _MOST_OF_A_KIND = 96, 4, 3


class Problem(NamedTuple):
    """Names a validation problem of a dataset, and says what is stored of it."""

    dataset: str
    layout: str
    number: int
    target: int
    rules: tuple[str, ...]


class Answer(NamedTuple):
    """Holds how many of an arm's seeds solve a problem, and the answer of one of them."""

    arm: str
    n_right: int
    n_seeds: int
    run: Run
    choice: int
    shares: list[float] | None  # the softmax of the options' scores, if those are stored


class Example(NamedTuple):
    problem: Problem
    heading: str
    answers: list[Answer]


class Rate(NamedTuple):
    errors: float
    n_problems: int


class Contrast(NamedTuple):
    """Holds the problems that only one of two arms solves."""

    reference: str
    n_problems: int
    n_only_own: int
    n_only_reference: int
    examples: list[Example]


@dataclass(frozen=True)
class Gallery:
    """Holds the error analysis of one arm on one kind of training data."""

    arm: str
    data: str
    n_seeds: Sequence[int]  # the distinct counts among its layouts
    rates: dict[str, dict[str, Rate]]  # by a layout's heading, and then by rule
    mistakes: list[Example]
    contrast: Contrast | None

    @property
    def rules(self) -> list[str]:
        return [ALL, *sorted({rule for row in self.rates.values() for rule in row} - {ALL})]

    @property
    def examples(self) -> list[Example]:
        return [*self.mistakes, *(self.contrast.examples if self.contrast else ())]


def galleries_of(experiment: Experiment) -> list[Gallery]:
    """Return a gallery for each arm and dataset whose answers on validation are stored."""
    answers = {group: answers_of(experiment.study, group) for group in experiment.groups()}
    # Datasets that differ only in their test problems share their runs, and so their validation.
    distinct: dict[object, Group] = {}
    for group in sorted(answers, key=lambda each: each.benchmark not in experiment.validated):
        if by_layout := answers[group]:
            runs = tuple(run.run_id for each in by_layout.values() for run in each.runs)
            distinct.setdefault((group.arm, runs), group)
    count = max(_FEWEST_OF_AN_ARM, _N_EXAMPLES // max(len(distinct), 1))
    return [_gallery(experiment, group, answers, count) for group in distinct.values()]


def _gallery(
    experiment: Experiment, group: Group, answers: dict[Group, dict[str, Answers]], count: int
) -> Gallery:
    own, headings = answers[group], group.benchmark.layouts
    name = arm_name(experiment, group.arm)
    rates = {}
    cells: dict[tuple[str, str], Places] = {}
    for layout, each in own.items():
        everything = {ALL: np.flatnonzero(each.counts)}
        by_rule = each.by_topic(lambda label: rule_topic(*label.split(":")))
        rates[headings[layout]] = {
            rule: Rate(each.error_rate(places), len(places))
            for rule, places in (everything | by_rule).items()
        }
        cells |= {(layout, rule): each.mistakes(x) for rule, x in (by_rule or everything).items()}
    worst_first = sorted(cells, key=lambda cell: -rates[headings[cell[0]]][cell[1]].errors)
    picked = list(islice(_in_turns({cell: cells[cell] for cell in worst_first}), count))
    mistakes = [
        Example(
            _problem(own[layout], at),
            headings[layout] if rule == ALL else f"{headings[layout]}, {rule}",
            [_answer(name, own[layout], at, right=False)],
        )
        for (layout, rule), at in sorted(picked, key=lambda each: list(cells).index(each[0]))
    ]
    reference = experiment.group(experiment.reference, group.benchmark)
    contrast = None
    if reference is not group:
        names = name, arm_name(experiment, reference.arm)
        contrast = _contrast(names, own, answers[reference], headings, min(count // 4, 3))
    data = variant_of(next(iter(own.values())).runs[0].dataset)
    is_named = experiment.benchmarks[1:] and group.train == group.benchmark.test
    return Gallery(
        arm=name,
        data=plain_name(experiment, group.benchmark) if is_named else data.replace("_", " "),
        n_seeds=sorted({len(each.runs) for each in own.values()}),
        rates=rates,
        mistakes=mistakes,
        contrast=contrast,
    )


def _contrast(
    names: tuple[str, str],
    ours: dict[str, Answers],
    theirs: dict[str, Answers],
    headings: dict[str, str],
    count: int,
) -> Contrast | None:
    """Compare on the layouts where both have the same problems, with `count` examples each way."""
    found = {x: split for x in ours if x in theirs and (split := disagreement(ours[x], theirs[x]))}
    if not found:
        return None
    examples = []
    for we_win, winner in zip((True, False), names, strict=True):
        cells = {(x, winner): y.only_ours if we_win else y.only_theirs for x, y in found.items()}
        for (layout, _), at in islice(_in_turns(cells), count):
            pair = [
                _answer(names[0], ours[layout], at, right=we_win),
                _answer(names[1], theirs[layout], at, right=not we_win),
            ]
            heading = f"{headings[layout]}, solved only by {winner}"
            examples.append(Example(_problem(ours[layout], at), heading, pair))
    return Contrast(
        reference=names[1],
        n_problems=sum(each.n_problems for each in found.values()),
        n_only_own=sum(len(each.only_ours) for each in found.values()),
        n_only_reference=sum(len(each.only_theirs) for each in found.values()),
        examples=examples,
    )


def _in_turns(cells: dict[tuple[str, str], Places]) -> Iterator[tuple[tuple[str, str], int]]:
    """Take a problem from each cell in turn, and none twice. A key starts with its layout."""
    taken = set()

    def fresh(cell: tuple[str, str]) -> Iterator[tuple[tuple[str, str], int]]:
        for at in map(int, cells[cell]):
            if (cell[0], at) not in taken:
                taken.add((cell[0], at))
                yield cell, at

    for turn in zip_longest(*(islice(fresh(cell), _MOST_OF_A_KIND) for cell in cells)):
        yield from filter(None, turn)


def _problem(answers: Answers, at: int) -> Problem:
    number, target = int(answers.problems[at]), int(answers.targets[at])
    rules = tuple(answers.rules[at].as_py() or ())
    return Problem(answers.runs[0].dataset, answers.layout, number, target, rules)


def _answer(arm: str, answers: Answers, at: int, *, right: bool) -> Answer:
    run, choice, scores = answers.answer(at, right=right)
    shares = None
    if scores:
        weights = np.exp(np.array(scores) - max(scores))
        shares = (weights / weights.sum()).tolist()
    return Answer(arm, int(answers.right[:, at].sum()), len(answers.runs), run, choice, shares)
