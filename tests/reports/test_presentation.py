"""A study's `report` section changes how its results are shown, and never a number."""

import csv
import io
import re
from dataclasses import replace

import pytest

from made_up import MadeUp, arm, benchmark
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_reports.formats.latex import to_latex
from raven_reports.formats.spreadsheet import to_csv
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files
from raven_reports.store.declaration import declaration_json, parse_declaration
from raven_reports.store.presentation import Presentation, QuotedRow

TWO = ("center_single", "distribute_four")
ARMS = [arm("base", skill=0.6), arm("new", skill=0.9), arm("K=8, other", skill=0.7)]


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    datasets = [benchmark("a", "RAVEN", TWO), benchmark("b", "I-RAVEN", TWO)]
    return MadeUp(tmp_path_factory.mktemp("s"), 40).ablation("s", ARMS, datasets, table="johnny-1")


def section(study, name, **wishes):
    contents = Contents(study.presented(Presentation(**wishes)))
    return contents, next(each for each in contents.sections if each.float_name == name)


def printed(study, name, **wishes):
    contents, found = section(study, name, **wishes)
    return contents.shown(found, in_paper=True)


def csv_rows(study, name, **wishes):
    return list(csv.DictReader(io.StringIO(to_csv(section(study, name, **wishes)[1].content))))


def test_by_default_a_paper_gets_few_columns_and_the_real_number_of_seeds(study):
    table = printed(study, "ablation")
    assert table.header == ["Arm", "Accuracy", "Δ", "95% interval", "p (Holm)"]
    assert table.caption.endswith("Mean ± standard deviation over 3 seeds.")
    assert not any(word in " ".join(table.notes) for word in ("FLOPs", "nconclusive"))
    assert printed(study, "cost").header == ["Arm", "Parameters", "FLOPs", "Steps", "Time (s)"]


def test_a_seed_that_failed_stays_in_the_table_whatever_columns_are_chosen(tmp_path):
    fates = {("new", "d", 100): "failed"}
    study = MadeUp(tmp_path, 10).ablation("s", ARMS[:2], [benchmark("d", "RAVEN")], fates=fates)
    table = printed(study, "ablation", columns={"ablation": ["Accuracy"]})
    assert (table.header, table.rows[1][2]) == (["Arm", "Accuracy", "n"], "2 (1 failed)")
    assert "over 2\N{EN DASH}3 seeds" in table.caption
    row = csv_rows(study, "ablation")[1]
    assert (row["n"], row["n failed"], row["Δ n"]) == ("2", "1", "2")


def test_names_order_and_headings_reach_every_file_and_no_macro_key(study, undrawn):
    names = {"base": "Plain & 5%", "a": "First", "model.codebook_size": "Codes"}
    wishes = Presentation(names=names, order=["new", "b"], headings={"Arm": "Method"})
    before, after = (report_files(Contents(each)) for each in (study, study.presented(wishes)))
    assert before.keys() == after.keys()
    old, new = (sorted(re.findall(rb"ravendefine\{.*", x["macros.tex"])) for x in (before, after))
    assert old == new
    for name in after.keys() - {"macros.tex"}:
        assert not re.search(rb"\bbase\b|K=8", after[name]), name
    table = printed(study, "ablation", **vars(wishes))
    assert table.header[0] == "Method"
    assert [row[0] for row in table.rows[:3]] == ["new", "Plain & 5%", "Codes=8, other"]
    assert list(table.blocks.values()) == ["b", "First"]
    assert table.rows[3][1:] == printed(study, "ablation").rows[1][1:]


def test_captions_columns_and_decimals(study, undrawn):
    wishes = {
        "captions": {"ablation": "Mine {data}, {seeds} seeds {x}.", "forest": "Gaps."},
        "columns": {"ablation": ["flops", "difference", "Accuracy"]},
        "decimals": 3,
    }
    table = printed(study, "ablation", **wishes)
    assert table.caption.startswith("Mine on RAVEN and I-RAVEN (Center, 2x2Grid)")
    assert table.caption.endswith(", 3 seeds {x}.")
    assert table.header == ["Arm", "FLOPs", "Δ", "Accuracy"]
    assert table.notes == ["FLOPs are per problem.", "Δ: points above base, on paired seeds."]
    difference, accuracy = (cell.numbers[0] for cell in table.rows[1][2:])
    assert accuracy.text == f"{accuracy.value:.3f}"
    assert difference.text == f"{difference.value:+.3f}"
    files = report_files(Contents(study.presented(Presentation(**wishes))))
    assert f"{{s/new/a/mean}}{{{accuracy.text}}}".encode() in files["macros.tex"]
    assert rb"\caption{Gaps.}" in files["forest.tex"]


def without_test(study):
    declared = replace(study.declaration, withholds_test=True)
    return type(study)(study.results, replace(study.row, declaration=declared))


def test_a_caption_for_test_never_stands_over_validation(study):
    wishes = {
        "captions": {"ablation": "Test accuracy."},
        "columns": {"ablation": ["Accuracy", "interval"]},
        "headings": {"Arm": "Method", "Accuracy": "Test", "difference": "Gain"},
    }
    table = printed(without_test(study), "ablation", **wishes)
    assert table.caption.startswith("Validation accuracy")
    assert table.header == ["Method", "Validation", "Gain"]
    assert table.notes == ["Gain: points above base, on paired seeds."]
    assert not section(without_test(study), "ablation", **wishes)[0].warnings


def test_validation_is_named_after_the_data_that_is_trained_on(tmp_path):
    data = [
        benchmark("far", "I-RAVEN", train="RAVEN"),
        benchmark("own", "RAVEN"),
        benchmark("real", "RAVEN-FAIR", train="generated_RAVEN"),
    ]
    study = without_test(MadeUp(tmp_path, 10).ablation("s", ARMS[:2], data))
    names = ["own", "generated RAVEN (the training data for real)"]
    assert list(printed(study, "ablation").blocks.values()) == names
    assert [x.partition(", new has")[0] for x in Contents(study).answer] == [
        f"On {name}" for name in names
    ]


def test_a_wish_that_names_nothing_is_a_warning(study):
    wishes = {"captions": {"abaltion": "x"}, "columns": {"cost": ["Price"]}, "headings": {"z": "x"}}
    found = section(study, "cost", **wishes)[0].warnings
    assert [each.split()[2].strip(",") for each in found] == ["abaltion", "Price", "z"]
    assert "Parameters" in found[1]


def test_quoted_rows_stand_apart_with_their_source(study):
    layouts = {"Center": "99.50", "2x2Grid": "98.5 ± 0.2"}
    quoted = [
        QuotedRow(name="X", source="Wu", cite="wu20", dataset="b", accuracy="99", layouts=layouts),
        QuotedRow(name="Y", source="Hu", dataset="a", accuracy="80", layouts={"Center": "90"}),
    ]
    plain, table = printed(study, "ablation"), printed(study, "ablation", quoted=quoted)
    assert table.rows == [*plain.rows, ["X*", "99", "", "", ""]]  # Y's is over other layouts
    assert table.notes[-1] == "* Quoted, not run here: X from Wu."
    assert r"X{*}~\cite{wu20} & 99 &" in to_latex(table, "t")
    by_layout = printed(study, "accuracy", quoted=quoted)
    assert by_layout.rows[3] == ["Y*", "", "90", ""]
    assert by_layout.rows[-1] == ["X*", "99", "99.50", "98.5 ± 0.2"]
    assert by_layout.rows[5][1].numbers[0].bold  # still the best of our runs
    name, average, center, *_ = printed(study, "paper", quoted=quoted).rows[-2]
    assert (name, average, center) == ("X*", "", "\N{EN DASH} / 99.50")
    row = csv_rows(study, "accuracy", quoted=quoted)[-1]
    assert (row["Arm"], row["2x2Grid"], row["2x2Grid sd"]) == ("X*", "98.5", "0.2")


def test_a_sweep_names_its_plug_in_and_its_settings(tmp_path):
    sweep = MadeUp(tmp_path, 10).sweep("s", 2, n_seeds=1)
    row = replace(sweep.row, declaration=replace(sweep.sweep, solver="my_net.py"))
    sweep = type(sweep)(sweep.results, row)
    assert printed(sweep, "accuracy").rows[0][0] == "my_net"
    wishes = {"names": {"my_net.py": "Net", "train.lr": "n"}}
    wishes["quoted"] = [QuotedRow(name="X", source="Wu", accuracy="91.6")]
    table = printed(sweep, "accuracy", **wishes)
    assert [row[:2] for row in table.rows] == [
        ["Net", "Validation"],
        ["Net", "Test"],
        ["X*", "Test"],
    ]
    assert printed(sweep, "candidates", **wishes).header[1:] == ["K", "τ", "n", "Validation"]


def test_a_transfer_dataset_fills_a_form_only_on_request_and_says_so(tmp_path):
    data = [benchmark("far", "I-RAVEN", RAVEN_LAYOUTS, train="generated_I-RAVEN")]
    study = MadeUp(tmp_path, 10).ablation("s", ARMS[:1], data, n_seeds=1, table="johnny-1")
    assert not printed(study, "paper").rows[0][1]
    table = printed(study, "paper", form_datasets=["far"])
    assert table.rows[0][1] == f"\N{EN DASH} / {printed(study, 'accuracy').rows[0][1]}"
    assert "trained on generated I-RAVEN-style problems" in table.blocks[0]
    assert "after training on generated" in table.caption


def test_every_column_of_figures_in_csv_holds_plain_numbers(study, tmp_path, undrawn):
    texts = {"Block", "Arm", "Model", "Verdict", "Solver", "Split", "Candidate", "State", "Device"}
    texts |= {"Sweep", "Setting", "Settings", "Range", "Scale", "Test split", "Layouts"}
    texts |= {"Data", "Source"}
    for each in (study, MadeUp(tmp_path, 10).sweep("sweep", 4)):
        for name, content in report_files(Contents(each)).items():
            if name.endswith(".csv") and name != "cells.csv":
                for row in csv.DictReader(io.StringIO(content.decode())):
                    for text in (x for key, x in row.items() if x and key not in texts):
                        assert re.fullmatch(r"-?[\d.]+(e-\d+)?|inf", text), (name, row)
    effect = next(iter(Contents(study).effects.values()))
    row = csv_rows(study, "ablation")[1]
    found = [float(row[f"95% interval {end}"]) / 100 for end in ("low", "high")]
    assert found == pytest.approx(effect.interval)
    assert (row["Params"], row["Steps"]) == ("44000", "1000")
    assert {"Center RAVEN", "Center I-RAVEN sd"} <= csv_rows(study, "paper")[0].keys()


def test_the_section_is_stored_and_read_back(study):
    wishes = Presentation(order=("a",), decimals=0, quoted=(QuotedRow(name="X", source="Wu"),))
    declared = study.presented(wishes).declaration
    assert parse_declaration(declaration_json(declared)).report == wishes
