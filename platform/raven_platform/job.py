"""One run as a unit of work: train it, and keep its Parquet rows in step with its checkpoints."""

import json
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import torch

from raven_data.prepared import Dataset
from raven_platform.failures import explained
from raven_platform.provenance import provenance
from raven_platform.study.sections import DataSettings
from raven_platform.workspace import Workspace
from raven_reports.schema import Row
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.team import ALONE, Team
from raven_solvers.training.checkpoints import RunState
from raven_solvers.training.loop import is_finished, train
from raven_solvers.training.spec import RunSpec

# Runs in these states are reused as they are.
SETTLED = ("complete", "diverged")


@dataclass(frozen=True)
class Job:
    """All that a trial is given. It holds no way to the test split."""

    spec: RunSpec
    data: Dataset
    data_settings: DataSettings
    workspace: Workspace

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", self.data.without_test())

    def stored_run(self) -> Row | None:
        return self.workspace.results.one("runs", self.spec.run_id)

    def finished_run(self) -> Row | None:
        return self._settled_run()

    def run(self, device: torch.device, team: Team = ALONE) -> Iterator[Row]:
        """Yield the run's row each time it is stored. An exception becomes the last row.

        In a team it is raised instead, since it may only be the echo of a lost worker.
        """
        if row := team.collected(self._settled_run())[0]:
            yield row
            return
        attempt = {**self._base_row(), **provenance(), "device": str(device), "error": None}
        try:
            if team.leads:
                self._store_source()
            for state in train(self.spec, self.data, self.workspace.checkpoints, device, team):
                yield self._record(attempt, state) if team.leads else attempt
        except Exception as error:
            if team.size > 1:
                raise
            yield self.record_failure(
                f"{type(error).__name__}: {error}\n\n{traceback.format_exc()}"
            )

    def record_failure(self, message: str) -> Row:
        failure = {"status": "failed", "error": explained(message)}
        return self._settled_run() or self._put_run(self._base_row() | failure)

    def _store_source(self) -> None:
        """A plug-in's goes beside the weights, which mean nothing without it."""
        if isinstance(family := self.spec.family, PluginFamily):
            folder = self.workspace.checkpoints / self.spec.run_id
            folder.write(family.source.name, family.source.text.encode())

    def _settled_run(self) -> Row | None:
        """Another study may be training the same run, and may get to its end first."""
        row = self.stored_run()
        return row if row and row["status"] in SETTLED else None

    def _base_row(self) -> Row:
        spec = self.spec
        config = {
            "model": spec.model.model_dump(),
            "train": spec.train.model_dump(),
            "data": self.data_settings.model_dump() | {"layouts": self.data.layouts},
            "revision": spec.family.revision,
        }
        return self.stored_run() or {
            "run_id": spec.run_id,
            "solver": spec.solver,
            "seed": spec.seed,
            "config": json.dumps(config),
            "dataset": spec.dataset,
            "steps": 0,
            "labels": sorted(spec.model.labels_needed()),
            "first_stage_id": spec.first_stage_id,
            "started": datetime.now(UTC),
        }

    def _record(self, attempt: Row, state: RunState) -> Row:
        """The row of `runs` goes last, so that what it claims is already there."""
        if settled := self._settled_run():
            return settled
        run_id, results = self.spec.run_id, self.workspace.results
        results.put(
            "metrics",
            run_id,
            (
                {
                    "run_id": run_id,
                    "step": each["step"],
                    "name": name,
                    "value": value,
                    "time": _time(each["time"]),
                }
                for each in state.history
                for name, value in each["metrics"].items()
            ),
        )
        outcome: dict[str, Any] = {"status": "partial", "val_accuracy": None, "best_step": None}
        if state.diverged:
            outcome |= {"status": "diverged", "error": f"diverged: not finite by step {state.step}"}
        elif state.best:
            best = state.best
            outcome |= {"val_accuracy": best["metrics"]["val/accuracy"], "best_step": best["step"]}
            if is_finished(self.spec, state):
                outcome["status"] = "complete"
                scoring = {
                    "run_id": run_id,
                    "step": best["step"],
                    "dataset": self.spec.dataset,
                    "split": "val",
                    "time": _time(best["time"]),
                }
                results.put(
                    "evaluations",
                    run_id,
                    (
                        {**scoring, "layout": layout, "n": n, "correct": correct}
                        for layout, (n, correct) in best["counts"].items()
                    ),
                )
        cost = {
            "steps": state.step,
            "parameters": state.parameters,
            "flops": state.flops,
            "train_seconds": state.seconds,
            "shared_seconds": state.shared_seconds,
        }
        return self._put_run(attempt | outcome | cost)

    def _put_run(self, row: Row) -> Row:
        row = {**row, "updated": datetime.now(UTC)}
        self.workspace.results.put("runs", self.spec.run_id, [row])
        return row


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
