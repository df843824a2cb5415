"""Arrange a study's results by arm, dataset and seed.

A sweep's chosen settings make one arm on one dataset.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

from raven_reports.analysis.inherited import Inheritance, inheritances
from raven_reports.analysis.overlap import Overlap, part_of
from raven_reports.store.declaration import AblationDeclaration, Arm, Benchmark
from raven_reports.store.rows import Evaluation, Run, Trial, variant_of
from raven_reports.store.study import StudyRecord, run_ids

# A measure computes one number from the evaluations of one run on one layout.
Measure = Callable[[list[Evaluation]], float | None]
CountColumn = Literal["parameters", "flops", "steps"]
_NEAR_CEILING = 0.95


def counts_of(runs: Iterable[Run], column: CountColumn) -> list[int]:
    """Return the runs' known values of one count, smallest first."""
    return sorted(filter(None, (getattr(run, column) for run in runs)))


def common_count(runs: Iterable[Run], column: CountColumn) -> int | None:
    """Return the value of a count on which the runs agree, or None if they differ or have none."""
    values = set(counts_of(runs, column))
    return values.pop() if len(values) == 1 else None


def accuracy(rows: list[Evaluation]) -> float:
    return sum(row.correct for row in rows) / sum(row.n for row in rows)


@dataclass(frozen=True, kw_only=True)
class Score:
    """Holds one value for each seed, and counts the seeds that gave none."""

    by_seed: dict[int, float] = field(default_factory=dict)
    runs: Sequence[str] = ()
    n_failed: int = 0
    n_missing: int = 0

    @property
    def n(self) -> int:
        return len(self.by_seed)

    @property
    def mean(self) -> float | None:
        return statistics.fmean(self.by_seed.values()) if self.n else None

    @property
    def sd(self) -> float | None:
        return statistics.stdev(self.by_seed.values()) if self.n > 1 else None


def average(scores: Sequence[Score]) -> Score:
    """Average scores seed by seed, so that the result has a standard deviation of its own.

    Only the seeds that every score has are used.
    """
    seeds = [seed for seed in scores[0].by_seed if all(seed in each.by_seed for each in scores)]
    n_lacking = max(each.n + each.n_failed + each.n_missing for each in scores) - len(seeds)
    n_failed = min(n_lacking, sum(each.n_failed for each in scores))
    return Score(
        by_seed={seed: statistics.fmean(each.by_seed[seed] for each in scores) for seed in seeds},
        runs=sorted({run for each in scores for run in each.runs}),
        n_failed=n_failed,
        n_missing=n_lacking - n_failed,
    )


@dataclass(frozen=True, kw_only=True, eq=False)
class Group:
    """Holds the trials of one arm on one dataset, and computes their scores."""

    arm: Arm
    benchmark: Benchmark
    seeds: Sequence[int]
    trial_for: dict[tuple[int, str], Trial]  # by seed and layout
    evaluations: dict[str, list[Evaluation]]  # by run, oldest first
    overlap: Overlap  # shared by all the arms on this dataset

    @property
    def train(self) -> str:
        """Return the variant that is trained on. An arm may replace its dataset's."""
        return self.arm.trained_on.get(self.benchmark.name, self.benchmark.train)

    @property
    def is_transfer(self) -> bool:
        return self.benchmark.is_transfer or self.train != self.benchmark.test

    @property
    def trials(self) -> list[Trial]:
        return list({trial.number: trial for trial in self.trial_for.values()}.values())

    def scoring(self, seed: int, layout: str, validation: bool = False) -> list[Evaluation]:
        """Return one row for each split, from its first scoring, or none unless all were scored.

        Test rows leave out the problems that any arm trained on.
        """
        trial = self.trial_for.get((seed, layout))
        if trial is None or trial.state != "complete":
            return []
        rows = self.evaluations[trial.run_id]
        if validation:  # a run's own comes before any other
            return [row for row in rows if (row.split, row.layout) == ("val", layout)][:1]
        rows = [row for row in rows if row.dataset == trial.test]
        if not {row.split for row in rows} >= set(self.benchmark.splits):
            return []
        first = {row.split: row for row in reversed(rows) if row.layout == layout}
        found = [self.overlap.without(first[x]) for x in self.benchmark.splits if x in first]
        return [] if None in found else [row for row in found if row]

    def left_out(self, validation: bool = False) -> tuple[int, int]:
        """Count the problems that the scores leave out, and all that there are."""
        parts = {
            part_of(row): row
            for place in self.trial_for
            for row in self.scoring(*place, validation)
        }
        n_left_out = sum(row.left_out or 0 for row in parts.values())
        return n_left_out, n_left_out + sum(row.n for row in parts.values())

    def is_empty(self, layout: str, validation: bool = False) -> bool:
        """Tell whether every problem of the layout is left out."""
        scorings = (self.scoring(seed, layout, validation) for seed in self.seeds)
        rows = next(filter(None, scorings), [])
        return bool(rows) and not any(row.n for row in rows)

    def scored_layouts(self, validation: bool = False) -> list[str]:
        """Return the layouts that an average takes in."""
        return [each for each in self.benchmark.layouts if not self.is_empty(each, validation)]

    def score(
        self, layout: str | None = None, measure: Measure = accuracy, validation: bool = False
    ) -> Score:
        """Score one layout, or by default the mean over all for the seeds that have them all."""
        layouts = [layout] if layout else self.scored_layouts(validation)
        if not layouts or (layout and self.is_empty(layout, validation)):
            return Score()
        by_seed, used, n_failed = {}, [], 0
        for seed in self.seeds:
            trials = [
                self.trial_for[seed, each] for each in layouts if (seed, each) in self.trial_for
            ]
            scorings = [
                [row for row in self.scoring(seed, each, validation) if row.n] for each in layouts
            ]
            values = [value for rows in scorings if rows and (value := measure(rows)) is not None]
            if len(values) == len(layouts):
                by_seed[seed] = statistics.fmean(values)
                used += trials
            n_failed += any(trial.state == "failed" for trial in trials)
        n_missing = len(self.seeds) - len(by_seed) - n_failed
        return Score(by_seed=by_seed, runs=run_ids(used), n_failed=n_failed, n_missing=n_missing)


class Experiment:
    """Presents a sweep or an ablation as a `Group` for each arm and dataset."""

    def __init__(self, study: StudyRecord) -> None:
        self.study = study
        declared, trials = _ablation_of(study) if study.is_ablation else _winner_as_ablation(study)
        self.declared, self.report = declared, study.declaration.report
        self.arms = sorted(declared.arms, key=lambda each: self.report.place(each.name))
        self.benchmarks = sorted(declared.datasets, key=lambda each: self.report.place(each.name))
        self.seeds = max(
            (declared.seeds_of(declared.reference, x.name) for x in self.benchmarks), key=len
        )
        self.reference = next(arm for arm in self.arms if arm.name == declared.reference)
        evaluations = study.shown_evaluations(trials)
        by_group: dict[tuple[str | None, str], dict[tuple[int, str], Trial]] = defaultdict(dict)
        layouts = {each.name: each.layouts for each in self.benchmarks}
        for trial in trials:  # in the order of their numbers, so a later one replaces an earlier
            counts = trial.seed in declared.seeds_of(trial.arm, trial.dataset)
            for layout in trial.layouts:
                if counts and layout in layouts.get(trial.dataset, ()):
                    by_group[trial.arm, trial.dataset][trial.seed, layout] = trial
        self._groups: dict[tuple[str, str], Group] = {}
        for benchmark in self.benchmarks:
            scorings = (
                row
                for arm in self.arms
                for (_, layout), trial in by_group[arm.name, benchmark.name].items()
                for row in evaluations[trial.run_id]
                if (row.dataset, row.layout) == (trial.test, layout)
                and row.split in benchmark.splits
            )
            overlap = Overlap(study.results, scorings)
            for arm in self.arms:
                self._groups[arm.name, benchmark.name] = Group(
                    arm=arm,
                    benchmark=benchmark,
                    seeds=declared.seeds_of(arm.name, benchmark.name),
                    trial_for=by_group[arm.name, benchmark.name],
                    evaluations=evaluations,
                    overlap=overlap,
                )

    def group(self, arm: Arm, benchmark: Benchmark) -> Group:
        return self._groups[arm.name, benchmark.name]

    def groups(self) -> Iterator[Group]:
        """Yield all the groups, dataset by dataset."""
        return (self.group(arm, benchmark) for benchmark in self.benchmarks for arm in self.arms)

    @cached_property
    def validated(self) -> list[Benchmark]:
        """Return the datasets without those that repeat another's runs, and so its validation."""
        by_runs: dict[object, Benchmark] = {}
        for each in sorted(self.benchmarks, key=lambda each: each.is_transfer):
            runs = run_ids(x for arm in self.arms for x in self.group(arm, each).trials)
            by_runs.setdefault(tuple(runs) or each, each)
        return [each for each in self.benchmarks if each in by_runs.values()]

    @cached_property
    def is_near_ceiling(self) -> bool:
        """Tell whether two arms score so highly on one dataset that tenths of a point matter."""
        validation = not self.study.scores_test
        high = Counter(
            group.benchmark
            for group in self.groups()
            if (group.score(validation=validation).mean or 0) >= _NEAR_CEILING
        )
        return any(count > 1 for count in high.values())

    @property
    def decimals(self) -> int:
        """Return the number of decimals with which accuracies are printed."""
        if self.report.decimals is not None:
            return self.report.decimals
        return 2 if self.is_near_ceiling else 1

    def has_all_scores(self) -> bool:
        """Tell whether a score is stored, and none is missing, also of a Pareto front's points."""
        study = self.study
        others = () if study.is_ablation else study.sweep.front
        parts = [self, *(Experiment(study.choosing(arm)) for arm in others)]
        scores = [x.score(validation=not study.scores_test) for y in parts for x in y.groups()]
        return any(each.n for each in scores) and not any(each.n_missing for each in scores)

    def trials(self, arm: Arm | None = None) -> list[Trial]:
        """Return the trials that the declaration still lists, for one arm or for all."""
        groups = (group for group in self.groups() if arm in (None, group.arm))
        return [trial for group in groups for trial in group.trials]

    def runs(self, trials: Iterable[Trial]) -> list[Run]:
        """Return the stored runs of these trials, in the order of their ids."""
        stored = self.study.runs
        return [stored[each] for each in run_ids(trials) if each in stored]

    def complete_runs(self, trials: Iterable[Trial]) -> list[Run]:
        """Return the runs of those trials that are complete."""
        return self.runs(trial for trial in trials if trial.state == "complete")

    def labels(self, arm: Arm | None = None) -> set[str]:
        """Return the labels beyond the answer that one arm's runs, or all runs, were given.

        Until a sweep has chosen its settings, all of its trials count.
        """
        if not self.study.is_ablation and not self.seeds:
            return self.study.labels(self.study.trials)
        return self.study.labels(self.trials(arm))

    def sweeps(self, trials: Iterable[Trial]) -> list[StudyRecord]:
        """Return the sweeps that tuned these trials.

        Datasets that differ only in their test problems each retune an arm, on the same runs. A
        sweep that adds no run to the others is left out, so that the tuning counts once.
        """
        ids = dict.fromkeys(trial.sweep for trial in trials if trial.sweep)
        found = (self.study.other(each) if self.study.is_ablation else self.study for each in ids)
        sweeps: list[StudyRecord] = []
        counted: set[str] = set()
        for sweep in filter(None, found):
            runs = set(run_ids(sweep.trials))
            if not (runs and runs <= counted):
                sweeps.append(sweep)
                counted |= runs
        return sweeps

    def inherited(self, arm: Arm) -> list[Inheritance]:
        """Return our own sweeps whose findings the arm holds, unless its own sweeps redid them."""
        sweeps = self.sweeps(self.trials(arm))
        searched = {key for sweep in sweeps for key in sweep.sweep.space}
        tuned: dict[str, Any] = next((trial.params for trial in self.trials(arm)), {})
        found = inheritances(arm.solver, self.study.declaration.profile, arm.settings | tuned)
        return [each for each in found if not searched >= each.settings.keys()]

    def searches(self) -> list[tuple[Arm, StudyRecord]]:
        """Pair each arm with each sweep that tuned it.

        A sweep is paired with itself, even before it has chosen its settings.
        """
        if not self.study.is_ablation:
            return [(self.reference, self.study)]
        return [(arm, sweep) for arm in self.arms for sweep in self.sweeps(self.trials(arm))]

    def arms_tuned_by(self, sweep: StudyRecord) -> list[Arm]:
        return [arm for arm, each in self.searches() if each.study_id == sweep.study_id]


def _copied_sweep(study: StudyRecord, arm: Arm) -> StudyRecord | None:
    """Find the latest earlier sweep whose winner an arm spells out, though it names no sweep."""
    if arm.tuning:
        return None
    candidates = (
        study.other(header.study_id)
        for header in study.neighbours
        if (header.solver, header.profile) == (arm.solver, study.declaration.profile)
        and arm.changes.keys() & header.searched
    )
    for sweep in sorted(filter(None, candidates), key=lambda each: each.row.created)[::-1]:
        if (
            sweep.row.chosen_arm
            and sweep.row.created < study.row.created
            and sweep.sweep.scores_test  # or else it retuned another arm
            and (winner := sweep.winner())
            and winner[0].params.items() <= (arm.settings | arm.changes).items()
        ):
            return sweep
    return None


def _ablation_of(study: StudyRecord) -> tuple[AblationDeclaration, list[Trial]]:
    """Return the declaration and the trials, as if each arm named the sweep that it copies."""
    arms = []
    copied: dict[str | None, dict[str, Any]] = {}
    for arm in study.ablation.arms:
        if sweep := _copied_sweep(study, arm):
            copied[arm.name] = {"sweep": sweep.study_id, "params": sweep.winner()[0].params}
        arms.append(replace(arm, tuning="sweep") if sweep else arm)
    trials = [replace(trial, **copied.get(trial.arm, {})) for trial in study.phase("ablate")]
    return replace(study.ablation, arms=arms), trials


def _winner_as_ablation(study: StudyRecord) -> tuple[AblationDeclaration, list[Trial]]:
    """Describe a sweep's chosen settings as an ablation with one arm on one dataset."""
    declared, variant = study.sweep, variant_of(study.row.dataset)
    trials = [
        replace(
            trial,
            arm=declared.solver,
            dataset=variant,
            layouts=tuple(declared.layouts),
            test=study.row.dataset,
            sweep=study.study_id,
        )
        for trial in study.winner()
    ]
    benchmark = Benchmark(
        name=variant, layouts=declared.layouts, splits=["test"], train=variant, test=variant
    )
    ablation = AblationDeclaration(
        profile=declared.profile,
        seeds=sorted({trial.seed for trial in trials}),
        reference=declared.solver,
        arms=[Arm(name=declared.solver, solver=declared.solver, changes={}, tuning="sweep")],
        datasets=[benchmark],
    )
    return ablation, trials
