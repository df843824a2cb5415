"""A study on PGM-style problems needs no data, and its report splits the score by direction."""

import pandas as pd
import pytest

import raven_platform as rp
from cheap import run_cheap
from raven_data.pgm_style.puzzle import PgmStyleRecipe, make_pgm_style_puzzle
from raven_platform.driver.plan import suited_to_its_data
from raven_platform.errors import InputError

pytestmark = pytest.mark.usefixtures("unguarded")


@pytest.mark.slow
def test_the_directions_table_counts_each_problem_by_its_own_rules(tmp_path):
    arms = {"plain": {}, "skilled": {"model.skill": 1.0}}
    data = {"data.layouts": "neutral", "data.count": 300, "data.distraction": 0.25}
    run_cheap(tmp_path, {"arms": arms, "ablate.seeds": 1, **data}).write_report(tmp_path / "out")
    answers = pd.read_parquet(tmp_path / "workspace/results/predictions").query("split == 'test'")
    assert set(answers.dataset.str.split("@").str[0]) == {"generated_PGM-style_distraction-0.25"}

    def heading(number):
        down = set(make_pgm_style_puzzle(PgmStyleRecipe(0.25), "neutral", number).down_columns)
        return "Both" if len(down) > 1 else "Columns only" if True in down else "Rows only"

    expected = answers.groupby([answers.problem.map(heading), "run_id"]).correct.mean()
    cells = pd.read_csv(next(tmp_path.glob("out/**/cells.csv"))).query("table == 'directions'")
    for name in ("Rows only", "Columns only", "Both"):
        shown = cells[(cells.column == name) & cells.row.isin(arms)]
        assert sorted(shown.value) == pytest.approx(sorted(100 * expected[name]))
    page = next(tmp_path.glob("out/**/report.md")).read_text(encoding="utf-8")
    assert "PGM-style problems (our reconstruction, and not PGM; distraction 0.25)" in page
    assert "rules direction" not in page


@pytest.mark.parametrize("name", ["table3", "table4", "table5"])
def test_johnnys_tables_on_pgm_are_generated_without_data(name):
    _, found = suited_to_its_data(rp.load_study(name, profile="laptop"))
    assert {x.variant() for sources in found.values() for x in sources} == {"generated_PGM-style"}


def test_distraction_is_refused_for_other_problems(tmp_path):
    with pytest.raises(InputError, match="for PGM-style problems"):
        run_cheap(tmp_path, {"arms": {"a": {}, "b": {"model.skill": 1.0}}, "data.distraction": 0})
