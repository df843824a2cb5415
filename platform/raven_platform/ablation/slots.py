"""The places in an ablation's table, and the run that fills each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import count, product

from raven_platform.ablation.grid import Grid, Unit
from raven_platform.ablation.tuned import Tuned
from raven_platform.job import Job
from raven_platform.search.ledger import Ledger, Trial
from raven_platform.workspace import Workspace


@dataclass(frozen=True)
class Slot:
    unit: Unit
    job: Job
    trial: Trial  # as it stood at the launch

    @cached_property
    def first_stage(self) -> str:
        return self.job.spec.first_stage_id


def seeds_of(grid: Grid, ledger: Ledger) -> list[int]:
    """Seeds once run always count, so a smaller --seeds cannot pick the lucky ones."""
    return sorted({*grid.study.seeds, *(trial.seed for trial in ledger.trials("ablate"))})


def lay_out(
    grid: Grid, tuned: Sequence[Tuned], workspace: Workspace, ledger: Ledger
) -> dict[int, Slot]:
    """By trial number, and seed by seed, so that an interrupted study has whole pairs."""
    earlier = {_place(trial): trial for trial in ledger.trials("ablate")}
    numbers = count(ledger.next_number("ablate"))
    slots = {}
    for seed, (unit, own) in product(seeds_of(grid, ledger), zip(grid.units, tuned, strict=True)):
        study = unit.cell.study
        job = Job(study.spec(own.settings, unit.train, seed), unit.train, study.data, workspace)
        trial = Trial(
            phase="ablate",
            number=0,
            run_id=job.spec.run_id,
            seed=seed,
            arm=unit.cell.arm.name,
            params={
                "dataset": unit.dataset,
                "layouts": list(unit.test.layouts),
                "test": unit.test.name,
                "settings": own.settings,
                "sweep": own.sweep,
            },
        )
        old = earlier.get(_place(trial))
        trial = replace(trial, number=old.number if old else next(numbers))
        if old and (replaced := {*old.params.get("replaced", ()), old.run_id} - {trial.run_id}):
            # Their scorings of test stay on this study's record.
            trial = replace(trial, params=trial.params | {"replaced": sorted(replaced)})
        if old and (old.run_id, old.params) == (trial.run_id, trial.params):
            trial = old
        slots[trial.number] = Slot(unit, job, trial)
    return slots


def _place(trial: Trial) -> tuple[object, ...]:
    return trial.arm, trial.seed, trial.params["dataset"], *trial.params["layouts"]
