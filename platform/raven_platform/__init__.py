"""Tune, ablate and report solvers of Raven's Progressive Matrices. docs/python.md is the guide.

Each public name is imported on its first use, so that importing the package takes no time.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from raven_platform.api.results import StudyResults, WorkspaceResults, load_results
    from raven_platform.api.runs import evaluate, load_model, load_problems, train
    from raven_platform.api.studies import estimate, load_study, run_study
    from raven_platform.api.upkeep import clean, merge, remove
    from raven_platform.errors import InputError, WorkError
    from raven_platform.events import Notice, Preparing, TrialChanged, Validated
    from raven_platform.study.study import Study

# The quickest to import come first.
_MODULES = "errors", "events", "api.results", "api.upkeep", "api.studies", "api.runs"

__all__ = [
    "InputError",
    "Notice",
    "Preparing",
    "Study",
    "StudyResults",
    "TrialChanged",
    "Validated",
    "WorkError",
    "WorkspaceResults",
    "clean",
    "estimate",
    "evaluate",
    "load_model",
    "load_problems",
    "load_results",
    "load_study",
    "merge",
    "remove",
    "run_study",
    "train",
]


def __getattr__(name: str) -> Any:
    for module in _MODULES if name in __all__ else ():
        if found := getattr(import_module(f"{__name__}.{module}"), name, None):
            return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
