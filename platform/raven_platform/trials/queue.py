"""Hand an executor the trials that need training, and retry those that lose their worker."""

from abc import ABC, abstractmethod
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from raven_platform.errors import WorkError
from raven_platform.runs.failures import is_out_of_memory, storage_fault
from raven_platform.runs.job import Job
from raven_platform.trials.progress import Progress
from raven_platform.trials.trial import TrialLog
from raven_platform.watchdog.limits import Limits, passed_a_limit
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Params, Run, Trial

JobOf = Callable[[Params, int], Job]  # from a trial's settings and its seed

_ATTEMPTS = 3  # from one checkpoint; a run that makes headway may lose any number of workers


@dataclass(frozen=True)
class QueueContext:
    """Holds what all the phases of one study share."""

    workspace: Workspace
    log: TrialLog
    limits: Limits
    progress: Progress


class TrialQueue(ABC):
    """Runs one phase of a study. It follows its trials through their runs' Parquet rows."""

    def __init__(self, context: QueueContext) -> None:
        self._context, self._log, self._progress = context, context.log, context.progress
        self._waiting: deque[Trial] = deque()
        self._n_crashes: Counter[tuple[str, int]] = Counter()  # by run and step

    @abstractmethod
    def job(self, trial: Trial) -> Job:
        """Return the job that trains the trial's run."""

    def has_work(self) -> bool:
        return bool(self._waiting)

    def take(self) -> Trial | None:
        """Return a trial to train, or None if none can start now."""
        if not self.has_work():
            return None
        return self._changed(self._log.put(replace(self._waiting.popleft(), state="running")))

    def follow(self, trial: Trial) -> bool:
        """Take in a report from the trial, and return whether it should go on."""
        trial = self._log.current(trial)
        if trial.state == "running":
            trial = self._changed(self._log.put(self._advanced(trial)))
        return trial.state != "pruned"

    def end(self, trial: Trial, crash: str | None) -> None:
        """Settle a trial or queue it again. `crash` says why its process died, if it did."""
        trial, job = self._log.current(trial), self.job(trial)
        if trial.state in ("pruned", "excluded"):
            return
        _stop_on_storage_fault(crash or "")
        run = job.stored_run()
        if run and run.is_settled:
            trial = self._advanced(trial)
        elif run and run.status == "failed" and not crash:
            _stop_on_storage_fault(run.error or "")
        else:
            crash = crash or "the trial ended before its run did"
            place = trial.run_id, run.steps if run else 0
            self._n_crashes[place] += 1
            would_recur = is_out_of_memory(crash) or passed_a_limit(crash)
            if self._n_crashes[place] < _ATTEMPTS and not would_recur:
                self._progress.lost(trial)
                self._waiting.appendleft(trial)
                return
            job.record_failure(crash)
        self._changed(self._log.settle(trial))

    def _admit(self, trial: Trial, *, is_in_space: bool = True) -> None:
        """Queue a trial, unless its run is on hand or its settings have left the search space."""
        if not is_in_space and trial.state != "running":
            return
        if trial.state == "excluded":
            trial = self._log.put(replace(trial, state="running"))
        job = self.job(trial)
        if run := job.finished_run() or self._stopped_run(job):
            if trial.state == "running" or (trial.state, run.status) == ("failed", "complete"):
                self._changed(self._log.settle(self._advanced(trial)))
        elif is_in_space:
            self._progress.expect(trial, job.spec)
            self._waiting.append(trial)
        else:
            self._changed(self._log.put(replace(trial, state="excluded")))

    def _stopped_run(self, job: Job) -> Run | None:
        """Return the job's run if it failed at a time limit that has not been raised since."""
        run = job.stored_run()
        is_failed = run and run.status == "failed"
        error = (run.error if run and is_failed else None) or ""
        return run if self._context.limits.would_stop_again(error) else None

    def _changed(self, trial: Trial) -> Trial:
        self._progress.changed(trial, self.job(trial).spec)
        return trial

    def _advanced(self, trial: Trial) -> Trial:
        """Return the trial at its run's latest validation."""
        curve = self._log.curve(trial)
        return replace(trial, step=curve[-1][0], value=curve[-1][1]) if curve else trial


def _stop_on_storage_fault(error: str) -> None:
    if fault := storage_fault(error):
        raise WorkError(f"{fault}\nNothing is lost: mend that, and repeat the command.")
