"""The runs of an ablation. None is pruned, and a stage that arms share is trained once."""

from raven_platform.ablation.slots import Slot
from raven_platform.exam import Exam
from raven_platform.job import Job
from raven_platform.search.campaign import Campaign, OnTrial
from raven_platform.search.ledger import Ledger, Trial
from raven_solvers.training.checkpoints import fork_name


class Comparison(Campaign):
    def __init__(
        self, slots: dict[int, Slot], ledger: Ledger, on_change: OnTrial, on_loss: OnTrial
    ) -> None:
        # All the arms of an ablation share its resources.
        limits = next((slot.unit.cell.study.resources.limits for slot in slots.values()), None)
        super().__init__(ledger, on_change, on_loss, limits)
        self._slots = slots
        self._live: dict[int, int] = {}  # by trial: the step until which it trains a shared stage
        for stored in ledger.trials("ablate"):
            if (slot := slots.get(stored.number)) and slot.trial != stored:
                ledger.put(slot.trial)  # its arm was redefined, so its old run no longer counts
        # Of the runs that share a stage, one that has started it should go on with it.
        for slot in sorted(slots.values(), key=lambda slot: not slot.trial.step):
            self._admit(slot.trial)

    def job(self, trial: Trial) -> Job:
        return self._slots[trial.number].job

    def take(self) -> Trial | None:
        while trial := next(filter(self._can_start, self._unfinished), None):
            self._unfinished.remove(trial)
            if self.job(trial).finished_run():  # meanwhile, for another dataset's test
                self._changed(self._ledger.settle(trial))
                continue
            self._unfinished.appendleft(trial)
            slot = self._slots[trial.number]
            is_forked = slot.job.workspace.checkpoints.size(fork_name(slot.first_stage))
            self._live[trial.number] = 0 if is_forked else slot.job.spec.late_step
            return super().take()
        return None

    def end(self, trial: Trial, crash: str | None) -> None:
        del self._live[trial.number]
        super().end(trial, crash)

    def exams(self) -> list[Exam]:
        exams = (
            Exam(slot.job, slot.unit.test, split)
            for trial in self._ledger.trials("ablate")
            if trial.state == "complete" and (slot := self._slots.get(trial.number))
            for split in slot.unit.cell.splits
        )
        return list({exam.key: exam for exam in exams}.values())

    def _can_start(self, trial: Trial) -> bool:
        return not any(self._waits_for(number, trial) for number in self._live)

    def _waits_for(self, number: int, trial: Trial) -> bool:
        """Whether that live trial trains the very run, or the stage which it would continue."""
        if self._slots[number].first_stage != self._slots[trial.number].first_stage:
            return False
        live = self._ledger.numbered("ablate", number)
        return live.run_id == trial.run_id or live.step < self._live[number]

    def _new_trial(self) -> None:
        """All are known from the start."""
