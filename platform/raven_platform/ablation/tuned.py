"""The settings that an arm takes from a finished sweep."""

import json
from dataclasses import dataclass, field
from typing import Any

from raven_data.families.layouts import LAYOUTS
from raven_platform.ablation.grid import Unit
from raven_platform.errors import InputError
from raven_platform.study.study import CombinationError
from raven_reports.store.results import Results
from raven_reports.store.schema import Row
from raven_reports.store.study import names_of
from raven_solvers.registry import SOLVERS


@dataclass(frozen=True)
class Tuned:
    settings: dict[str, Any] = field(default_factory=dict)
    sweep: str | None = None  # its id


def taken_from_sweep(unit: Unit, results: Results) -> Tuned:
    """The winner's settings, but for those that the arm states or that make its solver another."""
    arm, study = unit.cell.arm, unit.cell.study
    if arm.sweep is None:
        return Tuned()
    row = _find_sweep(arm.sweep, unit, results)
    declared = json.loads(row["declaration"])
    theirs = (
        study.solver if declared["solver"] == study.solver.name else SOLVERS.get(declared["solver"])
    )
    if theirs is None or theirs.family != study.solver.family:
        raise InputError(
            f"arm {arm.name}: sweep {arm.sweep} tuned {declared['solver']}, "
            f"whose settings are not those of {study.solver.name}"
        )
    trials = results.rows("trials", f"{row['study_id']}-confirm")
    params = next(json.loads(each["params"]) for each in trials if each["arm"] == row["chosen_arm"])
    own = study.unsearched()
    our_preset, their_preset = (each.presets[study.profile] for each in (study.solver, theirs))
    # What suits the sweep's kind of data says nothing about another kind.
    kinds = {LAYOUTS[name].is_pgm for name in (*declared["layouts"], *unit.train.layouts)}
    by_data = [key for key, *_ in study.solver.family.pgm_defaults] if len(kinds) > 1 else []
    settings = {
        key: value
        for key, value in (declared["fixed"] | params).items()
        if key not in (*arm.stated, *by_data)
        and our_preset.get(key) == their_preset.get(key)
        and value != own.get(key, value)
    }
    try:
        study.settings(settings)
    except CombinationError as error:
        raise InputError(f"arm {arm.name}, with the settings of {arm.sweep}: {error}") from error
    return Tuned(settings, row["study_id"])


def _find_sweep(name: str, unit: Unit, results: Results) -> Row:
    """One on the arm's own data is preferred."""
    arm, profile = unit.cell.arm.name, unit.cell.study.profile
    rows = [
        row
        for row in results.rows("studies")
        if row["chosen_arm"]
        and name in names_of(row)
        and json.loads(row["declaration"])["profile"] == profile
    ]
    if not rows:
        raise InputError(
            f"arm {arm}: this workspace has no finished sweep {name} in the {profile} profile; "
            "run it first, or see `platform status`"
        )
    rows = [row for row in rows if row["dataset"] == unit.train.name] or rows
    if len(rows) > 1:
        ids = ", ".join(row["study_id"] for row in rows)
        raise InputError(f"arm {arm}: several sweeps are named {name}; give one's id: {ids}")
    return rows[0]
