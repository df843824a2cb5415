"""List the settings that our own sweeps found, and that presets and example studies now hold.

An arm with such settings has had that sweep's tuning, though its workspace may not hold the sweep.
A test checks the counts against the results that come with the package.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class Budget(NamedTuple):
    """Counts what a sweep spent, in the order of the budget table's columns."""

    n_settings: int
    n_trials: int
    n_complete: int
    n_pruned: int
    n_failed: int
    n_confirming: int
    n_steps: int


@dataclass(frozen=True, kw_only=True, eq=False)
class Inheritance:
    """Names one of our sweeps, the settings that it found, and the solvers that have them."""

    sweep: str
    study_id: str
    profile: str
    solvers: tuple[str, ...]
    settings: Mapping[str, Any]
    budget: Budget


INHERITANCES = (
    Inheritance(
        sweep="act4",
        study_id="828ceaa738555447",
        profile="laptop",
        solvers=("johnny-act4", "johnny-act4-straw"),
        settings={"model.encoder_depth": 3},
        budget=Budget(3, 8, 3, 5, 0, 3, 9_120),
    ),
    Inheritance(
        sweep="johnny-search",
        study_id="4c2198d0f08d8f52",
        profile="laptop",
        solvers=("johnny-act1", "johnny-act2", "johnny-act3"),
        settings={"model.patch": 16, "model.width": 48, "model.encoder_depth": 2},
        budget=Budget(5, 10, 5, 5, 0, 1, 13_000),
    ),
    Inheritance(
        sweep="scl-search",
        study_id="30979c441c45db1f",
        profile="laptop",
        solvers=("scl",),
        settings={"train.lr": 0.0136, "train.weight_decay": 0.127},
        budget=Budget(5, 10, 5, 5, 0, 1, 9_600),
    ),
)


def inheritances(solver: str, profile: str, settings: Mapping[str, Any]) -> list[Inheritance]:
    """Return those of our sweeps whose findings are among these settings."""
    return [
        each
        for each in INHERITANCES
        if solver in each.solvers
        and profile == each.profile
        and each.settings.items() <= settings.items()
    ]
