"""The search: TPE proposes, and ASHA prunes."""

from dataclasses import replace

from raven_platform.errors import InputError
from raven_platform.execution.limits import is_timeout, passed_a_limit
from raven_platform.failures import is_out_of_memory
from raven_platform.search.campaign import Context, SweepCampaign
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.search.proposer import propose
from raven_platform.search.pruner import Pruner, pruning_ends
from raven_platform.study.space import Params
from raven_platform.study.study import CombinationError, Study
from raven_reports.store.schema import Row

_N_FIRST_FAILURES = 3
_N_FIRST_TOO_LARGE = 12  # most of a space may need too much memory or time, and the rest fit


def check_against_earlier_trials(study: Study, ledger: Ledger) -> None:
    """Refuse a change to the study that would leave it without the result that it has."""
    trials = ledger.trials("search")
    for trial in trials:
        try:
            study.settings(trial.params)
        except CombinationError as error:
            raise InputError(
                f"this study's trial {trial.number} no longer fits: {error}"
            ) from error
    candidates = [trial for trial in trials if trial.state != "pruned"]
    if len(trials) >= study.search.trials and not any(
        study.space.admits(trial.params) for trial in candidates
    ):
        raise InputError(
            f"none of this study's {len(trials)} trials can be confirmed within its new space; "
            f"raise --trials above {len(trials)} to search there"
        )


class Search(SweepCampaign):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.exhausted = False
        self._pruner = Pruner(context.study.search)
        for trial in self._ledger.trials("search"):
            spec = self.job(trial).spec
            for step, accuracy in self._ledger.curve(trial):
                if step <= trial.step:
                    self._pruner.falls_behind(trial.number, spec, step, accuracy)
            if trial.state != "pruned":
                self._readmit(trial)

    @property
    def has_given_up(self) -> bool:
        """Whether the first trials all failed. One that is still running may yet change that."""
        trials = self._ledger.trials("search")
        if any(trial.state == "complete" for trial in trials):
            return False
        space = self._context.study.space
        too_large = [
            is_out_of_memory(run["error"]) or is_timeout(run["error"])
            for trial, run in self._failures()
            if run["status"] == "failed" and space.admits(trial.params)
        ]
        return (
            too_large.count(False) >= _N_FIRST_FAILURES
            or too_large.count(True) >= _N_FIRST_TOO_LARGE
        )

    def _failures(self) -> list[tuple[Trial, Row]]:
        return [
            (trial, run)
            for trial in self._ledger.trials("search")
            if trial.state == "failed" and (run := self.job(trial).stored_run())
        ]

    def _new_trial(self) -> Trial | None:
        study, trials = self._context.study, self._ledger.trials("search")
        if self.exhausted or len(trials) >= study.search.trials or self.has_given_up:
            return None
        tried = {trial.run_id for trial in trials}

        def is_usable(params: Params) -> bool:
            try:
                return self._context.job(params, study.seed).spec.run_id not in tried
            except CombinationError:  # inside a range whose ends are both valid
                return False

        hopeless = {
            trial.run_id
            for trial, run in self._failures()
            if run["status"] == "diverged"
            or is_out_of_memory(run["error"] or "")
            or passed_a_limit(run["error"] or "")
        }
        params = propose(study, trials, hopeless, is_usable)
        if params is None:
            self.exhausted = True
            return None
        run_id = self._context.job(params, study.seed).spec.run_id
        number = self._ledger.next_number("search")
        return Trial(phase="search", number=number, run_id=run_id, seed=study.seed, params=params)

    def _advanced(self, trial: Trial) -> Trial:
        spec, curve = self.job(trial).spec, self._ledger.curve(trial)
        # A run may be further on than its trial: it shares a first stage, or was trained before.
        run = self.job(trial).stored_run()
        prunable = (
            run and run["status"] == "partial" and curve and curve[-1][0] < pruning_ends(spec)
        )
        for step, accuracy in curve:
            if step > trial.step:
                trial = replace(trial, step=step, value=accuracy)
                behind = self._pruner.falls_behind(trial.number, spec, step, accuracy)
                if behind and prunable and self._pruner.has_room(self._ledger.trials("search")):
                    return replace(trial, state="pruned")
        return trial
