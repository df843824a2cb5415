"""Confirmation: the winner of a search is partly lucky, so the choice is made on fresh seeds."""

import statistics
from collections import deque

from raven_platform.search.campaign import Context, SweepCampaign
from raven_platform.search.ledger import Trial


class Confirmation(SweepCampaign):
    """The best settings of the search, each retrained on the same fresh seeds."""

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        study = context.study
        eligible = [
            trial
            for trial in self._ledger.trials("search")
            if trial.state == "complete" and study.space.admits(trial.params)
        ]
        best = sorted(eligible, key=lambda trial: -(trial.value or 0))[: study.confirm.candidates]
        self.arms = {f"trial {trial.number}": trial.params for trial in best}
        existing = {(trial.arm, trial.seed): trial for trial in self._ledger.trials("confirm")}
        # A candidate stays one, or a luckier trial could oust a winner that it cannot beat.
        self.arms |= {
            arm: trial.params
            for (arm, _), trial in existing.items()
            if arm and study.space.admits(trial.params)
        }
        # Seeds once run always count, so a smaller --seeds cannot pick the lucky ones.
        seeds = {
            *map(study.confirmation_seed, range(study.confirm.seeds)),
            *(seed for _, seed in existing),
        }
        wanted = [(arm, seed) for seed in sorted(seeds) for arm in self.arms]
        self._missing = deque(key for key in wanted if key not in existing)
        for trial in existing.values():
            self._readmit(trial)

    def _new_trial(self) -> Trial | None:
        if not self._missing:
            return None
        arm, seed = self._missing.popleft()
        run_id = self._context.job(self.arms[arm], seed).spec.run_id
        number = self._ledger.next_number("confirm")
        return Trial(
            phase="confirm", number=number, run_id=run_id, seed=seed, params=self.arms[arm], arm=arm
        )

    def complete_trials(self, arm: str) -> list[Trial]:
        trials = self._ledger.trials("confirm")
        return [trial for trial in trials if trial.arm == arm and trial.state == "complete"]

    def choose(self) -> str | None:
        """The arm with the fewest failed seeds, then the best mean on validation."""
        values = {arm: [each.value or 0 for each in self.complete_trials(arm)] for arm in self.arms}
        return max(
            (arm for arm in self.arms if values[arm]),
            key=lambda arm: (len(values[arm]), statistics.fmean(values[arm])),
            default=None,
        )
