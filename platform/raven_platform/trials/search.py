"""Search a space: the sampler proposes each trial, and the pruner stops those that fall behind."""

from dataclasses import replace

from raven_data.cache.dataset import Dataset
from raven_platform.errors import InputError
from raven_platform.runs.failures import is_out_of_memory
from raven_platform.runs.job import Job
from raven_platform.study.setup import CombinationError, Setup
from raven_platform.trials.pruners import Pruner, pruning_ends
from raven_platform.trials.queue import QueueContext, TrialQueue
from raven_platform.trials.samplers import Sampler
from raven_platform.trials.trial import TrialLog
from raven_platform.watchdog.limits import is_timeout, passed_a_limit
from raven_reports.store import Params, Run, Trial

_N_FIRST_FAILURES = 3
_N_FIRST_TOO_LARGE = 12  # most of a space may need too much memory or time, and the rest fit


def check_against_earlier_trials(setup: Setup, log: TrialLog) -> None:
    """Refuse a change to the study that would leave it without the result that it has."""
    trials = log.trials("search")
    for trial in trials:
        try:
            setup.settings(trial.params)
        except CombinationError as error:
            raise InputError(
                f"this study's trial {trial.number} no longer fits: {error}"
            ) from error
    candidates = [trial for trial in trials if trial.state != "pruned"]
    if len(trials) >= setup.search.trials and not any(
        setup.space.admits(trial.params) for trial in candidates
    ):
        raise InputError(
            f"none of this study's {len(trials)} trials can be confirmed within its new space; "
            f"raise --trials above {len(trials)} to search there"
        )


class Search(TrialQueue):
    """Proposes trials until the budget or the space is used up, or the first ones all fail."""

    def __init__(self, context: QueueContext, setup: Setup, dataset: Dataset) -> None:
        super().__init__(context)
        self._setup, self._dataset = setup, dataset
        self._sampler, self._pruner = Sampler(setup), Pruner(setup.search)
        self.exhausted = False
        trials, n_confirming = self._log.trials("search"), setup.confirm.n_runs
        self._progress.begin(trials, setup.search.trials, n_confirming)
        for trial in trials:
            spec = self.job(trial).spec
            for step, accuracy in self._log.curve(trial):
                if step <= trial.step:
                    self._pruner.falls_behind(trial.number, spec, step, accuracy)
            if trial.state != "pruned":
                self._admit(trial, is_in_space=setup.space.admits(trial.params))

    def job(self, trial: Trial) -> Job:
        return Job.of(self._setup, trial.params, self._dataset, trial.seed, self._context.workspace)

    def has_work(self) -> bool:
        """Propose until a trial needs training. Runs that are on hand are settled on the way."""
        while not self._waiting and (trial := self._new_trial()):
            self._admit(trial)
        return bool(self._waiting)

    @property
    def has_given_up(self) -> bool:
        """Whether the first trials all failed. One that is still running may yet change that."""
        if any(trial.state == "complete" for trial in self._log.trials("search")):
            return False
        too_large = [
            is_out_of_memory(run.error or "") or is_timeout(run.error or "")
            for trial, run in self._failures()
            if run.status == "failed" and self._setup.space.admits(trial.params)
        ]
        return (
            too_large.count(False) >= _N_FIRST_FAILURES
            or too_large.count(True) >= _N_FIRST_TOO_LARGE
        )

    def _failures(self) -> list[tuple[Trial, Run]]:
        failed = {x.run_id: x for x in self._log.trials("search") if x.state == "failed"}
        return [(failed[run.run_id], run) for run in self._log.results.runs(failed)]

    def _new_trial(self) -> Trial | None:
        setup, trials = self._setup, self._log.trials("search")
        if self.exhausted or len(trials) >= setup.search.trials or self.has_given_up:
            return None
        tried = {trial.run_id for trial in trials}

        def run_id(params: Params) -> str:
            return setup.spec(params, self._dataset, setup.seed).run_id

        def is_usable(params: Params) -> bool:
            try:
                return run_id(params) not in tried
            except CombinationError:  # inside a range whose ends are both valid
                return False

        hopeless = {
            run.run_id
            for _, run in self._failures()
            if run.status == "diverged"
            or is_out_of_memory(run.error or "")
            or passed_a_limit(run.error or "")
        }
        params = self._sampler.propose(trials, hopeless, is_usable)
        if params is None:
            self.exhausted = True
            return None
        number = self._log.next_number("search")
        return self._log.new_trial(
            phase="search", number=number, run_id=run_id(params), seed=setup.seed, params=params
        )

    def _advanced(self, trial: Trial) -> Trial:
        job, curve = self.job(trial), self._log.curve(trial)
        # A run may be further on than its trial: it shares a first stage, or was trained before.
        spec, run = job.spec, job.stored_run()
        prunable = run and run.status == "partial" and curve and curve[-1][0] < pruning_ends(spec)
        for step, accuracy in curve:
            if step > trial.step:
                trial = replace(trial, step=step, value=accuracy)
                behind = self._pruner.falls_behind(trial.number, spec, step, accuracy)
                if behind and prunable and self._pruner.has_room(self._log.trials("search")):
                    return replace(trial, state="pruned")
        return trial
