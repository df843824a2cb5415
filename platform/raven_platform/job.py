"""One run as a unit of work: train it, and keep its Parquet rows in step with its checkpoints."""

import json
import socket
import traceback
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import torch

from raven_data.cache.dataset import Dataset
from raven_data.code.libraries import library_versions
from raven_platform.errors import WorkError
from raven_platform.failures import CODE_CHANGED, explained
from raven_platform.provenance import provenance
from raven_platform.restoring import GuardedCheckpoints, has_scores
from raven_platform.study.sections import DataSettings
from raven_platform.trained_on import store_contexts
from raven_platform.workspace import Workspace
from raven_reports.store.schema import Row
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.training import checkpoints
from raven_solvers.training.checkpoints import RunState, Store, final_name
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.loop import is_finished, train
from raven_solvers.training.spec import RunSpec, departures

# Runs in these states are reused as they are.
SETTLED = ("complete", "diverged")


class _CodeChangedError(WorkError):
    """The code on this machine is not the code that the run is named after."""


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
        """Return the run's row if it needs no training. Its other rows are rebuilt if lost."""
        run, results = self._settled_run(), self.workspace.results
        if not run or run["status"] == "diverged":
            return run
        if not all(results.has(table, self.spec.run_id) for table in ("metrics", "evaluations")):
            if not (state := self._final_state()):
                return None
            self._put_history(state)
        return run

    def seconds_trained(self) -> float:
        """Return the training time up to the checkpoint that the run goes on from."""
        run = self.stored_run()
        return (run["train_seconds"] or 0.0) if run and run["status"] not in SETTLED else 0.0

    def has_weights(self) -> bool:
        return self._final_state() is not None

    def run(self, device: torch.device, team: Team = ALONE) -> Iterator[Row]:
        """Yield the run's row each time it is stored. An exception becomes the last row.

        In a team it is raised instead, since it may only be the echo of a lost worker. So is one
        that is no fault of the run's, or that would take the place of stored scores.
        """
        try:
            row, restores = team.collected(self._standing() if team.leads else (None, False))[0]
        except OSError as error:  # its checkpoints cannot be read
            if team.size > 1 or self._settled_run():
                raise
            row, restores = self.record_failure(_described(error)), False
        if row:
            yield row
            return
        attempt = {**self._base_row(), **provenance(), "device": str(device), "error": None}
        attempt["threads"] = torch.get_num_threads()
        store: Store = self.workspace.checkpoints
        if restores:
            store = GuardedCheckpoints(self.workspace, self.spec.run_id)
        try:
            self._check_code()
            if team.leads:
                self._store_source()
                store_contexts(self.workspace, self.data)
            for index, state in enumerate(train(self.spec, self.data, store, device, team)):
                if not index:
                    self._check_code()  # again, now that the model's modules are imported
                if team.leads and (not restores or is_finished(self.spec, state)):
                    yield self._record(attempt, state)
                else:
                    yield attempt | {"status": "partial", "steps": state.step}
        except Exception as error:
            if team.size > 1 or restores or isinstance(error, _CodeChangedError):
                raise
            yield self.record_failure(_described(error))

    def _standing(self) -> tuple[Row | None, bool]:
        """Return the row if nothing is left to do, and whether stored scores lack their weights."""
        run = self.finished_run()
        if run and run["status"] == "diverged":
            return run, False
        if self.has_weights():
            return run, False
        return None, has_scores(self.workspace, self.spec.run_id)

    def _final_state(self) -> RunState | None:
        return checkpoints.load(self.workspace.checkpoints, final_name(self.spec.run_id))

    def _check_code(self) -> None:
        """A worker that starts late would otherwise train edited code under the old run's id."""
        if changed := self.spec.changed_modules():
            raise _CodeChangedError(
                f"on {socket.gethostname()}, {', '.join(changed)} {CODE_CHANGED}. The same code "
                "must be on every node, and stay as it is while a study runs"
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
            **departures(dict(spec.code), spec.n_left_out),
        }
        return self.stored_run() or {
            "run_id": spec.run_id,
            "solver": spec.solver,
            "seed": spec.seed,
            "config": json.dumps(config),
            "dataset": spec.dataset,
            "steps": 0,
            "labels": sorted(spec.family.labels_given(spec.model)),
            "first_stage_id": spec.first_stage_id,
            "started": datetime.now(UTC),
        }

    def _record(self, attempt: Row, state: RunState) -> Row:
        """The row of `runs` goes last, so that what it claims is already there."""
        if settled := self.finished_run():
            return settled
        self._put_history(state)
        outcome: dict[str, Any] = {"status": "partial", "val_accuracy": None, "best_step": None}
        if state.diverged:
            outcome |= {"status": "diverged", "error": f"diverged: not finite by step {state.step}"}
        elif best := state.best:
            outcome |= {"val_accuracy": best["metrics"]["val/accuracy"], "best_step": best["step"]}
            if is_finished(self.spec, state):
                outcome["status"] = "complete"
        cost = {
            "steps": state.step,
            "parameters": state.parameters,
            "flops": state.flops,
            "train_seconds": state.seconds,
            "shared_seconds": state.shared_seconds,
        }
        libraries = {"libraries": json.dumps(library_versions())}
        return self._put_run(attempt | outcome | cost | libraries)

    def _put_history(self, state: RunState) -> None:
        """Store the run's curves and, once it is complete, its validation scores."""
        run_id, results = self.spec.run_id, self.workspace.results
        points = (
            {"run_id": run_id, "step": each["step"], "time": _time(each["time"])}
            | {"name": name, "value": value}
            for each in state.history
            for name, value in each["metrics"].items()
        )
        results.put("metrics", run_id, points)
        if (best := state.best) and is_finished(self.spec, state):
            scoring = {"run_id": run_id, "dataset": self.spec.dataset, "split": "val"}
            sizes = {part.layout: part.count for part in self.data.split("val")}
            rows = (
                scoring
                | {"step": best["step"], "time": _time(best["time"]), "layout": layout}
                | {"n": n, "correct": correct, "left_out": sizes[layout] - n}
                for layout, (n, correct) in best["counts"].items()
            )
            results.put("evaluations", run_id, rows)

    def _put_run(self, row: Row) -> Row:
        row = {**row, "updated": datetime.now(UTC)}
        self.workspace.results.put("runs", self.spec.run_id, [row])
        return row


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"


def _time(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)
