"""One study's rows, gathered from the tables as they are needed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from raven_reports.schema import Row
from raven_reports.store import Results


@dataclass(frozen=True)
class StudyRecord:
    results: Results
    row: Row
    trials: list[Row]

    @classmethod
    def load(cls, results: Results, row: Row) -> "StudyRecord":
        trials = results.rows("trials", row["study_id"])
        return cls(results, row, sorted(trials, key=lambda each: (each["phase"], each["number"])))

    @cached_property
    def declaration(self) -> dict[str, Any]:
        declared: dict[str, Any] = json.loads(self.row["declaration"])
        return declared

    @property
    def is_ablation(self) -> bool:
        return self.declaration.get("kind") == "ablation"

    @cached_property
    def runs(self) -> dict[str, Row]:
        return {run["run_id"]: run for run in self.results.gather("runs", run_ids(self.trials))}

    def evaluations(self, trials: Iterable[Row]) -> dict[str, list[Row]]:
        """Those of each trial's run, oldest first."""
        by_run: dict[str, list[Row]] = {run_id: [] for run_id in run_ids(trials)}
        rows = self.results.rows("evaluations", tuple(by_run))
        for row in sorted(rows, key=lambda each: each["time"]):
            by_run[row["run_id"]].append(row)
        return by_run

    def phase(self, name: str) -> list[Row]:
        return [trial for trial in self.trials if trial["phase"] == name]

    def arms(self) -> dict[str, list[Row]]:
        """The confirming trials of each of a sweep's candidates."""
        arms: dict[str, list[Row]] = {}
        for trial in self.phase("confirm"):
            arms.setdefault(trial["arm"], []).append(trial)
        return arms

    def labels(self, trials: Iterable[Row]) -> set[str]:
        """What these trials' runs were given beyond the answer."""
        runs = (self.runs.get(trial["run_id"], {}) for trial in trials)
        return {label for run in runs for label in run.get("labels") or ()}

    def error(self, trial: Row) -> str:
        run = self.runs.get(trial["run_id"])
        return (run and run["error"]) or ""


def run_ids(trials: Iterable[Row]) -> list[str]:
    return sorted({trial["run_id"] for trial in trials})


def load_studies(results: Results) -> list[StudyRecord]:
    rows = sorted(results.rows("studies"), key=lambda row: row["created"])
    return [StudyRecord.load(results, row) for row in rows]
