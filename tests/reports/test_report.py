import json
import shutil
import subprocess
from pathlib import Path

import pytest

from raven_reports.report import report_files
from raven_reports.study import StudyRecord
from raven_reports.tables import accuracy_table
from raven_reports.typeset import latex_text, markdown_text

EXPECTED = Path(__file__).parent / "expected"
HOSTILE = r"a_b & 50% {x} τ $1 #2 ~^\input{y} <i>|[z]* é"


def record(name="demo"):
    declaration = {
        "solver": "johnny-act3",
        "profile": "laptop",
        "layouts": {"center_single": "Center", "distribute_four": "2x2Grid"},
        "space": {"model.temperature": {}, "model.codebook_update": {}},
    }
    row = {
        "study_id": "0123456789abcdef",
        "study": name,
        "dataset": "generated@0",
        "chosen_arm": "trial 1",
        "declaration": json.dumps(declaration),
    }

    def trial(phase, number, state, value, tau, arm=None):
        params = json.dumps({"model.temperature": tau, "model.codebook_update": "moving_average"})
        step = 100 if state == "complete" else 30
        return {
            "phase": phase,
            "number": number,
            "run_id": f"{phase}{number}",
            "state": state,
            "value": value,
            "step": step,
            "params": params,
            "arm": arm,
        }

    trials = [
        trial("confirm", 0, "complete", 0.5, 0.25, "trial 1"),
        trial("confirm", 1, "complete", 0.7, 0.25, "trial 1"),
        trial("confirm", 2, "failed", None, 0.25, "trial 1"),
        trial("search", 0, "pruned", 0.9, 0.01),
        trial("search", 1, "complete", 0.8, 0.25),
    ]
    evaluations = [
        {
            "run_id": run_id,
            "dataset": dataset,
            "split": split,
            "layout": layout,
            "n": 10,
            "correct": correct,
            "time": time,
        }
        for time, (run_id, dataset, split, counts) in enumerate(
            [
                ("confirm0", "other@1", "test", (0, 0)),
                ("confirm0", "generated@0", "val", (6, 4)),
                ("confirm1", "generated@0", "val", (8, 6)),
                ("confirm0", "generated@0", "test", (5, 1)),
                ("confirm1", "generated@0", "test", (9, 3)),
                ("confirm1", "generated@0", "test", (10, 10)),
            ]
        )
        for layout, correct in zip(declaration["layouts"], counts, strict=True)
    ]
    return StudyRecord(
        row, trials, {"confirm2": {"error": "diverged: at step 30\nmore"}}, evaluations
    )


def test_the_accuracy_table_by_hand():
    table = accuracy_table(record())
    assert table.header[2:] == ["Average", "Center", "2x2Grid", "n"]
    assert [row[1:] for row in table.rows] == [
        ["Validation", "60.0 ± 14.1", "70.0 ± 14.1", "50.0 ± 14.1", "2 (1 failed)"],
        ["Test", "45.0 ± 21.2", "70.0 ± 28.3", "20.0 ± 14.1", "2 (1 failed)"],
    ]
    for fact in ("generated problems", "laptop size", "test split: 3, of 2 runs"):
        assert fact in table.caption


def test_the_files_equal_the_stored_ones():
    stored = {path.name: path.read_text(encoding="utf-8") for path in EXPECTED.iterdir()}
    assert report_files(record()) == stored


def test_users_text_stays_text():
    assert markdown_text("a_b _c_ <i>|[z]*\n# x") == r"a_b \_c\_ \<i\>\|\[z\]\* \# x"
    assert latex_text(r"a_b & 5% \x{τ}") == r"a\_b \& 5\% \textbackslash{}x\{$\tau$\}"


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex with booktabs")
def test_the_latex_compiles_whatever_the_study_is_called(tmp_path):
    study = record(f"{HOSTILE} поиск 探索 {''.join(map(chr, range(0xA1, 0x180)))}")
    tables = [text for name, text in report_files(study).items() if name.endswith(".tex")]
    assert len(tables) == 3
    document = [
        r"\documentclass{article}\usepackage{booktabs}\begin{document}",
        *tables,
        r"\end{document}",
    ]
    (tmp_path / "paper.tex").write_text("\n".join(document), encoding="utf-8")
    result = subprocess.run(
        ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"],
        cwd=tmp_path,
        capture_output=True,
    )
    assert result.returncode == 0, result.stdout
