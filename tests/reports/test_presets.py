"""What reports know of the presets. RAVEN_UPDATE_EXPECTED=1 writes sizes.csv anew."""

import os

import pytest

from common import REPOSITORY
from raven_platform.study.load import single_run_setup
from raven_reports.analysis.inherited import INHERITANCES
from raven_reports.analysis.search import budget_of
from raven_reports.store.folder import Folder
from raven_reports.store.results import Results
from raven_reports.store.study import StudyRecord
from raven_solvers.registry import SOLVERS
from raven_solvers.solver import PROFILES

NO_SIZES = {"model.reseed_after", "model.shift_radius", "model.synthetic_options"}


def test_the_table_of_sizes_follows_from_the_presets():
    lines = ["solver,profile,sizes"]
    for solver in SOLVERS:
        for profile in PROFILES:
            setup = single_run_setup(solver, profile, {})
            sizes = [
                f"{key}={value}"
                for key, value in setup.unsearched().items()
                if key.startswith("model.") and type(value) is int and key not in NO_SIZES
            ]
            lines.append(f"{solver},{profile},data.size={setup.data.size} {' '.join(sizes)}")
    path = REPOSITORY / "reports/raven_reports/published/sizes.csv"
    if os.environ.get("RAVEN_UPDATE_EXPECTED"):
        path.write_text("\n".join([*lines, ""]), encoding="utf-8")
    assert path.read_text(encoding="utf-8").splitlines() == lines


@pytest.mark.parametrize("inheritance", INHERITANCES, ids=lambda each: each.sweep)
def test_inherited_settings_and_their_budget_are_those_of_our_sweep(inheritance):
    results = Results.at(Folder.at(str(REPOSITORY / "reports/results/results")))
    sweep = StudyRecord(results, results.study(inheritance.study_id))
    assert (sweep.name, budget_of(sweep)) == (inheritance.sweep, inheritance.budget)
    tried = [trial.params for trial in sweep.trials]
    assert any(inheritance.settings.items() <= params.items() for params in tried)
