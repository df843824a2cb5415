"""Tabulate whether each difference is real, and how many seeds it would take to tell."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group, Score
from raven_reports.analysis.statistics import MOST_SEEDS, Difference
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.report.captions import (
    arm_name,
    counted,
    labels_note,
    p_text,
    plain_name,
    points,
    score_scope,
    training_scope,
)
from raven_reports.store.declaration import Benchmark
from raven_reports.tables.cells import (
    arm_rows,
    by_benchmark,
    by_validation,
    count_cell,
    over_seeds,
    range_cell,
)
from raven_reports.tables.left_out import left_out_notes, validation_notes
from raven_reports.tables.quoted import Quotes

COST_COLUMNS = ("Params", "FLOPs", "Steps", "Tuning trials")
_DIFFERENCES, _SMALL_DIFFERENCES = (0.003, 0.01, 0.03, 0.1), (0.001, 0.003, 0.01, 0.03)


def ablation_table(experiment: Experiment, effects: Mapping[Group, Effect]) -> Table:
    """Tabulate each arm's accuracy, its difference from the reference, and on request its cost."""
    declared, quotes = experiment.declared, Quotes(experiment)
    p_heading = "p" if declared.rounds else "p (Holm)"
    compared = ["Δ", "95% interval", p_heading, "Verdict"]
    header = ["Arm", "Accuracy", "n", "Left out", *compared, *COST_COLUMNS]

    def block(benchmark: Benchmark) -> list[list[str]]:
        groups = {arm: experiment.group(arm, benchmark) for arm in experiment.arms}
        accuracies = arm_rows(experiment, lambda arm: [{"": groups[arm].score()}])
        rows = [
            [
                *accuracy,
                range_cell(group.left_out()[:1]),
                *(
                    ["", "", "", "reference"]
                    if arm is experiment.reference
                    else _effect_cells(effects.get(group), experiment.report.decimals)
                ),
                *_cost_cells(experiment, group),
            ]
            for accuracy, (arm, group) in zip(accuracies, groups.items(), strict=True)
        ]
        return rows + quotes.rows(
            lambda name: [Cell(quotes.number(name, benchmark)), *[""] * len(header[2:])]
        )

    rows, blocks = by_benchmark(experiment, block)
    n_comparisons = (len(experiment.arms) - 1) * len(experiment.benchmarks)
    left_out = left_out_notes(experiment)
    table = Table(
        caption=Caption("Test accuracy (%)", score_scope(experiment)),
        header=header,
        rows=rows,
        blocks=blocks,
        notes=[*left_out, *labels_note(experiment.labels()), *quotes.notes()],
        column_notes=_column_notes(experiment, counted(n_comparisons, "comparison")),
        remarks=[*_method(experiment), *_few_seeds_note(effects)] if n_comparisons else [],
        csv_only=["Left out", *COST_COLUMNS],
        # Without a margin, the verdict only repeats p and the sign.
        page_only=[] if declared.margin or declared.rounds else ["Verdict"],
    )
    table = over_seeds(table if left_out else table.without("Left out"))
    if not n_comparisons:
        return table.without(*compared)
    has_intervals = any(effect.interval for effect in effects.values())
    return table if has_intervals else replace(table, csv_only=[*table.csv_only, *compared[1:3]])


def _column_notes(experiment: Experiment, comparisons: str) -> dict[str, str]:
    declared = experiment.declared
    verdict = f"{'Out of budget' if declared.rounds else 'Inconclusive'} does not mean equal."
    if declared.margin:
        verdict += f" Equivalent means within ±{100 * declared.margin:g} of the reference."
    return {
        "Δ": f"Δ: points above {plain_name(experiment, experiment.reference)}, on paired seeds.",
        "95% interval": "Intervals cover seeds and test problems"
        + ("." if declared.rounds else ", and are not corrected."),
        "p (Holm)": f"p is corrected for {comparisons}.",
        "p": f"Seeds were added until decided; p holds over all looks and {comparisons}.",
        "Verdict": verdict,
        "FLOPs": "FLOPs are per problem.",
    }


def _method(experiment: Experiment) -> list[str]:
    if rounds := experiment.declared.rounds:
        return [
            f"A comparison could have up to {rounds.limits[-1]} seeds, and each run was scored on "
            "test once. The intervals hold over all looks too. Stopping early tends to overstate Δ."
        ]
    return []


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
                ""
                if scores[arm] is theirs
                else _paired_cell(scores[arm], theirs, experiment.report.decimals),
                *_cost_cells(experiment, group),
            ]
            for accuracy, (arm, group) in zip(accuracies, groups.items(), strict=True)
        ]

    rows, blocks = by_validation(experiment, block)
    table = Table(
        caption=Caption(
            "Validation accuracy (%)", training_scope(experiment), "Scores on test are left out."
        ),
        header=["Arm", "Validation", "n", "Δ", *COST_COLUMNS],
        rows=rows,
        blocks=blocks,
        notes=[*validation_notes(experiment), *labels_note(experiment.labels())],
        column_notes=_column_notes(experiment, ""),
        remarks=["Each run's weights were chosen on these problems, so there is no verdict."],
        csv_only=COST_COLUMNS,
    )
    return over_seeds(table)


def _paired_cell(ours: Score, theirs: Score, decimals: int | None) -> str:
    shared = ours.by_seed.keys() & theirs.by_seed.keys()
    paired = Score(by_seed={seed: ours.by_seed[seed] - theirs.by_seed[seed] for seed in shared})
    if paired.mean is None:
        return ""
    return Cell(
        Number(
            text=points(paired.mean, decimals),
            spread="" if paired.sd is None else f"± {points(paired.sd, decimals)[1:]}",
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
        range_cell(budgets),
    ]


def _effect_cells(effect: Effect | None, decimals: int | None) -> list[str]:
    if effect is None:
        return [""] * 4
    traced = Number(n=effect.n_pairs, runs=effect.runs)
    mean = replace(traced, text=points(effect.mean, decimals), value=100 * effect.mean)
    if effect.n_pairs < len(effect.group.seeds):
        mean = replace(mean, spread=f"(n={effect.n_pairs})", figures=(("n", effect.n_pairs),))
    if effect.interval is None or effect.p is None:
        return [Cell(mean), "", "", effect.verdict]
    low, high = effect.interval
    interval = replace(
        traced,
        text=f"[{points(low, decimals)}, {points(high, decimals)}]",
        figures=(("low", 100 * low), ("high", 100 * high)),
    )
    p = replace(traced, text=p_text(effect.p), value=effect.p)
    return [Cell(mean), Cell(interval), Cell(p), effect.verdict]


def _few_seeds_note(effects: Mapping[Group, Effect]) -> list[str]:
    n = max((effect.n_pairs for effect in effects.values()), default=0)
    if n == 1:
        return ["An interval needs two seeds."]
    floor = (
        f"The test takes seed effects to be normal. Without that assumption, {n} seeds could not "
        f"give a p below {2 ** (1 - n):g}."
    )
    return [floor] if 1 < n < 6 else []


def seeds_table(experiment: Experiment, effects: Mapping[Group, Effect]) -> Table | None:
    """Tabulate the noise of each comparison, and the seeds needed to detect a difference."""
    alone = len(experiment.arms) == 1
    differences = _SMALL_DIFFERENCES if experiment.is_near_ceiling else _DIFFERENCES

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
            *(_needed_cell(noise, each, runs) for each in differences),
        ]

    found = {group: cells for group in experiment.groups() if (cells := row(group))}
    rows, blocks = by_benchmark(
        experiment, lambda each: [found[group] for group in found if group.benchmark is each]
    )
    if not rows:
        return None
    compared = [*(experiment.group(experiment.reference, x.benchmark) for x in found), *found]
    rival = plain_name(experiment, experiment.reference)
    remarks = ["These estimates rest on the same few seeds, so take them as rough."]
    if alone:
        rival = "a rival with the same seed noise"
        remarks.append("They are lower bounds, since problems that favour one solver add noise.")
    never = ["Never: the test set is too small."] if any("never" in row for row in rows) else []
    table = Table(
        caption=Caption(
            f"Seeds needed to detect a difference from {rival}",
            score_scope(experiment, compared),
            "For 80% power in one two-sided comparison at the 5% level.",
        ),
        header=[
            *("Arm", "n", "Seed noise", "Problem noise", "Detectable now"),
            *(f"{100 * each:g} pt" for each in differences),
        ],
        spans=[""] * 5 + ["Seeds needed for"] * len(differences),
        rows=rows,
        blocks=blocks,
        notes=[*never, *left_out_notes(experiment, found), *labels_note(experiment.labels())],
        column_notes={
            "Seed noise": "Seed noise: the standard deviation of one seed's difference, in points.",
            "Problem noise": "Problem noise: the standard error that more seeds do not reduce.",
        },
        remarks=remarks,
    )
    return table.without("Problem noise") if alone else table


def _needed_cell(noise: Difference, difference: float, runs: Sequence[str]) -> Cell:
    count = noise.seeds_needed(difference)
    if MOST_SEEDS < count < math.inf:
        return Cell(Number(text=f">{MOST_SEEDS}", runs=runs))
    return Cell(Number(text="never" if count == math.inf else str(count), value=count, runs=runs))
