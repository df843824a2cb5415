"""A report's files. RAVEN_UPDATE_EXPECTED=1 stores them anew, after a deliberate change."""

import csv
import io
import os
import re
import shutil
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from pathlib import Path

import pytest

from made_up import HOSTILE, MadeUp, arm, benchmark
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_reports.figures.chart import Chart
from raven_reports.formats import Table
from raven_reports.formats.latex import latex_text, to_latex
from raven_reports.formats.markdown import markdown_text
from raven_reports.formats.mlflow_runs import study_entry, trial_entries
from raven_reports.formats.spreadsheet import csv_text
from raven_reports.report.write import write_report
from raven_reports.store.folder import Folder
from raven_reports.store.study import StudyRecord, load_studies

EXPECTED = Path(__file__).parent / "expected"
WORSE = r'_$\frac{1$ #2 ~^\input{y} <script>"|[z]* é 探索'
needs_latex = pytest.mark.skipif(
    not shutil.which("pdflatex"), reason="needs pdflatex with booktabs"
)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """Holds a sweep, an ablation that it tuned, and their reports with blank figures."""
    path = tmp_path_factory.mktemp("workspace")
    made_up = MadeUp(path, n_problems=100)
    sweep = made_up.sweep("sweep", n_trials=8, variant="I-RAVEN", layouts=list(RAVEN_LAYOUTS)[:2])
    arms = [
        arm("ACT1", "johnny-act1", skill=0.7),
        arm(HOSTILE, skill=0.9, changes={"model.temperature": 0.1}, sweep=sweep.study_id),
        arm("=1+1", "johnny-act1-rules", skill=0.71, labels=["rules"]),
        arm(WORSE, skill=0.5),
    ]
    datasets = [
        benchmark(each, f"generated_{each}", RAVEN_LAYOUTS) for each in ("RAVEN", "I-RAVEN")
    ]
    fates = {("=1+1", "RAVEN", 101): "failed", (WORSE, "I-RAVEN", 102): "absent"}
    ablation = made_up.ablation("../ablation 1", arms, datasets, table="johnny-1", fates=fates)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Chart, "render", lambda _: {"png": bytes(24), "pdf": b""})
        for study in (sweep, ablation):
            write_report(study, Folder.at(str(path / "reports")))
    return path


@pytest.fixture(scope="module")
def drawn(workspace, tmp_path_factory):
    """Holds the same reports with their figures drawn, which takes seconds."""
    path = tmp_path_factory.mktemp("drawn")
    for study in load_studies(MadeUp(workspace).results):
        write_report(study, Folder.at(str(path / "reports")))
    return path


def report(workspace, kind):
    (folder,) = workspace.glob(f"reports/{kind}-*")
    return folder


def compiled(folder, name):
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", name]
    result = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    return result.returncode == 0, result.stdout


@pytest.mark.parametrize(
    "name",
    [
        *("sweep/report.md", "sweep/accuracy.tex", "ablation/report.md", "ablation/paper.tex"),
        *("ablation/ablation.tex", "ablation/ablation.csv"),
    ],
)
def test_the_files_equal_the_stored_ones(workspace, name):
    kind, file_name = name.split("/")
    written = (report(workspace, kind) / file_name).read_text(encoding="utf-8")
    if os.environ.get("RAVEN_UPDATE_EXPECTED"):
        (EXPECTED / kind).mkdir(parents=True, exist_ok=True)
        (EXPECTED / name).write_text(written, encoding="utf-8")
    assert written == (EXPECTED / name).read_text(encoding="utf-8")


@pytest.mark.slow
def test_results_alone_give_the_same_bytes_without_torch_ray_or_mlflow(workspace, drawn, tmp_path):
    shutil.copytree(workspace / "results", tmp_path / "workspace/results")
    (tmp_path / "matplotlibrc").write_text("text.usetex: True\nlines.linewidth: 9\n")
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "raven_platform",
        "report",
        "--out",
        "paper",
    ]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "matplotlib" in imported
    assert not imported & {"torch", "ray", "mlflow", "optuna"}
    assert "platform ablate study.yaml --seeds 3" in result.stdout
    rebuilt, original = (
        {path.relative_to(folder): path.read_bytes() for path in folder.glob("*/*")}
        for folder in (tmp_path / "paper", drawn / "reports")
    )
    assert rebuilt == original
    for kind, start in ((".pdf", b"%PDF"), (".png", b"\x89PNG")):
        figures = {
            path.stem.partition("-")[0]
            for path in rebuilt
            if path.suffix == kind and rebuilt[path].startswith(start)
        }
        assert figures == {"curves", "forest", "importance", "slices", "progress"}


@pytest.mark.slow
def test_status_shows_an_ablation_without_scipy_or_matplotlib(workspace):
    command = [sys.executable, "-X", "importtime", "-m", "raven_platform", "status"]
    result = subprocess.run(
        [*command, "../ablation 1", "--workspace", workspace],
        capture_output=True,
        text=True,
        check=True,
    )
    assert not re.search(r"\| +(scipy|matplotlib|torch)$", result.stderr, re.MULTILINE)
    for fact in ("22 complete, 1 failed", "2 (1 missing)", WORSE, "seed 101", "platform ablate"):
        assert fact in result.stdout


@needs_latex
@pytest.mark.slow
@pytest.mark.parametrize("kind", ["sweep", "ablation"])
def test_the_latex_compiles_and_fits_the_page(drawn, tmp_path, kind):
    is_done, log = compiled(shutil.copytree(report(drawn, kind), tmp_path / "copy"), "report")
    assert is_done, log
    assert "Overfull" not in log
    assert "too large" not in log


@needs_latex
def test_any_character_compiles_and_a_long_table_goes_on_over_the_page(tmp_path):
    characters = "".join(map(chr, [*range(0x20, 0x180), *range(0x391, 0x3CA)]))
    table = Table(caption=f"поиск {characters}", header=["a", "b"], rows=[["[x]", "*"]] * 100)
    latex = to_latex(table, "long")
    assert latex.count(r"\begin{table}") == 3
    assert latex.count("{[}x{]}") == 100
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + latex + r"\end{document}", encoding="utf-8")
    is_done, log = compiled(tmp_path, "paper")
    assert is_done, log


@needs_latex
def test_macros_give_the_tables_numbers_and_refuse_an_unknown_key(workspace, tmp_path):
    folder = report(workspace, "ablation")
    row = next(each for each in rows_of(folder / "ablation.csv") if each["Arm"] == HOSTILE)
    key = "ablation-1/a-b-50-x-tau/raven"
    shutil.copy(folder / "macros.tex", tmp_path)
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\input{macros}\begin{document}"
        rf"\typeout{{<\ravenresult{{{key}/mean}} \ravenresult{{{key}/difference}}>}}"
        r"\ravenresult{typo}\end{document}"
    )
    is_done, log = compiled(tmp_path, "paper")
    assert f"<{float(row['Accuracy']):.1f} {float(row['Δ']):+.2f}>" in log
    assert not is_done
    assert "No result is called typo" in log


def test_arms_whose_names_look_alike_get_macros_of_their_own(tmp_path, undrawn):
    names = ["ACT4", "ACT4-", "act4", "探索", "поиск"]
    study = MadeUp(tmp_path, 10).ablation(
        "s", list(map(arm, names)), [benchmark("d", "RAVEN")], n_seeds=1
    )
    macros = write_report(study, Folder.at(str(tmp_path))).read("macros.tex").decode()
    assert re.findall(r"\{s/(.*)/mean\}", macros) == ["act4", "act4-", "act4-2", "x", "x-2"]


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text(encoding="utf-8"))))


def test_each_cell_traces_to_its_runs_or_its_source(workspace):
    results = MadeUp(workspace).results
    lines = rows_of(report(workspace, "ablation") / "cells.csv")
    assert all(each["runs"] or each["source"] for each in lines)
    place = ("paper", HOSTILE, "3x3Grid", "I-RAVEN")
    (line,) = (x for x in lines if (x["table"], x["row"], x["column"], x["side"]) == place)
    scorings = [
        row
        for rows in results.evaluations(line["runs"].split()).values()
        for row in rows
        if (row.split, row.layout) == ("test", "distribute_nine")
    ]
    assert float(line["value"]) == pytest.approx(sum(row.correct for row in scorings) / 3)


def test_names_stay_text_in_the_page_which_needs_no_other_file(workspace):
    tags, links, texts = set(), [], []

    class Reader(HTMLParser):
        def handle_starttag(self, tag, attributes):
            tags.add(tag)
            links.extend(value for name, value in attributes if name in ("src", "href"))

        def handle_data(self, data):
            texts.append(data)

    Reader().feed((report(workspace, "ablation") / "report.html").read_text(encoding="utf-8"))
    assert {HOSTILE, WORSE, "Scorings of test"} <= {each.strip() for each in texts}
    assert "img" in tags
    assert not tags & {"script", "link"}
    assert all(each.startswith(("#", "data:image/png")) for each in links)


def test_names_stay_text_in_csv_markdown_and_latex(workspace):
    for path in report(workspace, "ablation").glob("*.csv"):
        assert not any(cell.startswith("=") for row in rows_of(path) for cell in row.values())
    assert list(map(csv_text, ["=1+1", " @x", "-1+1", "+a", "-1.5", "+2", "a=1"])) == [
        *("'=1+1", "'@x", "'-1+1", "'+a"),
        *("-1.5", "+2", "a=1"),
    ]
    assert markdown_text("a_b _c_ <i>|[z]*\n# x") == r"a_b \_c\_ \<i\>\|\[z\]\* \# x"
    assert latex_text("--data") == "-{}-data"
    assert latex_text(r"a_b & 5% \x{τ}") == r"a\_b \& 5\% \textbackslash{}x\{$\tau$\}"


def test_a_table_that_no_longer_stands_is_removed_and_the_users_files_are_not(tmp_path, undrawn):
    made_up = MadeUp(tmp_path, 10)
    folder = write_report(made_up.sweep("s", 2), Folder.at(str(tmp_path)))
    folder.write("notes.tex", b"mine")
    assert "accuracy.tex" in folder.names()
    write_report(made_up.sweep("s", 2, n_seeds=0), Folder.at(str(tmp_path)))
    assert {"accuracy.tex", "notes.tex"} & set(folder.names()) == {"notes.tex"}


@pytest.mark.parametrize("fate", ["absent", "running", "failed", "untested"])
def test_an_ablation_without_results_still_reports(tmp_path, undrawn, fate):
    data = [benchmark("d", "generated_RAVEN_localism", ["distribute_nine"])]
    fates = {(name, "d", 100): fate for name in "ab"}
    study = MadeUp(tmp_path).ablation(
        "s", [arm("a"), arm("b")], data, n_seeds=1, table="alans-generalization", fates=fates
    )
    text = write_report(study, Folder.at(str(tmp_path))).read("report.md").decode()
    assert f"| b |  | 0 (1 {'failed' if fate == 'failed' else 'missing'}) |" in text
    assert "    platform ablate study.yaml --seeds 1\n" in text
    assert study_entry(study).status == ("FAILED" if fate == "failed" else "KILLED")


def test_mlflow_gets_an_ablation_without_a_look_at_its_predictions(tmp_path):
    data = [benchmark("own", "RAVEN"), benchmark("far", "I-RAVEN", train="RAVEN")]
    study = MadeUp(tmp_path, 10).ablation("s", [arm("a"), arm("b")], data, n_seeds=1)
    for path in tmp_path.glob("results/predictions/*"):
        path.write_text("would be refused")
    parent = study_entry(study)
    assert parent.status == "FINISHED"
    assert {"report.md", "accuracy.tex"} <= set(parent.files)
    own, far, *others = trial_entries(study, parent)
    assert (own.name, far.name, len(others)) == ("a on own, seed 100", "a on far, seed 100", 2)
    assert {each.name for each in far.scores} - {each.name for each in own.scores} == {
        "transfer/test/center_single"
    }


def test_a_sweep_that_only_tunes_is_finished_without_a_test_score(tmp_path):
    study = MadeUp(tmp_path, 10).sweep("s", n_trials=2)
    for path in tmp_path.glob("results/evaluations/*-test-*"):
        path.unlink()
    assert study_entry(study, [study.study_id]).status == "RUNNING"
    row = replace(study.row, declaration=replace(study.declaration, scores_test=False))
    entry = study_entry(StudyRecord(study.results, row))
    assert entry.status == "FINISHED"
    assert "missing" not in entry.files["report.md"]
