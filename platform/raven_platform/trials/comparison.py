"""Train fixed settings on paired seeds: a sweep's candidates, or an ablation's arms."""

from collections.abc import Callable, Sequence

from raven_platform.runs.job import Job
from raven_platform.trials.queue import QueueContext, TrialQueue
from raven_reports.store import Params, Trial
from raven_solvers.training.checkpoints import fork_name


class Comparison(TrialQueue):
    """Runs trials that are all known beforehand. None is pruned.

    A first stage that several of them share is trained by one, while the others wait for it.
    """

    def __init__(
        self,
        context: QueueContext,
        planned: Sequence[tuple[Trial, Job]],
        is_in_space: Callable[[Params], bool] = lambda params: True,
    ) -> None:
        super().__init__(context)
        self._jobs: dict[int, Job] = {}
        self._first_stages: dict[int, str] = {}
        for trial, job in planned:
            self._plan(trial, job)
        self._live: dict[int, tuple[Trial, int]] = {}  # with the end of its shared stage
        trials = [trial for trial, _ in planned]
        self._progress.begin(trials, len(trials))
        for trial in trials:
            if self._log.current(trial) != trial:
                self._log.put(trial)  # its arm was redefined, so its old run no longer counts
        # Of the runs that share a stage, one that has started it should go on with it.
        for trial in sorted(trials, key=lambda each: not each.step):
            self._admit(trial, is_in_space=is_in_space(trial.params))

    def job(self, trial: Trial) -> Job:
        return self._jobs[trial.number]

    def take(self) -> Trial | None:
        while trial := next(filter(self._can_start, self._waiting), None):
            self._waiting.remove(trial)
            job = self.job(trial)
            if job.finished_run():  # meanwhile, for another dataset's test
                self._changed(self._log.settle(trial))
                continue
            self._waiting.appendleft(trial)
            is_forked = job.workspace.checkpoints.size(fork_name(job.spec.first_stage_id))
            self._live[trial.number] = trial, 0 if is_forked else job.spec.late_step
            return super().take()
        return None

    def end(self, trial: Trial, crash: str | None) -> None:
        del self._live[trial.number]
        super().end(trial, crash)

    def _plan(self, trial: Trial, job: Job) -> None:
        self._jobs[trial.number], self._first_stages[trial.number] = job, job.spec.first_stage_id

    def _can_start(self, trial: Trial) -> bool:
        """Say no while another trial trains the very run, or the stage which it would continue."""
        return not any(
            live.run_id == trial.run_id or self._log.current(live).step < shared_until
            for live, shared_until in self._live.values()
            if self._first_stages[live.number] == self._first_stages[trial.number]
        )
