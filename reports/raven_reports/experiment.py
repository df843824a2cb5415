"""A study as arms, datasets and seeds. A sweep's chosen settings make one arm on one dataset."""

import json
import statistics
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from raven_reports.schema import Row
from raven_reports.study import StudyRecord, run_ids

# From the rows of `evaluations` that scored one run on one layout.
Measure = Callable[[list[Row]], float | None]


def accuracy(rows: list[Row]) -> float:
    return float(sum(row["correct"] for row in rows) / sum(row["n"] for row in rows))


def variant_of(dataset: str) -> str:
    return dataset.partition("@")[0]


@dataclass(frozen=True, kw_only=True, eq=False)
class Arm:
    name: str
    solver: str
    changes: dict[str, Any]
    tuning: str | None
    trained_on: dict[str, str] = field(default_factory=dict)  # the variant, by dataset


@dataclass(frozen=True, kw_only=True, eq=False)
class Benchmark:
    """One of a study's datasets: what is trained on, and what is scored."""

    name: str
    layouts: dict[str, str]  # with the papers' headings
    splits: Sequence[str]
    train: str
    test: str
    generalization: str | None = None

    @property
    def is_transfer(self) -> bool:
        return self.train != self.test or list(self.splits) != ["test"]


@dataclass(frozen=True, kw_only=True)
class Score:
    """One figure for each seed, and the count of seeds that gave none."""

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
    """Seed by seed, over the seeds that all have, so that it has a spread of its own."""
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
    """One arm on one dataset. Its trials also have the keys `test`, `settings` and `sweep`."""

    arm: Arm
    benchmark: Benchmark
    seeds: Sequence[int]
    slots: dict[tuple[int, str], Row]  # the trial of each seed and layout
    evaluations: dict[str, list[Row]]

    @property
    def is_transfer(self) -> bool:
        """An arm may train on other data than its dataset's."""
        own = self.arm.trained_on.get(self.benchmark.name, self.benchmark.train)
        return self.benchmark.is_transfer or own != self.benchmark.test

    @property
    def trials(self) -> list[Row]:
        return list({trial["number"]: trial for trial in self.slots.values()}.values())

    def scoring(self, seed: int, layout: str, validation: bool = False) -> list[Row]:
        """One row for each split, from its first scoring, or none unless all were scored."""
        trial = self.slots.get((seed, layout))
        if trial is None or trial["state"] != "complete":
            return []
        rows = self.evaluations[trial["run_id"]]
        if validation:  # a run's own comes before any other
            return [row for row in rows if (row["split"], row["layout"]) == ("val", layout)][:1]
        rows = [row for row in rows if row["dataset"] == trial["test"]]
        if not {row["split"] for row in rows} >= set(self.benchmark.splits):
            return []
        first = {row["split"]: row for row in reversed(rows) if row["layout"] == layout}
        return [first[split] for split in self.benchmark.splits if split in first]

    def score(
        self, layout: str | None = None, measure: Measure = accuracy, validation: bool = False
    ) -> Score:
        """On one layout, or the mean over all, for the seeds that have them all."""
        layouts = [layout] if layout else list(self.benchmark.layouts)
        by_seed, used, n_failed = {}, [], 0
        for seed in self.seeds:
            trials = [self.slots[seed, each] for each in layouts if (seed, each) in self.slots]
            scorings = [self.scoring(seed, each, validation) for each in layouts]
            values = [value for rows in scorings if rows and (value := measure(rows)) is not None]
            if len(values) == len(layouts):
                by_seed[seed] = statistics.fmean(values)
                used += trials
            n_failed += any(trial["state"] == "failed" for trial in trials)
        n_missing = len(self.seeds) - len(by_seed) - n_failed
        return Score(by_seed=by_seed, runs=run_ids(used), n_failed=n_failed, n_missing=n_missing)


class Experiment:
    def __init__(self, study: StudyRecord) -> None:
        self.study = study
        declared, trials = _as_ablation(study)
        self.seeds: list[int] = declared["seeds"]
        self.arms = [
            Arm(**{key: each[key] for key in Arm.__annotations__ if key in each})
            for each in declared["arms"]
        ]
        self.benchmarks = [
            Benchmark(**{key: each[key] for key in Benchmark.__annotations__})
            for each in declared["datasets"]
        ]
        self.reference = next(arm for arm in self.arms if arm.name == declared["reference"])
        evaluations = study.evaluations(trials)
        self._groups = {
            (arm.name, benchmark.name): Group(
                arm=arm, benchmark=benchmark, seeds=self.seeds, slots={}, evaluations=evaluations
            )
            for arm in self.arms
            for benchmark in self.benchmarks
        }
        for trial in trials:  # in the order of their numbers, so a later one replaces an earlier
            group = self._groups.get((trial["arm"], trial["dataset"]))
            if group and trial["seed"] in self.seeds:
                for layout in trial["layouts"]:
                    if layout in group.benchmark.layouts:
                        group.slots[trial["seed"], layout] = trial

    def group(self, arm: Arm, benchmark: Benchmark) -> Group:
        return self._groups[arm.name, benchmark.name]

    def groups(self) -> Iterator[Group]:
        """Dataset by dataset."""
        return (self.group(arm, benchmark) for benchmark in self.benchmarks for arm in self.arms)

    def trials(self, arm: Arm | None = None) -> list[Row]:
        """Those that the declaration still lists."""
        groups = (group for group in self.groups() if arm in (None, group.arm))
        return [trial for group in groups for trial in group.trials]

    def runs(self, trials: Iterable[Row]) -> list[Row]:
        return [self._runs[each] for each in run_ids(trials) if each in self._runs]

    @cached_property
    def _runs(self) -> dict[str, Row]:
        return {
            run["run_id"]: run for run in self.study.results.gather("runs", run_ids(self.trials()))
        }

    def labels(self, arm: Arm | None = None) -> set[str]:
        """Before a sweep has chosen, those of any of its trials."""
        if not self.study.is_ablation and not self.seeds:
            return self.study.labels(self.study.trials)
        return self.study.labels(self.trials(arm))

    def sweeps(self, trials: Iterable[Row]) -> list[StudyRecord]:
        """The sweeps that tuned these trials."""
        ids = dict.fromkeys(trial["sweep"] for trial in trials if trial["sweep"])
        found = (self.study.other(each) if self.study.is_ablation else self.study for each in ids)
        return [sweep for sweep in found if sweep]

    def searches(self) -> list[tuple[Arm, StudyRecord]]:
        """Each arm with each sweep that tuned it. A sweep is its own, also before it has chosen."""
        if not self.study.is_ablation:
            return [(self.reference, self.study)]
        return [(arm, sweep) for arm in self.arms for sweep in self.sweeps(self.trials(arm))]


def _as_ablation(study: StudyRecord) -> tuple[dict[str, Any], list[Row]]:
    """The declaration, and the trials with their `params` spread out."""
    declared, row = study.declaration, study.row
    if study.is_ablation:
        return declared, [trial | json.loads(trial["params"]) for trial in study.phase("ablate")]
    solver, variant = declared["solver"], variant_of(row["dataset"])
    common = {
        "arm": solver,
        "dataset": variant,
        "layouts": list(declared["layouts"]),
        "test": row["dataset"],
        "sweep": row["study_id"],
    }
    trials = [
        trial | common | {"settings": json.loads(trial["params"])}
        for trial in study.arms().get(row["chosen_arm"], [])
    ]
    benchmark = Benchmark(
        name=variant, layouts=declared["layouts"], splits=["test"], train=variant, test=variant
    )
    return {
        "seeds": sorted({trial["seed"] for trial in trials}),
        "reference": solver,
        "arms": [vars(Arm(name=solver, solver=solver, changes={}, tuning="sweep"))],
        "datasets": [vars(benchmark)],
    }, trials
