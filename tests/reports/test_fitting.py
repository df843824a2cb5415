"""Tables fit a paper as they are written, in one column and in two, in type of 7 points or more."""

import re
import shutil
import subprocess

import pytest

from common import REPOSITORY
from near_ceiling import NearCeiling
from raven_reports.formats import Table
from raven_reports.formats.latex import to_latex
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files

pytestmark = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
ONE_COLUMN, TWO_COLUMNS = "", "twocolumn"  # with lines of 345 points, and of 229 or 469
SEVEN_POINTS = 6.97  # TeX's points are a little smaller than PDF's


def typeset(folder, options, floats):
    """Return LaTeX's complaints about a paper with these floats, and its smallest type."""
    start = r"\pdfcompresslevel=0 \pdfobjcompresslevel=0"
    start += rf"\documentclass[{options}]{{article}}\usepackage{{booktabs,graphicx}}"
    body = "\n".join(f"Text.\n{each}\\clearpage" for each in floats)
    paper = rf"{start}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(paper, encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0, done.stdout[-2000:]
    pdf = (folder / "paper.pdf").read_bytes()
    size = min(map(float, re.findall(rb"/F\d+ ([\d.]+) Tf", pdf)))
    scale = min(map(float, re.findall(rb"([\d.]+) 0 0 [\d.]+ \S+ \S+ cm", pdf)), default=1)
    return re.findall(r"Overfull.*|Float too large.*", done.stdout), size * scale


def assert_fit(folder, options, floats):
    complaints, size = typeset(folder, options, floats)
    assert complaints == []
    assert size >= SEVEN_POINTS


def test_the_check_sees_shrunk_type_raised_marks_and_overfull_boxes(tmp_path):
    assert typeset(tmp_path, ONE_COLUMN, [r"\scalebox{0.6}{small}"])[1] < 6
    complaints, size = typeset(tmp_path, ONE_COLUMN, [r"\hbox to 1pt{\scriptsize a$^\dagger$}"])
    assert complaints
    assert size < 6


@pytest.mark.slow
@pytest.mark.parametrize("options", [ONE_COLUMN, TWO_COLUMNS])
def test_every_shipped_table_fits(tmp_path, options):
    bare = sorted(REPOSITORY.glob("reports/results/reports/*/*-tabular.tex"))
    floats = [path.with_name(path.name.replace("-tabular", "")) for path in bare]
    assert len(floats) == len(list(REPOSITORY.glob("reports/results/reports/*/*.csv"))) - len(
        {path.parent for path in bare}  # each has a cells.csv too
    )
    assert floats
    assert_fit(tmp_path, options, [path.read_text(encoding="utf-8") for path in floats])


@pytest.mark.slow
def test_many_arms_near_the_ceiling_fit_and_the_bare_tabulars_compile(tmp_path, undrawn):
    files = report_files(Contents(NearCeiling(tmp_path, 20).many_arms()))
    texts = {name: text.decode() for name, text in files.items() if name.endswith(".tex")}
    bare = {name: text for name, text in texts.items() if name.endswith("-tabular.tex")}
    for options in (ONE_COLUMN, TWO_COLUMNS):
        assert_fit(tmp_path, options, [texts[name.replace("-tabular", "")] for name in bare])
    assert {"paper-tabular.tex", "accuracy-tabular.tex"} <= set(bare)
    assert not any(word in text for text in bare.values() for word in ("{table", r"\raven"))
    typeset(tmp_path, ONE_COLUMN, bare.values())


@pytest.mark.parametrize("options", [ONE_COLUMN, TWO_COLUMNS])
def test_long_names_and_many_columns_fit_and_lose_no_cell(tmp_path, options):
    numbers = [[f"{row}.{column:02}7" for column in range(30)] for row in range(45)]
    wide = Table(
        caption="Wide",
        header=["Arm", *(f"a rather long heading {n}" for n in range(30))],
        rows=[["a name of many words that goes on and on and on", *row] for row in numbers],
        blocks={0: "a block's heading " * 12},
    )
    unbroken = Table(caption="Long", header=["a", "W" * 60], rows=[["M" * 200, "探索" * 4]])
    floats = [to_latex(wide, "wide"), to_latex(unbroken, "long")]
    assert_fit(tmp_path, options, floats)
    for form in floats[0].split("the same for a narrow page"):
        assert set(re.findall(r"\d+\.\d\d7", form)) == {x for row in numbers for x in row}


@pytest.mark.parametrize(("n_columns", "width"), [(3, "<229.5pt>"), (10, "<469.0pt>")])
def test_a_table_spans_both_columns_only_if_it_must(tmp_path, n_columns, width):
    table = Table(caption="c", header=["a"] * n_columns, rows=[["12345.6"] * n_columns])
    latex = to_latex(table, "t").replace(r"\centering", r"\centering\typeout{<\the\linewidth>}")
    typeset(tmp_path, TWO_COLUMNS, [latex])
    assert width in (tmp_path / "paper.log").read_text()


def test_a_long_table_breaks_between_its_blocks():
    table = Table(caption="c", header=["a"], rows=[["x"]] * 50, blocks={0: "one", 25: "two"})
    first, second = to_latex(table, "t").split(r"\ravenfit{%")[1:]
    assert ("two" in first, first.count("x \\"), second.count("x \\")) == (False, 25, 25)
