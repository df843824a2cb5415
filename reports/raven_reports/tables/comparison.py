"""Tabulate whether each difference is real, and how many seeds it would take to tell."""

import math
from collections.abc import Mapping
from dataclasses import replace

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.statistics import MOST_SEEDS, Difference
from raven_reports.formats import Cell, Number, Table
from raven_reports.report.captions import (
    arm_name,
    counted,
    labels_note,
    p_text,
    points,
    scope,
    span,
    training_scope,
)
from raven_reports.store.declaration import Benchmark
from raven_reports.tables.appendix import inheritance_notes
from raven_reports.tables.cells import SPREAD, accuracy_caption, arm_rows, by_benchmark, count_cell
from raven_reports.tables.left_out import left_out_notes, validation_notes

COST_COLUMNS = ("Params", "FLOPs", "Steps", "Tuning trials")
_DIFFERENCES = (0.003, 0.01, 0.03, 0.1)


def ablation_table(experiment: Experiment, effects: Mapping[Group, Effect]) -> Table:
    """Tabulate each arm's accuracy, its difference from the reference, and its cost."""

    def block(benchmark: Benchmark) -> list[list[str]]:
        groups = {arm: experiment.group(arm, benchmark) for arm in experiment.arms}
        accuracies = arm_rows(experiment, lambda arm: [{"": groups[arm].score()}])
        return [
            [
                *accuracy,
                f"{group.left_out()[0]:,}",
                *(
                    ["", "", "", "reference"]
                    if arm is experiment.reference
                    else _effect_cells(effects.get(group))
                ),
                *_cost_cells(experiment, group),
            ]
            for accuracy, (arm, group) in zip(accuracies, groups.items(), strict=True)
        ]

    rows, blocks = by_benchmark(experiment, block)
    n_comparisons = (len(experiment.arms) - 1) * len(experiment.benchmarks)
    left_out = left_out_notes(experiment)
    p_heading = "p" if experiment.declared.rounds else "p (Holm)"
    table = Table(
        caption=accuracy_caption(experiment, "and cost of each arm"),
        header=[
            *("Arm", "Accuracy", "n", "Left out", "Δ", "95% interval", p_heading, "Verdict"),
            *COST_COLUMNS,
        ],
        rows=rows,
        blocks=blocks,
        notes=[*left_out, *inheritance_notes(experiment), *labels_note(experiment.labels())],
    )
    table = table if left_out else table.without("Left out")
    if not n_comparisons:
        return table.without("Δ", "95% interval", p_heading, "Verdict")
    method = [_method(experiment, counted(n_comparisons, "comparison")), *_few_seeds_note(effects)]
    return replace(table, notes=[*method, *table.notes])


def _method(experiment: Experiment, comparisons: str) -> str:
    declared = experiment.declared
    sentences = [
        f"Δ is the difference from {experiment.reference.name} in points, on the seeds that both "
        "have."
    ]
    if declared.rounds:
        sentences.append(
            f"Seeds were added until a comparison was decided, up to {declared.rounds.limits[-1]}, "
            "and each run was scored on test once. Intervals and p take seeds and test problems as "
            f"random, and hold over all looks and {comparisons}. Stopping early tends to overstate "
            "Δ. Out of budget does not mean equal."
        )
    else:
        sentences.append(
            "Its interval takes seeds and test problems as random, and is not adjusted; p and "
            f"the verdict follow Holm's correction over {comparisons}. "
            "Inconclusive does not mean equal."
        )
    if declared.margin:
        sentences.append(f"Equivalent means within ±{100 * declared.margin:g} of the reference.")
    return " ".join([*sentences, "FLOPs are per problem."])


def validation_table(experiment: Experiment) -> Table:
    """Tabulate the arms of an ablation that has left the test split unscored."""

    def block(benchmark: Benchmark) -> list[list[str]]:
        groups = {arm: experiment.group(arm, benchmark) for arm in experiment.arms}
        scores = {arm: group.score(validation=True) for arm, group in groups.items()}
        accuracies = arm_rows(experiment, lambda arm: [{"": scores[arm]}])
        theirs = scores[experiment.reference]
        return [
            [
                *accuracy,
                "" if scores[arm] is theirs else _paired_cell(scores[arm], theirs),
                *_cost_cells(experiment, group),
            ]
            for accuracy, (arm, group) in zip(accuracies, groups.items(), strict=True)
        ]

    rows, blocks = by_benchmark(experiment, block)
    method = (
        f"Δ is the difference from {experiment.reference.name} in points, on the seeds that both "
        "have. Each run's weights were chosen on these problems, so there is no verdict."
    )
    return Table(
        caption=(
            f"Study {experiment.study.name}: validation accuracy (%) and cost of each arm, "
            f"{training_scope(experiment)}. {SPREAD} Scores on test are left out."
        ),
        header=["Arm", "Validation", "n", "Δ", *COST_COLUMNS],
        rows=rows,
        blocks=blocks,
        notes=[
            method,
            *validation_notes(experiment),
            *inheritance_notes(experiment),
            *labels_note(experiment.labels()),
        ],
    )


def _paired_cell(ours: Score, theirs: Score) -> str:
    shared = ours.by_seed.keys() & theirs.by_seed.keys()
    paired = Score(by_seed={seed: ours.by_seed[seed] - theirs.by_seed[seed] for seed in shared})
    if paired.mean is None:
        return ""
    return Cell(
        Number(
            text=points(paired.mean),
            spread="" if paired.sd is None else f"± {100 * paired.sd:.2f}",
            value=100 * paired.mean,
            sd=None if paired.sd is None else 100 * paired.sd,
            n=paired.n,
            runs=[*ours.runs, *theirs.runs],
        )
    )


def _cost_cells(experiment: Experiment, group: Group) -> list[str]:
    runs = experiment.complete_runs(group.trials)
    inherited = sum(each.budget.n_trials for each in experiment.inherited(group.arm))
    own = [len(each.phase("search")) for each in experiment.sweeps(group.trials)]
    budgets = sorted(inherited + each for each in (own if group.arm.tuning else [0]))
    return [
        count_cell(runs, "parameters"),
        count_cell(runs, "flops"),
        count_cell(runs, "steps", "{:,}".format),
        span([str(each) for each in budgets]),
    ]


def _effect_cells(effect: Effect | None) -> list[str]:
    if effect is None:
        return [""] * 4

    def cell(text: str, value: float | None = None) -> Cell:
        return Cell(Number(text=text, value=value, n=effect.n_pairs, runs=effect.runs))

    mean = cell(points(effect.mean), 100 * effect.mean)
    if effect.n_pairs < len(effect.group.seeds):
        mean = Cell(replace(mean.numbers[0], spread=f"(n={effect.n_pairs})"))
    if effect.interval is None or effect.p is None:
        return [mean, "", "", effect.verdict]
    interval = f"[{', '.join(map(points, effect.interval))}]"
    return [mean, cell(interval), cell(p_text(effect.p), effect.p), effect.verdict]


def _few_seeds_note(effects: Mapping[Group, Effect]) -> list[str]:
    n = max((effect.n_pairs for effect in effects.values()), default=0)
    if n == 1:
        return ["An interval needs two seeds."]
    floor = (
        f"The test takes seed effects to be normal: an exact sign-flip test on {n} seeds could not "
        f"go below p = {2 ** (1 - n):g}."
    )
    return [floor] if 1 < n < 6 else []


def seeds_table(experiment: Experiment, effects: Mapping[Group, Effect]) -> Table | None:
    """Tabulate the noise of each comparison, and the seeds needed to detect a difference."""
    alone = len(experiment.arms) == 1

    def row(group: Group) -> list[str] | None:
        score, effect = group.score(), effects.get(group)
        if alone and score.sd is not None:
            runs = score.runs
            noise = Difference(
                mean=0, n_seeds=score.n, seed_variance=2 * score.sd**2, problem_variance=0
            )
        elif effect and effect.difference:
            runs, noise = effect.runs, effect.difference
        else:
            return None
        if not noise.detectable(noise.n_seeds):  # without any spread there is nothing to go by
            return None
        figures = (
            math.sqrt(noise.seed_variance),
            math.sqrt(noise.problem_variance),
            noise.detectable(noise.n_seeds),
        )
        return [
            arm_name(experiment, group.arm),
            str(noise.n_seeds),
            *(Cell(Number(text=f"{100 * x:.2f}", value=100 * x, runs=runs)) for x in figures),
            *(Cell(Number(text=_needed(noise, each), runs=runs)) for each in _DIFFERENCES),
        ]

    found = {group: cells for group in experiment.groups() if (cells := row(group))}
    rows, blocks = by_benchmark(
        experiment, lambda each: [found[group] for group in found if group.benchmark is each]
    )
    if not rows:
        return None
    compared = [*(experiment.group(experiment.reference, x.benchmark) for x in found), *found]
    rival = "a rival with the same seed noise" if alone else experiment.reference.name
    notes = [
        "Seed noise is the standard deviation of one seed's difference, in points. These estimates "
        "rest on the same few seeds, so take them as rough."
    ]
    if alone:
        notes.append("They are lower bounds, since problems that favour one solver add noise.")
    else:
        notes.append(
            "Problem noise is the standard error due to the draw of test problems, which more "
            "seeds do not reduce. Never: the test set is too small for this difference."
        )
    table = Table(
        caption=(
            f"Seeds needed to detect a difference from {rival}, {scope(experiment, compared)}: "
            "80% power in one two-sided comparison at the 5% level."
        ),
        header=[
            *("Arm", "n", "Seed noise", "Problem noise", "Detectable now"),
            *(f"{100 * each:g} pt" for each in _DIFFERENCES),
        ],
        spans=[""] * 5 + ["Seeds needed for"] * len(_DIFFERENCES),
        rows=rows,
        blocks=blocks,
        notes=[*notes, *left_out_notes(experiment, found), *labels_note(experiment.labels())],
    )
    return table.without("Problem noise") if alone else table


def _needed(noise: Difference, difference: float) -> str:
    count = noise.seeds_needed(difference)
    if count == math.inf:
        return "never"
    return f">{MOST_SEEDS}" if count > MOST_SEEDS else str(count)
