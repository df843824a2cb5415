"""Search a space: the sampler proposes each trial, and the pruner stops those that fall behind."""

import math
import time
from dataclasses import replace

from raven_platform.errors import InputError, near_spelling, suggestion
from raven_platform.runs.failures import is_out_of_memory
from raven_platform.runs.job import Job
from raven_platform.study.settings import MAX_TRIALS
from raven_platform.study.setup import CombinationError, Setup
from raven_platform.trials.pruners import PRUNERS, pruning_ends
from raven_platform.trials.queue import JobOf, QueueContext, TrialQueue
from raven_platform.trials.samplers import Outcome, Sampler, untried
from raven_platform.trials.trial import TrialLog
from raven_platform.watchdog.limits import is_timeout, passed_a_limit
from raven_reports.analysis.objectives import Ranking
from raven_reports.report.captions import counted, duration
from raven_reports.store import Params, Run, SweepDeclaration, Trial

_SECONDS_BETWEEN_RECORDS = 10  # of the time spent, which is all that a kill can lose
_N_FIRST_FAILURES = 3
_N_FIRST_UNMEASURED = 8  # some settings may log a metric, and others not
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
    if len(trials) >= (setup.search.trials or MAX_TRIALS) and not any(
        setup.space.admits(trial.params) for trial in candidates
    ):
        raise InputError(
            f"none of this study's {len(trials)} trials can be confirmed within its new space; "
            f"raise --trials above {len(trials)} to search there"
        )


class Search(TrialQueue):
    """Proposes trials until the budget or the space is used up, or the first ones all fail."""

    def __init__(self, context: QueueContext, setup: Setup, job_of: JobOf) -> None:
        super().__init__(context)
        self._setup, self._job_of, search = setup, job_of, setup.search
        self._sampler, self._pruner = Sampler(setup), PRUNERS[search.pruner](search)
        self._ranking = Ranking(self._log.results, search.objectives)
        self._clock = _Clock(self._log, search.hours)
        self.exhausted = self._has_trained = False
        trials = self._log.trials("search")
        self._progress.ranking = self._ranking
        self._progress.begin(
            trials, setup.n_trials or 0, setup.confirm.n_runs, self._clock.deadline
        )
        for trial in trials:
            spec = self.job(trial).spec
            for step, accuracy in self._log.curve(trial):
                if step <= trial.step:
                    self._pruner.falls_behind(trial.number, spec, step, accuracy, ())
            if trial.state != "pruned":
                self._admit(trial, is_in_space=setup.space.admits(trial.params))

    def job(self, trial: Trial) -> Job:
        return self._job_of(trial.params, trial.seed)

    def finish(self) -> list[str]:
        """Record the time spent, and return what the user should know of how the search ended."""
        if self._has_trained:
            self._clock.record()
        trials, notes = self._log.trials("search"), []
        self._check_objectives(trials, has_ended=True)
        count = counted(len(trials), "trial")
        if self.exhausted:
            notes.append(f"No setting was left to try after {count}.")
        elif self.has_given_up:
            notes.append("The first trials all failed, so no more were started.")
        elif len(trials) < (self._setup.search.trials or MAX_TRIALS):
            spent = duration(self._clock.seconds)
            notes.append(f"The search has used its search.hours, with {count} in {spent}.")
        if waiting := len(untried(self._setup, trials)):
            notes.append(
                f"Of search.enqueue, {waiting} could not be tried; a larger budget may help."
            )
        return notes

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
        self._check_objectives(trials, has_ended=False)
        if (
            self.exhausted
            or len(trials) >= (setup.search.trials or MAX_TRIALS)
            or self.has_given_up
        ):
            return None
        # However short the time, one setting is tried.
        if self._clock.is_over and any(setup.space.admits(each.params) for each in trials):
            return None
        tried = {trial.run_id for trial in trials}

        def run_id(params: Params) -> str:
            return self._job_of(params, setup.seed).spec.run_id

        def is_usable(params: Params) -> bool:
            try:
                return run_id(params) not in tried
            except CombinationError:  # inside a range whose ends are both valid
                return False

        params = self._sampler.propose(self._outcomes(trials), is_usable)
        if params is None:
            self.exhausted = True
            return None
        number = self._log.next_number("search")
        return self._log.new_trial(
            phase="search", number=number, run_id=run_id(params), seed=setup.seed, params=params
        )

    def _outcomes(self, trials: list[Trial]) -> list[Outcome]:
        hopeless = {
            run.run_id
            for _, run in self._failures()
            if run.status == "diverged"
            or is_out_of_memory(run.error or "")
            or passed_a_limit(run.error or "")
        }
        points = map(self._ranking.point, trials)
        return [
            Outcome(trial, point and self._ranking.gains(point), trial.run_id in hopeless)
            for trial, point in zip(trials, points, strict=True)
        ]

    def _check_objectives(self, trials: list[Trial], *, has_ended: bool) -> None:
        """Stop if no complete trial has the objectives, which shows only once they have logged."""
        complete = [trial for trial in trials if trial.state == "complete"]
        if not complete or any(map(self._ranking.point, complete)):
            return
        known = self._ranking.measures(complete[0])
        name = next(each.name for each in self._ranking.objectives if each.name not in known)
        is_hopeless = near_spelling(name, known) or len(complete) >= _N_FIRST_UNMEASURED
        if has_ended or (is_hopeless and not untried(self._setup, trials)):
            raise InputError(
                f"search.objectives: no trial has logged a value of {name}; "
                f"{suggestion(name, known)}\nIf only some settings log it, enqueue one of those."
            )

    def _advanced(self, trial: Trial) -> Trial:
        self._has_trained = True
        self._clock.record(_SECONDS_BETWEEN_RECORDS)
        job, curve, trials = self.job(trial), self._log.curve(trial), self._log.trials("search")
        # A run may be further on than its trial: it shares a first stage, or was trained before.
        spec, run = job.spec, job.stored_run()
        prunable = run and run.status == "partial" and curve and curve[-1][0] < pruning_ends(spec)
        for step, accuracy in curve:
            if step > trial.step:
                trial = replace(trial, step=step, value=accuracy)
                behind = self._pruner.falls_behind(trial.number, spec, step, accuracy, trials)
                if behind and prunable and self._pruner.has_room(trials):
                    return replace(trial, state="pruned")
        return trial


class _Clock:
    """Counts a search's time over all its launches, so that repeating one does not search on."""

    def __init__(self, log: TrialLog, hours: float | None) -> None:
        self._log, self._recorded = log, time.monotonic()
        declared = log.declared()
        earlier = declared.search_seconds if isinstance(declared, SweepDeclaration) else 0
        self._started = time.monotonic() - earlier
        self.deadline = self._started + 3600 * hours if hours else math.inf

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline

    def record(self, unless_within: float = 0) -> None:
        """Store the time spent if it is limited, unless that was done within so many seconds."""
        if self.deadline < math.inf and time.monotonic() - self._recorded >= unless_within:
            self._recorded = time.monotonic()
            self._log.amend(search_seconds=self.seconds)
