"""One study's rows, gathered from the tables."""

import json
from dataclasses import dataclass
from typing import Any

from raven_reports.schema import Row
from raven_reports.store import Results


@dataclass(frozen=True)
class StudyRecord:
    row: Row
    trials: list[Row]
    runs: dict[str, Row]
    evaluations: list[Row]  # oldest first

    @classmethod
    def load(cls, results: Results, row: Row) -> "StudyRecord":
        trials = results.rows("trials", row["study_id"])
        run_ids = tuple(trial["run_id"] for trial in trials)
        return cls(
            row,
            sorted(trials, key=lambda trial: (trial["phase"], trial["number"])),
            {run["run_id"]: run for run in results.rows("runs", run_ids)},
            sorted(results.rows("evaluations", run_ids), key=lambda each: each["time"]),
        )

    @property
    def declaration(self) -> dict[str, Any]:
        declared: dict[str, Any] = json.loads(self.row["declaration"])
        return declared

    def phase(self, name: str) -> list[Row]:
        return [trial for trial in self.trials if trial["phase"] == name]

    def arms(self) -> dict[str, list[Row]]:
        """The confirming trials of each candidate."""
        arms: dict[str, list[Row]] = {}
        for trial in self.phase("confirm"):
            arms.setdefault(trial["arm"], []).append(trial)
        return arms

    def test_scorings(self) -> list[Row]:
        """Every scoring of one of this study's runs on a layout of its test split."""
        wanted = (self.row["dataset"], "test")
        return [each for each in self.evaluations if (each["dataset"], each["split"]) == wanted]

    def error(self, trial: Row) -> str:
        run = self.runs.get(trial["run_id"])
        return (run and run["error"]) or ""


def load_studies(results: Results) -> list[StudyRecord]:
    rows = sorted(results.rows("studies"), key=lambda row: row["created"])
    return [StudyRecord.load(results, row) for row in rows]
