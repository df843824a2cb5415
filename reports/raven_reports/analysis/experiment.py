"""A study as arms, datasets and seeds. A sweep's chosen settings make one arm on one dataset."""

import json
import statistics
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from raven_reports.analysis.inherited import Inheritance, inheritances
from raven_reports.analysis.overlap import Overlap, part_of
from raven_reports.store.schema import Row
from raven_reports.store.study import StudyRecord, run_ids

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
    settings: dict[str, Any] = field(default_factory=dict)  # all, before any tuning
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
    overlap: Overlap  # shared by all the arms on this dataset

    @property
    def train(self) -> str:
        """An arm may train on other data than its dataset's."""
        return self.arm.trained_on.get(self.benchmark.name, self.benchmark.train)

    @property
    def is_transfer(self) -> bool:
        return self.benchmark.is_transfer or self.train != self.benchmark.test

    @property
    def trials(self) -> list[Row]:
        return list({trial["number"]: trial for trial in self.slots.values()}.values())

    def scoring(self, seed: int, layout: str, validation: bool = False) -> list[Row]:
        """Return one row for each split, from its first scoring, or none unless all were scored.

        Test rows leave out the problems that any arm trained on.
        """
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
        found = [self.overlap.without(first[x]) for x in self.benchmark.splits if x in first]
        return [] if None in found else [row for row in found if row]

    def left_out(self, validation: bool = False) -> tuple[int, int]:
        """Count the problems that the scores leave out, and all that there are."""
        parts = {
            part_of(row): row for place in self.slots for row in self.scoring(*place, validation)
        }
        n_left_out = sum(row["left_out"] or 0 for row in parts.values())
        return n_left_out, n_left_out + sum(row["n"] for row in parts.values())

    def is_empty(self, layout: str, validation: bool = False) -> bool:
        """Tell whether every problem of the layout is left out."""
        scorings = (self.scoring(seed, layout, validation) for seed in self.seeds)
        rows = next(filter(None, scorings), [])
        return bool(rows) and not any(row["n"] for row in rows)

    def scored_layouts(self, validation: bool = False) -> list[str]:
        """Return the layouts that an average takes in."""
        return [each for each in self.benchmark.layouts if not self.is_empty(each, validation)]

    def score(
        self, layout: str | None = None, measure: Measure = accuracy, validation: bool = False
    ) -> Score:
        """On one layout, or the mean over all, for the seeds that have them all."""
        layouts = [layout] if layout else self.scored_layouts(validation)
        if not layouts or (layout and self.is_empty(layout, validation)):
            return Score()
        by_seed, used, n_failed = {}, [], 0
        for seed in self.seeds:
            trials = [self.slots[seed, each] for each in layouts if (seed, each) in self.slots]
            scorings = [
                [row for row in self.scoring(seed, each, validation) if row["n"]]
                for each in layouts
            ]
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
        slots: dict[tuple[str, str], dict[tuple[int, str], Row]] = defaultdict(dict)
        layouts = {each.name: each.layouts for each in self.benchmarks}
        for trial in trials:  # in the order of their numbers, so a later one replaces an earlier
            for layout in trial["layouts"]:
                if trial["seed"] in self.seeds and layout in layouts.get(trial["dataset"], ()):
                    slots[trial["arm"], trial["dataset"]][trial["seed"], layout] = trial
        self._groups: dict[tuple[str, str], Group] = {}
        for benchmark in self.benchmarks:
            scorings = (
                row
                for arm in self.arms
                for (_, layout), trial in slots[arm.name, benchmark.name].items()
                for row in evaluations[trial["run_id"]]
                if (row["dataset"], row["layout"]) == (trial["test"], layout)
                and row["split"] in benchmark.splits
            )
            overlap = Overlap(study.results, scorings)
            for arm in self.arms:
                self._groups[arm.name, benchmark.name] = Group(
                    arm=arm,
                    benchmark=benchmark,
                    seeds=self.seeds,
                    slots=slots[arm.name, benchmark.name],
                    evaluations=evaluations,
                    overlap=overlap,
                )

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
        """Return the sweeps that tuned these trials.

        Datasets that differ only in their test problems each retune an arm, on the same runs. A
        sweep that adds no run to the others is left out, so that the tuning counts once.
        """
        ids = dict.fromkeys(trial["sweep"] for trial in trials if trial["sweep"])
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
        searched = {key for sweep in sweeps for key in sweep.declaration["space"]}
        tuned: dict[str, Any] = next((trial["settings"] for trial in self.trials(arm)), {})
        found = inheritances(arm.solver, self.study.declaration["profile"], arm.settings | tuned)
        return [each for each in found if not searched >= each.settings.keys()]

    def searches(self) -> list[tuple[Arm, StudyRecord]]:
        """Each arm with each sweep that tuned it. A sweep is its own, also before it has chosen."""
        if not self.study.is_ablation:
            return [(self.reference, self.study)]
        return [(arm, sweep) for arm in self.arms for sweep in self.sweeps(self.trials(arm))]


def _copied_tuning(study: StudyRecord, arm: dict[str, Any]) -> dict[str, Any]:
    """Find the earlier sweep whose chosen settings an arm spells out, though it names no sweep.

    Return the `sweep` and `settings` that the arm's trials would have had if it did.
    """
    for row in () if arm["tuning"] else reversed(study.neighbours):
        declared = json.loads(row["declaration"])
        if (
            row["chosen_arm"]
            and row["created"] < study.row["created"]
            and declared.get("scores_test", True)  # or else it retuned another arm
            and declared["solver"] == arm["solver"]
            and declared["profile"] == study.declaration["profile"]
            and declared["space"].keys() & arm["changes"].keys()
            and (sweep := study.other(row["study_id"]))
            and (winner := sweep.arms().get(row["chosen_arm"]))
        ):
            chosen = json.loads(winner[0]["params"])
            if chosen.items() <= (arm["settings"] | arm["changes"]).items():
                return {"sweep": row["study_id"], "settings": chosen}
    return {}


def _as_ablation(study: StudyRecord) -> tuple[dict[str, Any], list[Row]]:
    """The declaration, and the trials with their `params` spread out."""
    declared, row = study.declaration, study.row
    if study.is_ablation:
        copied = {arm["name"]: _copied_tuning(study, arm) for arm in declared["arms"]}
        trials = [trial | json.loads(trial["params"]) for trial in study.phase("ablate")]
        arms = [
            arm | {"tuning": "sweep"} if copied[arm["name"]] else arm for arm in declared["arms"]
        ]
        return declared | {"arms": arms}, [each | copied.get(each["arm"], {}) for each in trials]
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
