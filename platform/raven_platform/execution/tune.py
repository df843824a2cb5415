"""Train a queue of trials with Ray Tune.

Tune's own snapshots lag behind the trials and cannot take a larger budget, so they are never
restored: each launch gets a new Tuner, and the queue does the remembering.
"""

import logging
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from ray import tune
from ray.tune.schedulers import FIFOScheduler
from ray.tune.search import Searcher

from raven_platform.errors import InputError, WorkError
from raven_platform.execution.executor import Queue
from raven_platform.execution.ray_internals import free_orphaned_reservations, without_usage_tags
from raven_platform.execution.resources import Placement
from raven_platform.execution.workers import StopNotes, in_actor, under_ray_train

# Under Ray Train a trial's driver reserves a sliver of the head, which outlives workers, and no
# CPU. If drivers took the CPUs, their workers would wait for ever.
_ON_THE_HEAD = {"node:__internal_head__": 0.001}
_SECONDS_BETWEEN_CHECKS = 2
_RAISED = re.compile(r"[\w.]+(Error|Exception): ")  # the last line of a traceback


class _Link:
    """Holds what Tune's three hooks share. It stays behind when Tune pickles them."""

    def __init__(self, queue: Queue, config: dict[str, Any], check: Callable[[], None]) -> None:
        self.queue, self.config, self.parallel = queue, config, config["placement"].parallel
        self.check = check  # raises if the launch must end
        self.live: dict[str, Any] = {}
        self.fault: InputError | WorkError | None = None  # one that stops the study

    def stop_notes(self, trial_id: str) -> StopNotes:
        job = self.queue.job(self.live[trial_id])
        return StopNotes(job.workspace.checkpoints / job.spec.run_id, trial_id)

    def end(self, trial_id: str, crash: str | None) -> None:
        # A trial may end by itself just after its note was written, so the notes are always taken.
        stop = self.stop_notes(trial_id).collect(self.config["placement"].workers)
        try:
            self.queue.end(self.live.pop(trial_id), crash and (stop or crash))
        except WorkError as error:  # raised from this hook, Tune would bury it in a traceback
            self.fault = self.fault or error

    def __getstate__(self) -> dict[str, Any]:
        return {}


class _Searcher(Searcher):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def suggest(self, trial_id: str) -> Any:
        link = self._link
        if len(link.live) >= link.parallel:
            return None
        try:
            trial = link.queue.take()
        except InputError as error:
            link.fault = error
            return None
        if trial is None:  # a live trial may yet lose its worker, and come back
            return None if link.live else Searcher.FINISHED
        link.live[trial_id] = trial
        job, notes = link.queue.job(trial), link.stop_notes(trial_id)
        return {**link.config, "job": job, "stop_notes": notes}

    def on_trial_complete(self, trial_id: str, result: Any = None, error: bool = False) -> None:
        """Leave this to `_Endings`, which is also told the cause of an error."""


class _Scheduler(FIFOScheduler):
    def __init__(self, link: _Link) -> None:
        super().__init__()
        self._link = link

    def on_trial_result(self, tune_controller: Any, trial: Any, result: dict[str, Any]) -> str:
        goes_on = self._link.queue.follow(self._link.live[trial.trial_id])
        return self.CONTINUE if goes_on else self.STOP


class _Endings(tune.Callback):
    def __init__(self, link: _Link) -> None:
        self._link, self._next_check = link, time.monotonic()

    def on_step_end(self, iteration: int, trials: list[Any], **info: Any) -> None:
        if self._link.fault:
            raise self._link.fault
        self._link.check()
        if time.monotonic() > self._next_check:
            self._next_check = time.monotonic() + _SECONDS_BETWEEN_CHECKS
            free_orphaned_reservations()

    def on_trial_complete(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        self._link.end(trial.trial_id, crash=None)

    def on_trial_error(self, iteration: int, trials: list[Any], trial: Any, **info: Any) -> None:
        # `trial.get_error` reads a copy of this file that Tune makes only later.
        error = Path(trial.error_file).read_text(encoding="utf-8", errors="replace")
        lines = [line for line in error.splitlines() if _RAISED.match(line)]
        cause = lines[-1] if lines else "its worker died"
        crash = f"the trial's process failed ({cause[:300]})\n\n{error}"
        self._link.end(trial.trial_id, crash)


def run_tuner(queue: Queue, placement: Placement, scratch: Path, check: Callable[[], None]) -> None:
    logging.getLogger("ray.tune").setLevel(logging.CRITICAL)  # failures are shown from Parquet
    link = _Link(queue, {"placement": placement, "scratch": str(scratch)}, check)
    if placement.executor == "actor":
        trainable = tune.with_resources(in_actor, tune.PlacementGroupFactory([placement.resources]))
    else:
        trainable = tune.with_resources(under_ray_train, tune.PlacementGroupFactory([_ON_THE_HEAD]))
    tuner = tune.Tuner(
        trainable,
        tune_config=tune.TuneConfig(
            search_alg=_Searcher(link),
            scheduler=_Scheduler(link),
            num_samples=-1,
            max_concurrent_trials=placement.parallel,
            reuse_actors=placement.executor == "actor",
            trial_dirname_creator=lambda trial: trial.trial_id,
        ),
        run_config=tune.RunConfig(
            name=type(queue).__name__.lower(),
            storage_path=str(scratch),
            callbacks=[_Endings(link)],
            verbose=0,
        ),
    )
    with without_usage_tags():
        tuner.fit()
