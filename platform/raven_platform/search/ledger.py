"""A study's trials, each written to Parquet as it changes."""

import json
from dataclasses import asdict, dataclass, replace
from typing import Literal

from raven_platform.study.space import Params
from raven_reports.store import Results

Phase = Literal["search", "confirm"]
State = Literal["running", "complete", "pruned", "failed"]


@dataclass(frozen=True, kw_only=True)
class Trial:
    phase: Phase
    number: int
    run_id: str
    seed: int
    params: Params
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

    def trials(self, phase: Phase) -> list[Trial]:
        return [
            trial for (its_phase, _), trial in sorted(self._trials.items()) if its_phase == phase
        ]

    def current(self, trial: Trial) -> Trial:
        return self._trials[trial.phase, trial.number]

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
