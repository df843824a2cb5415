"""A table in the terminal speaks only of the columns that it has."""

from made_up import MadeUp, arm, benchmark
from raven_platform.cli.findings import say_findings
from raven_platform.cli.output import say_table
from raven_reports.formats import Table
from raven_reports.report.sections import Contents


def test_an_ablation_promises_no_cost_and_no_difference_that_it_lacks(tmp_path, capsys):
    arms, data = [arm("a"), arm("b")], [benchmark("d", "RAVEN")]
    for fates, has_difference in (({}, True), ({("b", "d", 100): "failed"}, False)):
        made_up = MadeUp(tmp_path / str(has_difference), 10)
        contents = Contents(made_up.ablation("s", arms, data, n_seeds=1, fates=fates))
        say_findings(contents, contents.headlines)
        output = capsys.readouterr().out
        assert ("Δ" in output, "cost" in output, "FLOPs" in output) == (
            has_difference,
            False,
            False,
        )


def test_a_block_has_no_heading_over_nothing(capsys):
    rows = [["a", "1", "2"], ["b", "3", ""]]
    say_table(Table(caption="", header=["", "Val", "Test"], rows=rows, blocks={0: "x", 1: "y"}))
    output = capsys.readouterr().out
    assert (output.count("Val"), output.count("Test")) == (2, 1)
