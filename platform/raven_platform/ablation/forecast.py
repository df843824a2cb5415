"""What a study still has to train, found without preparing its data or writing anything."""

import json
from collections import defaultdict
from dataclasses import dataclass, field, replace

import torch

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import generated_name, is_prepared, prepare
from raven_data.families.sources import GeneratedSource, Source
from raven_platform.ablation.grid import Grid, Unit
from raven_platform.ablation.pace import Pace, pace_of
from raven_platform.ablation.slots import Slot, lay_out
from raven_platform.ablation.tuned import Tuned, taken_from_sweep
from raven_platform.execution.placement import Device
from raven_platform.job import SETTLED
from raven_platform.search.ledger import Ledger
from raven_platform.study.ablation import Ablation
from raven_platform.study.study import Study
from raven_platform.workspace import Workspace
from raven_solvers.training.checkpoints import fork_name
from raven_solvers.training.spec import content_name

_N_SAMPLED = 2  # problems of each layout, to time steps on


@dataclass
class Need:
    """Of one arm. A run that serves several datasets counts once."""

    on_hand: int = 0
    missing: int = 0
    continued: int = 0  # of the missing, those whose first stage is on hand or another's
    tuning: int = 0  # at most so many more runs to retune it
    seconds: float = 0.0


@dataclass
class Forecast:
    needs: dict[str, Need] = field(default_factory=dict)
    sharers: list[tuple[str, ...]] = field(default_factory=list)  # arms with one first stage
    unread: bool = False  # whether some files must be read before their runs can be recognised


def seconds_of_a_trial(study: Study, sources: list[Source], device: Device) -> float:
    """Of a sweep's, with the middle one of each setting's choices and the top of each range."""
    params = study.space.draw(lambda _, each: each.extremes[len(each.extremes) // 2])
    sample = _sample(sources, study.data.size)
    spec = study.spec(params, sample, study.seed)
    pace = pace_of(spec, sample, _n_validation(sources), torch.device(device))
    return pace.first + pace.late


def forecast(ablation: Ablation, workspace: Workspace, device: Device) -> Forecast:
    result, n_validation = Forecast(), {}

    def sampled(sources: list[Source], size: int) -> Dataset:
        generated = [each for each in sources if isinstance(each, GeneratedSource)]
        if generated:
            data = replace(_sample(sources, size), name=generated_name(generated))
        elif is_prepared(sources, size):
            data = prepare(sources, size)
        else:
            result.unread, sample = True, _sample(sources, size)
            origins = content_name([(each.origin, len(each)) for each in sources])
            data = replace(sample, name=f"{sample.name}{origins}")
        n_validation[data.name] = _n_validation(sources)
        return data

    grid = Grid.of(ablation, sampled)
    paces: dict[object, Pace] = {}

    def pace(slot: Slot) -> Pace:
        spec, data = slot.job.spec, slot.unit.train
        key = spec.solver, spec.model, spec.train, spec.size, n_validation[data.name]
        if key not in paces:
            paces[key] = pace_of(spec, data, n_validation[data.name], torch.device(device))
        return paces[key]

    tuned, n_tuning = zip(*(_tuning(unit, workspace) for unit in grid.units), strict=True)
    ledger = Ledger(workspace.results, grid.study_id, ablation.name)
    slots = list(lay_out(grid, tuned, workspace, ledger).values())
    result.needs = {arm: Need() for arm in grid.study.arms}
    # The first seed has each unit once, and units that share a search count it once.
    searches = zip(slots, n_tuning, tuned, strict=False)
    for slot, count in {own.sweep: (slot, count) for slot, count, own in searches}.values():
        need = result.needs[slot.unit.cell.arm.name]
        need.tuning += count
        need.seconds += count and count * (pace(slot).first + pace(slot).late)

    sharers: dict[str, dict[str, None]] = defaultdict(dict)
    planned = set()
    for slot in {slot.trial.run_id: slot for slot in slots}.values():
        spec, need = slot.job.spec, result.needs[slot.unit.cell.arm.name]
        if spec.late_step:
            sharers[slot.first_stage][slot.unit.cell.arm.name] = None
        run = slot.job.stored_run()
        if run and run["status"] in SETTLED:
            need.on_hand += 1
            continue
        need.missing += 1
        forked = slot.first_stage in planned or workspace.checkpoints.size(
            fork_name(slot.first_stage)
        )
        planned.add(slot.first_stage)
        need.continued += bool(forked)
        need.seconds += pace(slot).late + (0 if forked else pace(slot).first)
    result.sharers = list(dict.fromkeys(tuple(each) for each in sharers.values() if len(each) > 1))
    return result


def _sample(sources: list[Source], size: int) -> Dataset:
    return prepare([source.cut(range(_N_SAMPLED)) for source in sources], size)


def _n_validation(sources: list[Source]) -> int:
    return sum(len(each) for each in sources if each.split == "val")


def _tuning(unit: Unit, workspace: Workspace) -> tuple[Tuned, int]:
    """The unit's tuned settings so far, and how many runs its own search has yet to make."""
    study = unit.cell.study
    if not study.space.parameters:
        return taken_from_sweep(unit, workspace.results), 0
    study_id = study.identify(unit.train)
    trials = workspace.results.rows("trials", study_id)
    budget = study.search.trials + study.confirm.candidates * study.confirm.seeds
    row = workspace.results.one("studies", study_id)
    chosen = [each for each in trials if row and each["arm"] and each["arm"] == row["chosen_arm"]]
    params = json.loads(chosen[0]["params"]) if chosen else next(study.space.corners())
    n_ended = sum(trial["state"] != "running" for trial in trials)
    return Tuned(params, study_id), max(budget - n_ended, 0)
