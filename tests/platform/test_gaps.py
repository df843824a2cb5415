"""A test folder that lacks some layouts is scored on those that it has."""

import pytest

from ablations import run_inline, written
from common import stored_runs, table, write_dataset
from raven_platform.driver.plan import suited_to_its_data
from raven_reports.analysis.experiment import Experiment
from raven_reports.store.study import load_studies
from raven_reports.tables.breakdown import layouts_table


def study_on(tmp_path, **settings):
    folder = write_dataset(tmp_path / "partial", seed=5).parent
    text = (
        "solver: johnny-act1\narms: {a: {}}\n"
        f"datasets: {{elsewhere: {{test: {{folder: {folder}}}}}}}"
    )
    return written(tmp_path, text, {"ablate.seeds": 1, "data.layouts": "Center,L-R"} | settings)


@pytest.mark.parametrize("per_layout", [False, True])
def test_the_table_shows_the_gap(tmp_path, workspace, unguarded, per_layout):
    run_inline(study_on(tmp_path, **{"ablate.per_layout": per_layout}), workspace)
    (run,) = stored_runs(workspace)
    assert len(run.config.data["layouts"]) == (1 if per_layout else 2)
    (scored,) = table(workspace, "evaluations").query("split == 'test'").itertuples()
    assert (scored.layout, scored.n) == ("center_single", 2)
    experiment = Experiment(*load_studies(workspace.results))
    assert experiment.has_all_scores()
    assert next(experiment.groups()).score().mean == scored.correct / 2
    shown = layouts_table(experiment)
    assert shown.header[:4] == ["Arm", "Average", "Center", "L-R"]
    assert shown.rows[0][1] == shown.rows[0][2] != shown.rows[0][3]
    assert any("lacks L-R, so its average is over 1 of 2 layouts" in x for x in shown.notes)


def test_a_test_folder_with_none_of_the_layouts_is_refused(tmp_path):
    with pytest.raises(ValueError, match="has no distribute_four problems; it has center_single"):
        suited_to_its_data(study_on(tmp_path, **{"data.layouts": "2x2Grid"}))
