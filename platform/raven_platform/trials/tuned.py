"""Find the settings that an ablation's arm takes from a finished sweep."""

from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from raven_data.cache.dataset import Dataset
from raven_data.families.layouts import LAYOUTS
from raven_platform.errors import InputError
from raven_platform.study.setup import CombinationError
from raven_platform.study.study import Cell
from raven_platform.trials.trial import TrialLog
from raven_reports.store import AblationDeclaration, Results, StudyRecord, load_studies
from raven_solvers.registry import SOLVERS


@dataclass(frozen=True)
class Tuned:
    """Holds the settings that a sweep found, and that sweep's id."""

    settings: dict[str, Any] = field(default_factory=dict)
    sweep: str | None = None


def fixed_by_a_look(
    cell: Cell, dataset: str, layouts: tuple[str, ...], log: TrialLog
) -> Tuned | None:
    """Return the settings that a tuned arm had when `seeds: auto` first looked at test, if it has.

    Its sweep may have found another winner since, but the arm must stay as it was.
    """
    old, arm = log.declared(), cell.arm
    if not (isinstance(old, AblationDeclaration) and old.rounds and old.rounds.has_looked):
        return None
    is_tuned = arm.sweep or cell.setup.space.parameters
    for trial in log.trials("ablate") if is_tuned else ():
        if trial.sweep and (trial.arm, trial.dataset, trial.layouts) == (
            arm.name,
            dataset,
            layouts,
        ):
            sizes = {cell.setup.data.size, *cell.setup.space.sizes}
            with suppress(CombinationError):  # the arm has been redefined, which is then refused
                if cell.setup.settings(trial.params) and cell.setup.size(trial.params) in sizes:
                    return Tuned(trial.params, trial.sweep)
    return None


def taken_from_sweep(cell: Cell, dataset: Dataset, results: Results) -> Tuned:
    """Return the winner's settings, except those that the arm states or that define its solver."""
    arm, setup = cell.arm, cell.setup
    if arm.sweep is None:
        return Tuned()
    record = _find_sweep(arm.sweep, cell, dataset, results)
    declared = record.sweep
    theirs = setup.solver if declared.solver == setup.solver.name else SOLVERS.get(declared.solver)
    if theirs is None or theirs.family != setup.solver.family:
        raise InputError(
            f"arm {arm.name}: sweep {arm.sweep} tuned {declared.solver}, "
            f"whose settings are not those of {setup.solver.name}"
        )
    own = setup.unsearched()
    our_preset, their_preset = (each.presets[setup.profile] for each in (setup.solver, theirs))
    # What suits the sweep's kind of data says nothing about another kind.
    kinds = {LAYOUTS[name].family for name in (*declared.layouts, *dataset.layouts)}
    by_data = [key for key, *_ in setup.solver.family.pgm_defaults] if len(kinds) > 1 else []
    lengths = ("train.steps", "train.epochs")
    stated = [*arm.stated, *(lengths if set(lengths) & set(arm.stated) else ())]
    found = declared.fixed | record.winner()[0].params
    if (
        size := found.pop("data.size", dataset.size)
    ) != dataset.size and "data.size" not in arm.changes:
        raise InputError(
            f"arm {arm.name}: sweep {arm.sweep} chose data.size={size}; state that in the arm, "
            "or the size that you want in its place"
        )
    settings = {
        key: value
        for key, value in found.items()
        if key not in (*stated, *by_data)
        and our_preset.get(key) == their_preset.get(key)
        and value != own.get(key, value)
    }
    try:
        setup.settings(settings)
    except CombinationError as error:
        raise InputError(f"arm {arm.name}, with the settings of {arm.sweep}: {error}") from error
    return Tuned(settings, record.study_id)


def _find_sweep(name: str, cell: Cell, dataset: Dataset, results: Results) -> StudyRecord:
    """Find the finished sweep of that name, and prefer one on the arm's own data."""
    arm, profile = cell.arm.name, cell.setup.profile
    studies = load_studies(results, name)
    found = [each for each in studies if each.declaration.profile == profile and each.winner()]
    if not found:
        raise InputError(
            f"arm {arm}: this workspace has no finished sweep {name} in the {profile} profile; "
            "run it first, or see `platform status`"
        )
    found = [each for each in found if each.row.dataset == dataset.name] or found
    if len(found) > 1:
        ids = ", ".join(each.study_id for each in found)
        raise InputError(f"arm {arm}: several sweeps are named {name}; give one's id: {ids}")
    return found[0]
