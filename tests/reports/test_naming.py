"""A paper that inputs several reports never gets another study's number, label or figure."""

import re
import shutil
import subprocess

import pytest

from made_up import MadeUp, arm, benchmark
from raven_reports.report.write import write_report
from raven_reports.store.folder import Folder

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
pytestmark = pytest.mark.usefixtures("undrawn")
# As the first release wrote it.
RELEASED = r"""
\providecommand{\ravenresult}[1]{\csname raven/#1\endcsname}
\providecommand{\ravendefine}[2]{\expandafter\def\csname raven/#1\endcsname{#2}}
\ravendefine{s/a/mean}{12.3}\ravendefine{old/a/mean}{45.6}
"""


def study_in(workspace, name, skill, study_id):
    """Its one arm is always right at a skill of 2, and never at -1."""
    made_up = MadeUp(workspace, 10)
    arms = [arm(f"reference {study_id}"), arm("a", skill=skill)]
    data = [benchmark("d", f"RAVEN{study_id}")]
    return made_up.ablation(name, arms, data, n_seeds=1, study_id=study_id * 16)


def file_of(study, folder, name="macros.tex"):
    return write_report(study, Folder.at(str(folder))).read(name).decode()


def printed(folder, macros, *keys):
    """Return what a paper prints for each key, or LaTeX's complaint."""
    body = "".join(rf"\typeout{{<<\ravenresult{{{key}}}>>}}" for key in keys)
    paper = rf"\documentclass{{article}}{''.join(macros)}\begin{{document}}{body}\end{{document}}"
    (folder / "paper.tex").write_text(paper, encoding="utf-8")
    command = ["pdflatex", "-interaction=nonstopmode", "paper"]
    log = subprocess.run(command, cwd=folder, capture_output=True, text=True).stdout
    found = re.findall(r"^<<(.*?)>>", log, re.MULTILINE | re.DOTALL)
    return [each if re.fullmatch(r"[\d.]+", each) else _complaint(each) for each in found]


def _complaint(text):
    return re.search("Several|No result", text.replace("\n", ""))[0]


@needs_latex
@pytest.mark.parametrize("workspaces", ["ww", "vw"])
@pytest.mark.parametrize(("names", "key"), [("ss", "s"), (["探索", "поиск"], "x")])
def test_a_shared_name_is_an_error_and_ids_tell_studies_apart(tmp_path, workspaces, names, key):
    studies = [
        study_in(tmp_path / workspace, name, skill, study_id)
        for workspace, name, skill, study_id in zip(workspaces, names, (2, -1), "ab", strict=True)
    ]
    first, second = (file_of(each, tmp_path) for each in studies)
    keys = [f"{key}{suffix}/a/mean" for suffix in ("", "-aaaaaaaa", "-bbbbbbbb")]
    assert printed(tmp_path, [first, second], *keys) == ["Several", "100.0", "0.0"]
    assert printed(tmp_path, [second, second], *keys) == ["0.0", "No result", "0.0"]


@needs_latex
def test_two_reports_of_one_study_with_other_numbers_are_ambiguous(tmp_path):
    macros = [file_of(study_in(tmp_path / str(x), "s", x, "a"), tmp_path) for x in (2, -1)]
    assert printed(tmp_path, macros, "s/a/mean", "s-aaaaaaaa/a/mean") == ["Several"] * 2


@needs_latex
@pytest.mark.parametrize("order", [1, -1])
def test_macros_of_the_first_release_can_stand_beside_new_ones(tmp_path, order):
    macros = [RELEASED, file_of(study_in(tmp_path, "s", 2, "a"), tmp_path)][::order]
    keys = ["s/a/mean", "s-aaaaaaaa/a/mean", "old/a/mean"]
    assert printed(tmp_path, macros, *keys) == ["Several", "100.0", "45.6"]


def test_studies_of_one_name_share_no_key_label_or_picture(tmp_path):
    def names(study):
        texts = [file_of(study, tmp_path, f"{x}.tex") for x in ("macros", "ablation", "curves")]
        return set(re.findall(r"\\(?:ravendefine|label|includegraphics)\{(.*?)\}", "".join(texts)))

    assert {"s/a/mean", "tab:s-ablation"} < names(study_in(tmp_path, "s", 2, "a"))
    first, second = (names(study_in(tmp_path, "s", 2, each)) for each in "ba")
    assert {"s-bbbbbbbb/a/mean", "tab:s-bbbbbbbb-ablation", "curves-bbbbbbbb.pdf"} < first
    assert not first & second
