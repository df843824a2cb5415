"""A phase of a study, as a queue of trials that an executor works through."""

from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, replace

from raven_data.cache.dataset import Dataset
from raven_platform.errors import WorkError
from raven_platform.execution.limits import Limits, passed_a_limit
from raven_platform.failures import is_out_of_memory, storage_fault
from raven_platform.job import SETTLED, Job
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.study.space import Params
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_reports.store.schema import Row

OnTrial = Callable[[Trial], None]

_ATTEMPTS = 3  # from one checkpoint; a run that makes headway may lose any number of workers


@dataclass(frozen=True)
class Context:
    study: Study
    dataset: Dataset
    workspace: Workspace
    ledger: Ledger
    on_change: OnTrial
    on_loss: OnTrial

    def job(self, params: Params, seed: int) -> Job:
        spec = self.study.spec(params, self.dataset, seed)
        return Job(spec, self.dataset, self.study.data, self.workspace)


class Campaign:
    """Hands out trials that need training, and follows them through their Parquet rows."""

    def __init__(
        self, ledger: Ledger, on_change: OnTrial, on_loss: OnTrial, limits: Limits | None = None
    ) -> None:
        self._limits = limits or Limits()
        self._ledger, self._on_change, self._on_loss = ledger, on_change, on_loss
        self._unfinished: deque[Trial] = deque()
        self._n_crashes: Counter[tuple[str, int]] = Counter()  # by run and step

    def job(self, trial: Trial) -> Job:
        raise NotImplementedError

    def has_work(self) -> bool:
        """Runs that are on hand are settled on the way, at no cost."""
        while not self._unfinished and (trial := self._new_trial()):
            self._admit(trial)
        return bool(self._unfinished)

    def take(self) -> Trial | None:
        if not self.has_work():
            return None
        return self._changed(self._ledger.put(replace(self._unfinished.popleft(), state="running")))

    def follow(self, trial: Trial) -> bool:
        """Take in a report from the trial. False means that it should stop."""
        trial = self._ledger.current(trial)
        if trial.state == "running":
            trial = self._changed(self._ledger.put(self._advanced(trial)))
        return trial.state != "pruned"

    def end(self, trial: Trial, crash: str | None) -> None:
        """`crash` tells why the trial's process ended, if not by itself."""
        trial, job = self._ledger.current(trial), self.job(trial)
        if trial.state == "pruned":
            return
        _stop_on_storage_fault(crash or "")
        run = job.stored_run()
        if run and run["status"] in SETTLED:
            trial = self._advanced(trial)
        elif run and run["status"] == "failed" and not crash:
            _stop_on_storage_fault(run["error"])
        else:
            crash = crash or "the trial ended before its run did"
            place = trial.run_id, run["steps"] if run else 0
            self._n_crashes[place] += 1
            would_recur = is_out_of_memory(crash) or passed_a_limit(crash)
            if self._n_crashes[place] < _ATTEMPTS and not would_recur:
                self._on_loss(trial)
                self._unfinished.appendleft(trial)
                return
            job.record_failure(crash)
        self._changed(self._ledger.settle(trial))

    def _admit(self, trial: Trial) -> None:
        job = self.job(trial)
        run = job.finished_run() or self._stopped_run(job)
        if not run:
            self._unfinished.append(trial)
        elif trial.state == "running" or (trial.state, run["status"]) == ("failed", "complete"):
            self._changed(self._ledger.settle(self._advanced(trial)))

    def _stopped_run(self, job: Job) -> Row | None:
        """Return the job's run if it failed at a time limit that has not been raised since."""
        run = job.stored_run()
        is_failed = run and run["status"] == "failed"
        return run if run and is_failed and self._limits.would_stop_again(run["error"]) else None

    def _changed(self, trial: Trial) -> Trial:
        self._on_change(trial)
        return trial

    def _new_trial(self) -> Trial | None:
        raise NotImplementedError

    def _advanced(self, trial: Trial) -> Trial:
        curve = self._ledger.curve(trial)
        return replace(trial, step=curve[-1][0], value=curve[-1][1]) if curve else trial


class SweepCampaign(Campaign):
    def __init__(self, context: Context) -> None:
        limits = context.study.resources.limits
        super().__init__(context.ledger, context.on_change, context.on_loss, limits)
        self._context = context

    def job(self, trial: Trial) -> Job:
        return self._context.job(trial.params, trial.seed)

    def _readmit(self, trial: Trial) -> None:
        """Take up a trial of an earlier launch, unless its settings have left the space."""
        if self._context.study.space.admits(trial.params):
            if trial.state == "excluded":
                trial = self._ledger.put(replace(trial, state="running"))
            self._admit(trial)
        elif trial.state == "running":
            if self.job(trial).finished_run():
                self._changed(self._ledger.settle(self._advanced(trial)))
            else:
                self._changed(self._ledger.put(replace(trial, state="excluded")))


def _stop_on_storage_fault(error: str) -> None:
    if fault := storage_fault(error):
        raise WorkError(f"{fault}\nNothing is lost: mend that, and repeat the command.")
