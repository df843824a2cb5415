"""Gather one study's rows from the tables as they are needed."""

from collections.abc import Iterable
from copy import copy
from dataclasses import replace
from functools import cached_property

from raven_reports.store.declaration import AblationDeclaration, SweepDeclaration
from raven_reports.store.index import StudyHeader
from raven_reports.store.presentation import Presentation
from raven_reports.store.results import Results
from raven_reports.store.rows import Evaluation, Phase, Run, StudyRow, Trial


class StudyRecord:
    """Holds a stored study with its trials and runs. It does not follow later writes."""

    def __init__(
        self, results: Results, row: StudyRow, others: dict[str, "StudyRecord"] | None = None
    ) -> None:
        self.results, self.row = results.snapshot(), row
        self.study_id, self.name, self.declaration = row.study_id, row.study, row.declaration
        self._others = {} if others is None else others

    @property
    def is_ablation(self) -> bool:
        return isinstance(self.declaration, AblationDeclaration)

    @property
    def ablation(self) -> AblationDeclaration:
        """Return the declaration of a study that is known to be an ablation."""
        assert isinstance(self.declaration, AblationDeclaration)
        return self.declaration

    @property
    def sweep(self) -> SweepDeclaration:
        """Return the declaration of a study that is known to be a sweep."""
        assert isinstance(self.declaration, SweepDeclaration)
        return self.declaration

    @property
    def scores_test(self) -> bool:
        """Tell whether test is scored. It is not with --no-test, nor by an arm's retuning."""
        is_retuning = not (self.is_ablation or self.sweep.scores_test)
        return not (is_retuning or self.declaration.withholds_test)

    @cached_property
    def trials(self) -> list[Trial]:
        return self.results.trials(self.study_id)

    @cached_property
    def runs(self) -> dict[str, Run]:
        return {run.run_id: run for run in self.results.runs(run_ids(self.trials))}

    def evaluations(self, trials: Iterable[Trial]) -> dict[str, list[Evaluation]]:
        """Return the scores of each trial's run, oldest first."""
        return self.results.evaluations(run_ids(trials))

    def shown_evaluations(self, trials: Iterable[Trial]) -> dict[str, list[Evaluation]]:
        """Return the same, but with --no-test none that any launch or study made on test."""
        return {
            run_id: [x for x in rows if x.split == "val" or not self.declaration.withholds_test]
            for run_id, rows in self.evaluations(trials).items()
        }

    def phase(self, name: Phase) -> list[Trial]:
        return [trial for trial in self.trials if trial.phase == name]

    def arms(self) -> dict[str, list[Trial]]:
        """Return the confirming trials of each of a sweep's candidates."""
        arms: dict[str, list[Trial]] = {}
        for trial in self.phase("confirm"):
            arms.setdefault(trial.arm or "", []).append(trial)
        return arms

    def winner(self) -> list[Trial]:
        """Return the confirming trials of a sweep's chosen settings, or none before the choice."""
        return self.arms().get(self.row.chosen_arm or "", [])

    def choosing(self, arm: str) -> "StudyRecord":
        """Return the sweep as it would be had it chosen another of its candidates."""
        other = copy(self)
        other.row = replace(self.row, chosen_arm=arm)
        return other

    def presented(self, report: Presentation) -> "StudyRecord":
        """Return the study as it would be with another `report` section."""
        row = replace(self.row, declaration=replace(self.declaration, report=report))
        return StudyRecord(self.results, row, self._others)

    def labels(self, trials: Iterable[Trial]) -> set[str]:
        """Return what these trials' runs were given beyond the answer."""
        runs = (self.runs.get(trial.run_id) for trial in trials)
        return {label for run in runs if run for label in run.labels}

    def error(self, trial: Trial) -> str:
        run = self.runs.get(trial.run_id)
        return (run.error if run else None) or ""

    @cached_property
    def neighbours(self) -> list[StudyHeader]:
        """Return the headers of the workspace's other studies."""
        return [each for each in self.results.index.studies() if each.study_id != self.study_id]

    def other(self, study_id: str) -> "StudyRecord | None":
        """Return another study of the same workspace."""
        if study_id not in self._others and (row := self.results.study(study_id)):
            self._others[study_id] = StudyRecord(self.results, row, self._others)
        return self._others.get(study_id)


def run_ids(trials: Iterable[Trial]) -> list[str]:
    return sorted({trial.run_id for trial in trials})


def load_studies(results: Results, name: str | None = None) -> list[StudyRecord]:
    """Return all studies, or those with this name or id, oldest first."""
    results = results.snapshot()
    chosen = None
    if name is not None:
        chosen = [each.study_id for each in results.index.studies() if each.is_called(name)]
    records: dict[str, StudyRecord] = {}
    for row in results.studies(chosen):
        records[row.study_id] = StudyRecord(results, row, records)
    return list(records.values())
