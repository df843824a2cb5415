"""Keep a study's trials, and write each to Parquet as it changes."""

from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Any

from raven_reports.store import Declaration, Phase, Results, StudyRow, Trial


class TrialLog:
    """Holds the trials of one study, beginning with those that earlier launches stored."""

    def __init__(self, results: Results, study_id: str, name: str) -> None:
        self.results, self.study_id, self._name = results, study_id, name
        self.new_trial = partial(Trial, study_id=study_id, study=name)
        self._trials = {(each.phase, each.number): each for each in results.trials(study_id)}

    def declared(self) -> Declaration | None:
        row = self.results.study(self.study_id)
        return row.declaration if row else None

    def declare(self, dataset: str, declaration: Declaration) -> None:
        """Write the study's own row. What it has chosen stays as it is."""
        row = self.results.study(self.study_id) or StudyRow(
            study_id=self.study_id,
            study=self._name,
            declaration=declaration,
            dataset=dataset,
            created=datetime.now(UTC),
        )
        self.results.put_study(replace(row, declaration=declaration))

    def amend(self, **changes: Any) -> None:
        """Change some fields of the stored declaration."""
        if row := self.results.study(self.study_id):
            self.results.put_study(replace(row, declaration=replace(row.declaration, **changes)))

    def choose(self, arm: str | None) -> None:
        if row := self.results.study(self.study_id):
            self.results.put_study(replace(row, chosen_arm=arm))

    def trials(self, phase: Phase) -> list[Trial]:
        return [self._trials[key] for key in sorted(self._trials) if key[0] == phase]

    def current(self, trial: Trial) -> Trial:
        return self._trials.get((trial.phase, trial.number), trial)

    def next_number(self, phase: Phase) -> int:
        return max((trial.number for trial in self.trials(phase)), default=-1) + 1

    def put(self, trial: Trial) -> Trial:
        self.results.put_trial(trial)
        self._trials[trial.phase, trial.number] = trial
        return trial

    def curve(self, trial: Trial) -> list[tuple[int, float]]:
        """Return the validation accuracy of the trial's run, by step."""
        return self.results.curve(trial.run_id, "val/accuracy")

    def settle(self, trial: Trial) -> Trial:
        """Bring a trial up to date with the stored outcome of its run, if there is one."""
        run = self.results.run(trial.run_id)
        if run is None or run.status == "partial":
            return trial
        if run.status == "complete":
            return self.put(
                replace(trial, state="complete", value=run.val_accuracy, step=run.steps)
            )
        return self.put(replace(trial, state="failed", value=None, step=run.steps))
