"""One study's rows, gathered from the tables as they are needed."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from raven_reports.store.results import Results
from raven_reports.store.schema import Row


@dataclass(frozen=True)
class StudyRecord:
    results: Results
    row: Row
    trials: list[Row]
    _others: dict[str, "StudyRecord"] = field(default_factory=dict, repr=False, compare=False)
    _knows_all: bool = field(default=False, repr=False, compare=False)  # `_others` is complete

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

    @property
    def scores_test(self) -> bool:
        """A sweep that only retunes an ablation's arm does not."""
        return bool(self.declaration.get("scores_test", True))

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
        runs = (self._remarks.get(trial["run_id"], {}) for trial in trials)
        return {label for run in runs for label in run.get("labels") or ()}

    def error(self, trial: Row) -> str:
        return self._remarks.get(trial["run_id"], {}).get("error") or ""

    @cached_property
    def _remarks(self) -> dict[str, Row]:
        """All that a report needs of a search's runs, read in a third of the time of `runs`."""
        rows = self.results.gather("runs", run_ids(self.trials), ["run_id", "labels", "error"])
        return {row["run_id"]: row for row in rows}

    @cached_property
    def neighbours(self) -> list[Row]:
        """Return the rows of the workspace's other studies, oldest first."""
        rows = [each.row for each in self._others.values()] if self._knows_all else None
        rows = sorted(rows or self.results.rows("studies"), key=lambda row: row["created"])
        return [row for row in rows if row["study_id"] != self.row["study_id"]]

    def other(self, study_id: str) -> "StudyRecord | None":
        """Another study of the same workspace."""
        if study_id not in self._others and (row := self.results.one("studies", study_id)):
            self._others[study_id] = StudyRecord.load(self.results, row)
        return self._others.get(study_id)


def names_of(study: Row) -> tuple[str, ...]:
    """What a user may call a study: its name, its id, or the start of it that names its report."""
    return study["study"], study["study_id"], study["study_id"][:8]


def run_ids(trials: Iterable[Row]) -> list[str]:
    return sorted({trial["run_id"] for trial in trials})


def settings_of(run: Row) -> dict[str, Any]:
    """Return a run's model and training settings and its panel size, by their keys in a study."""
    config = json.loads(run["config"])
    size = {"data.size": config["data"]["size"]} if "data" in config else {}
    return size | {
        f"{part}.{name}": value
        for part in ("model", "train")
        for name, value in config[part].items()
    }


def load_studies(results: Results) -> list[StudyRecord]:
    rows = sorted(results.rows("studies"), key=lambda row: row["created"])
    studies = {row["study_id"]: StudyRecord.load(results, row) for row in rows}
    return [replace(study, _others=studies, _knows_all=True) for study in studies.values()]
