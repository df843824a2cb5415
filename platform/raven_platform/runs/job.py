"""Train one run, and keep its Parquet rows in step with its checkpoints."""

import socket
import traceback
from collections.abc import Iterator, Mapping
from contextlib import closing
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

import torch

from raven_data.cache.dataset import Dataset
from raven_data.code.libraries import library_versions
from raven_platform.datasets.trained_on import store_contexts
from raven_platform.errors import WorkError
from raven_platform.runs.failures import CODE_CHANGED, explained
from raven_platform.runs.log import RunLog
from raven_platform.runs.provenance import code_version
from raven_platform.runs.retraining import GuardedCheckpoints, has_scores
from raven_platform.study.settings import DataSettings
from raven_platform.study.setup import Setup
from raven_platform.watchdog.limits import Limits
from raven_platform.watchdog.watchdog import Watchdog
from raven_platform.workspace.drafts import delete_abandoned_drafts
from raven_platform.workspace.lock import using
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Evaluation, Metric, Params, Run, RunConfig
from raven_solvers.description import described
from raven_solvers.plugins.loading import PluginFamily
from raven_solvers.training import checkpoints
from raven_solvers.training.checkpoints import RunState, Store, final_name
from raven_solvers.training.distributed import ALONE, Team
from raven_solvers.training.loop import is_finished, train
from raven_solvers.training.spec import RunSpec


class _CodeChangedError(WorkError):
    """The code on this machine is not the code that the run is named after."""


@dataclass(frozen=True)
class Job:
    """Holds all that is needed to train one run. It has no way to the test split."""

    spec: RunSpec
    data: Dataset
    data_settings: DataSettings
    workspace: Workspace

    def __post_init__(self) -> None:
        object.__setattr__(self, "data", self.data.without_test())

    @classmethod
    def of(
        cls, setup: Setup, params: Params, dataset: Dataset, seed: int, workspace: Workspace
    ) -> "Job":
        data_settings = setup.data.model_copy(update={"size": dataset.size})
        return cls(setup.spec(params, dataset, seed), dataset, data_settings, workspace)

    def stored_run(self) -> Run | None:
        return self.workspace.results.run(self.spec.run_id)

    def finished_run(self) -> Run | None:
        """Return the run's row if it needs no training. Its other rows are rebuilt if lost."""
        run = self._settled_run()
        if run and run.status == "complete" and not self.workspace.results.has_history(run.run_id):
            if not (state := self._final_state()):
                return None
            self._put_history(state)
        return run

    def seconds_trained(self) -> float:
        """Return the training time up to the checkpoint that the run goes on from."""
        run = self.stored_run()
        return (run.train_seconds or 0.0) if run and not run.is_settled else 0.0

    def has_weights(self) -> bool:
        return self._final_state() is not None

    def run(self, device: torch.device, team: Team = ALONE) -> Iterator[Run]:
        """Yield the run's row each time it is stored. An exception becomes the last row.

        In a team it is raised instead, since it may only be the echo of a lost worker. So is one
        that is no fault of the run's, or that would take the place of stored scores.
        """
        with using(self.workspace, self.spec.run_id):
            delete_abandoned_drafts(self.workspace.checkpoints / self.spec.run_id)
            yield from self._run(device, team)

    def _run(self, device: torch.device, team: Team) -> Iterator[Run]:
        try:
            row, restores = team.collected(self._standing() if team.leads else (None, False))[0]
        except OSError as error:  # its checkpoints cannot be read
            if team.size > 1 or self._settled_run():
                raise
            row, restores = self.record_failure(_described(error)), False
        if row:
            yield row
            return
        attempt = replace(self._base_row(), **code_version(), host=socket.gethostname(), error=None)
        attempt = replace(attempt, device=device.type, threads=torch.get_num_threads())
        store: Store = self.workspace.checkpoints
        if restores:
            store = GuardedCheckpoints(self.workspace, self.spec.run_id)
        try:
            self._check_code()
            if team.leads:
                self._store_source()
                store_contexts(self.workspace, self.data)
            for index, state in enumerate(self._logged_training(store, device, team)):
                if not index:
                    self._check_code()  # again, now that the model's modules are imported
                if team.leads and (not restores or is_finished(self.spec, state)):
                    yield self._record(attempt, state)
                else:
                    yield replace(attempt, status="partial", steps=state.step)
        except Exception as error:
            if team.size > 1 or restores or isinstance(error, _CodeChangedError):
                raise
            yield self.record_failure(_described(error))

    def watchdog(self, limits: Limits) -> Watchdog:
        """Return a watchdog for training the run in this process."""
        spent, compiles = self.seconds_trained(), self.spec.train.compile
        return Watchdog(limits, self.record_failure, spent_seconds=spent, compiles=compiles)

    def record_failure(self, message: str) -> Run:
        return self._settled_run() or self._put_run(
            replace(self._base_row(), status="failed", error=explained(message))
        )

    def _logged_training(
        self, store: Store, device: torch.device, team: Team
    ) -> Iterator[RunState]:
        """Train, and keep what that prints. The caller's own output between states is left out."""
        log = RunLog(self.workspace.checkpoints, self.spec.run_id, team.rank)
        log.add("".join(f"{label}: {text}\n" for label, text in described(self.spec).items()))
        with closing(train(self.spec, self.data, store, device, team)) as states:
            while True:
                with log.capturing():
                    state = next(states, None)
                if state is None:
                    return
                yield state

    def _labels(self) -> list[str]:
        """Return the labels that the run is given, and those behind the weights it starts with."""
        start = self.spec.train.start_from
        parent = self.workspace.results.run(start) if start else None
        own = self.spec.family.labels_given(self.spec.model)
        return sorted({*own, *(parent.labels if parent else ())})

    def _standing(self) -> tuple[Run | None, bool]:
        """Return the row if nothing is left to do, and whether stored scores lack their weights."""
        run = self.finished_run()
        if (run and run.status == "diverged") or self.has_weights():
            return run, False
        return None, has_scores(self.workspace, self.spec.run_id)

    def _final_state(self) -> RunState | None:
        return checkpoints.load(self.workspace.checkpoints, final_name(self.spec.run_id))

    def _check_code(self) -> None:
        """Keep a worker that starts late from training edited code under the old run's id."""
        if changed := self.spec.changed_modules():
            raise _CodeChangedError(
                f"on {socket.gethostname()}, {', '.join(changed)} {CODE_CHANGED}. The same code "
                "must be on every node, and stay as it is while a study runs"
            )

    def _store_source(self) -> None:
        """Put a plug-in's source beside the weights, which mean nothing without it."""
        if isinstance(family := self.spec.family, PluginFamily):
            folder = self.workspace.checkpoints / self.spec.run_id
            for path, content in family.source.contents.items():
                folder.write(path, content)

    def _settled_run(self) -> Run | None:
        """Return the row if it is final. Another study may have trained the same run to its end."""
        run = self.stored_run()
        return run if run and run.is_settled else None

    def _base_row(self) -> Run:
        spec, now = self.spec, datetime.now(UTC)
        return self.stored_run() or Run(
            run_id=spec.run_id,
            solver=spec.solver,
            seed=spec.seed,
            config=RunConfig(
                model=spec.model.model_dump(),
                train=spec.train.model_dump(),
                data=self.data_settings.model_dump() | {"layouts": self.data.layouts},
                revision=spec.family.revision,
                code=dict(spec.code),
                left_out=spec.n_left_out,
            ),
            dataset=spec.dataset,
            labels=self._labels(),
            first_stage_id=spec.first_stage_id,
            started=now,
            updated=now,
        )

    def _record(self, attempt: Run, state: RunState) -> Run:
        """Store the state. The row of `runs` goes last, so that what it claims is already there."""
        if settled := self.finished_run():
            return settled
        self._put_history(state)
        run = replace(
            attempt,
            status="partial",
            val_accuracy=None,
            best_step=None,
            steps=state.step,
            parameters=state.parameters,
            flops=state.flops,
            train_seconds=state.seconds,
            shared_seconds=state.shared_seconds,
            libraries=library_versions(),
        )
        if state.diverged:
            run = replace(run, status="diverged", error=f"diverged: not finite by step {run.steps}")
        elif best := state.best:
            run = replace(run, val_accuracy=best["metrics"]["val/accuracy"], best_step=best["step"])
            if is_finished(self.spec, state):
                run = replace(run, status="complete")
        return self._put_run(run)

    def _put_history(self, state: RunState) -> None:
        """Store the run's curves and, once it is complete, its validation scores."""
        run_id, results = self.spec.run_id, self.workspace.results
        points = (
            Metric(run_id=run_id, step=each["step"], name=name, value=value, time=_time(each))
            for each in state.history
            for name, value in each["metrics"].items()
        )
        results.put_metrics(run_id, points)
        if (best := state.best) and is_finished(self.spec, state):
            sizes = {part.layout: part.count for part in self.data.split("val")}
            rows = (
                Evaluation(
                    run_id=run_id,
                    step=best["step"],
                    dataset=self.spec.dataset,
                    split="val",
                    layout=layout,
                    n=n,
                    correct=correct,
                    time=_time(best),
                    left_out=sizes[layout] - n,
                )
                for layout, (n, correct) in best["counts"].items()
            )
            results.put_validation(run_id, rows)

    def _put_run(self, run: Run) -> Run:
        run = replace(run, updated=datetime.now(UTC))
        self.workspace.results.put_run(run)
        return run


def _described(error: Exception) -> str:
    return f"{type(error).__name__}: {error}\n\n{''.join(traceback.format_exception(error))}"


def _time(validation: Mapping[str, Any]) -> datetime:
    return datetime.fromtimestamp(validation["time"], UTC)
