"""The search: TPE proposes, and ASHA prunes."""

from dataclasses import replace

from raven_platform.search.campaign import Campaign, Context
from raven_platform.search.ledger import Trial
from raven_platform.search.proposer import propose
from raven_platform.search.pruner import Pruner, pruning_ends
from raven_platform.study.space import Params
from raven_platform.study.study import CombinationError


class Search(Campaign):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.exhausted = False
        self._pruner = Pruner(context.study.search)
        for trial in self._ledger.trials("search"):
            spec = self.job(trial).spec
            for step, accuracy in self._ledger.curve(trial):
                if step <= trial.step:
                    self._pruner.falls_behind(trial.number, spec, step, accuracy)
            if trial.state in ("running", "failed"):
                self._admit(trial)

    def _new_trial(self) -> Trial | None:
        study, trials = self._context.study, self._ledger.trials("search")
        if self.exhausted or len(trials) >= study.search.trials:
            return None
        tried = {trial.run_id for trial in trials}

        def is_usable(params: Params) -> bool:
            try:
                return self._context.job(params, study.seed).spec.run_id not in tried
            except CombinationError:  # inside a range whose ends are both valid
                return False

        failed = (self.job(trial).stored_run() for trial in trials if trial.state == "failed")
        diverged = {run["run_id"] for run in failed if run and run["status"] == "diverged"}
        params = propose(study, trials, diverged, is_usable)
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
