"""A study's `report` section is checked at once, and changing it trains nothing."""

from pathlib import Path

import pytest
import yaml

import raven_platform as rp
from cheap import run_cheap
from made_up import MadeUp, arm, benchmark
from raven_solvers.training.learner import Learner

ABLATION = {
    "solver": "johnny-act3",
    "arms": {"base": {"solver": "johnny-act2"}},
    "factors": {"model.temperature": [0.1, 1]},
    "datasets": {"one": {"style": "RAVEN"}, "two": {"style": "I-RAVEN"}},
}
ROW = {"name": "SCL", "source": "Wu et al.", "dataset": "one", "accuracy": "91.6"}


@pytest.mark.parametrize(
    ("report", "message"),
    [
        ({"name": {}}, "unknown key name; did you mean names"),
        ({"names": {"bsae": "x"}}, "unknown name bsae; did you mean base"),
        ({"names": {"base": "τ=1"}}, "2 arms would be shown as τ=1"),
        ({"names": {"base": ["x"]}}, "names.base must be text"),
        ({"order": ["three"]}, "unknown arm or dataset three"),
        ({"decimals": 1.5}, "decimals must be 0 to 3"),
        ({"captions": {"cost": "x" * 2001}}, "at most 2,000 characters"),
        ({"form_datasets": "onw"}, "unknown dataset onw"),
        ({"quoted": [{"name": "SCL", "accuracy": 90}]}, "SCL: a quoted row needs its source"),
        ({"quoted": [{"name": "SCL", "source": "Wu"}]}, "needs its dataset"),
        ({"quoted": [ROW | {"accuracy": 0.916}]}, "in percent"),
        ({"quoted": [ROW | {"accuracy": "91,6"}]}, "in percent"),
        ({"quoted": [ROW | {"layouts": {"Centre": 99}}]}, "did you mean Center"),
        ({"quoted": [ROW | {"cite": "a}b"}]}, "one BibTeX key"),
        ({"quoted": [ROW, ROW]}, "quoted twice"),
    ],
)
def test_a_slip_is_refused_with_its_cause(report, message):
    with pytest.raises(rp.InputError, match=message):
        rp.load_study(ABLATION | {"report": report}, profile="laptop")


def test_it_is_read_as_people_write_it_and_only_at_the_top_level():
    row = ROW | {"accuracy": "91.60% +/- 0.3", "layouts": {"center_single": "98.1 %"}}
    content = ABLATION | {"report.decimals": 2, "report": {"quoted": row, "order": "τ=1"}}
    report = rp.load_study(content, profile="laptop").report
    assert (report.decimals, report.order) == (2, ("τ=1",))
    assert (report.quoted[0].accuracy, report.quoted[0].layouts) == (
        "91.60 ± 0.3",
        {"Center": "98.1"},
    )
    with pytest.raises(rp.InputError, match="top level"):
        rp.load_study(ABLATION | {"profiles": {"gpu": {"report.decimals": 2}}}, profile="laptop")


@pytest.mark.slow
@pytest.mark.parametrize(
    "content",
    [
        {"space": {"model.spare": {"low": 1, "high": 3}}, "search": {"trials": 1}},
        {"arms": {"a": {}, "b": {"model.spare": 2}}, "ablate": {"seeds": 1}},
    ],
    ids=["sweep", "ablation"],
)
def test_changing_it_keeps_the_study_and_trains_nothing(content, tmp_path, monkeypatch, undrawn):
    first = run_cheap(tmp_path, content)
    monkeypatch.setattr(Learner, "step", lambda *_: pytest.fail("a run was trained"))
    second = run_cheap(tmp_path, content | {"report": {"captions": {"accuracy": "Mine."}}})
    assert (second.study_id, second.report) == (first.study_id, first.report)
    rebuilt = rp.load_results(tmp_path / "workspace").study(first.study_id).write_report(tmp_path)
    for folder in (second.report, rebuilt):
        assert r"\caption{Mine.}" in Path(folder, "accuracy.tex").read_text()


def test_a_dicts_name_does_not_depend_on_it():
    plain, named = (ABLATION, ABLATION | {"report": {"decimals": 2}})
    assert (
        rp.load_study(plain, profile="laptop").name == rp.load_study(named, profile="laptop").name
    )


def test_report_takes_the_section_from_a_file_without_the_data_or_the_code(
    platform, tmp_path, undrawn
):
    MadeUp(tmp_path / "workspace", 10).ablation("s", [arm("a")], [benchmark("d", "RAVEN")])
    content = {"arms": {"a": {"solver": "gone.py"}}, "report": {"names": {"a": "Ours"}}}
    (tmp_path / "s.yaml").write_text(yaml.safe_dump(content))
    status, output = platform("report", "s.yaml", "--out", "paper")
    assert (status, "Ours" in output) == (0, True), output
    assert "\nOurs & " in next(tmp_path.glob("paper/*/ablation.tex")).read_text()
