"""A study's trials, each written to Parquet as it changes."""

import json
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from typing import Any, Literal

from raven_reports.store.results import Results
from raven_reports.store.study import StudyRecord

Phase = Literal["search", "confirm", "ablate"]
# A trial is excluded if its settings left the search space before it had finished.
State = Literal["running", "complete", "pruned", "failed", "excluded"]


@dataclass(frozen=True, kw_only=True)
class Trial:
    phase: Phase
    number: int
    run_id: str
    seed: int
    params: dict[str, Any]  # the searched settings; in an ablation, the place in its table
    arm: str | None = None
    state: State = "running"
    value: float | None = None  # the latest validation accuracy; once complete, the one that counts
    step: int = 0


class Ledger:
    def __init__(self, results: Results, study_id: str, study: str) -> None:
        self.results = results
        self._study = {"study_id": study_id, "study": study}
        self._trials: dict[tuple[Phase, int], Trial] = {}
        for row in results.rows("trials", study_id):
            own = {key: value for key, value in row.items() if key not in self._study}
            self._trials[row["phase"], row["number"]] = Trial(
                **own | {"params": json.loads(row["params"])}
            )

    def declare(self, dataset: str, declaration: dict[str, Any], **changes: str | None) -> None:
        """Write the study's own row."""
        study_id = self._study["study_id"]
        first = {"dataset": dataset, "chosen_arm": None, "created": datetime.now(UTC)}
        row = self.results.one("studies", study_id) or self._study | first
        row |= {"declaration": json.dumps(declaration), **changes}
        self.results.put("studies", study_id, [row])

    def record(self) -> StudyRecord:
        (row,) = self.results.get("studies", self._study["study_id"])
        return StudyRecord.load(self.results, row)

    def trials(self, phase: Phase) -> list[Trial]:
        return [
            trial for (its_phase, _), trial in sorted(self._trials.items()) if its_phase == phase
        ]

    def current(self, trial: Trial) -> Trial:
        return self.numbered(trial.phase, trial.number)

    def numbered(self, phase: Phase, number: int) -> Trial:
        return self._trials[phase, number]

    def next_number(self, phase: Phase) -> int:
        return max((trial.number for trial in self.trials(phase)), default=-1) + 1

    def put(self, trial: Trial) -> Trial:
        key = f"{self._study['study_id']}-{trial.phase}-{trial.number:06}"
        row = self._study | asdict(trial) | {"params": json.dumps(trial.params)}
        self.results.put("trials", key, [row])
        self._trials[trial.phase, trial.number] = trial
        return trial

    def curve(self, trial: Trial) -> list[tuple[int, float]]:
        """The validation accuracy of the trial's run, by step."""
        rows = self.results.get("metrics", trial.run_id)
        return [(row["step"], row["value"]) for row in rows if row["name"] == "val/accuracy"]

    def settle(self, trial: Trial) -> Trial:
        """Bring a trial up to date with the stored outcome of its run, if there is one."""
        run = self.results.one("runs", trial.run_id)
        if run is None or run["status"] == "partial":
            return trial
        complete = run["status"] == "complete"
        state: State = "complete" if complete else "failed"
        value = run["val_accuracy"] if complete else None
        return self.put(replace(trial, state=state, value=value, step=run["steps"]))
