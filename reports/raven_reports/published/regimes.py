"""Tabulate a study in the form of A-I-RAVEN's results, with a column for each regime."""

from raven_reports.analysis.experiment import Experiment, average
from raven_reports.formats import Caption, Table
from raven_reports.formats.table import stacked
from raven_reports.report.captions import benchmark_name, labels_note, score_scope
from raven_reports.store.declaration import Arm
from raven_reports.tables.cells import ScoreRow, arm_rows, bold_note, over_seeds
from raven_reports.tables.left_out import left_out_notes, validation_notes


def regimes_table(experiment: Experiment) -> Table:
    """Tabulate each arm's accuracy on the held-out rules, above that on the rules of training."""
    regimes = experiment.benchmarks

    def block(validation: bool) -> list[list[str]]:
        def scores(arm: Arm) -> ScoreRow:
            own = [experiment.group(arm, each).score(validation=validation) for each in regimes]
            return [{"": score} for score in (*own, average(own))]

        return arm_rows(experiment, scores)

    rows, blocks = stacked(
        [
            ("Test, on the held-out rules", block(validation=False)),
            ("Validation, on the rules of training", block(validation=True)),
        ]
    )
    notes = ["A cell is the mean over the layouts. Each run's weights were chosen on validation."]
    if any(each.generalization == "position" for each in regimes):
        notes.append("The position regime holds nothing out in layouts without a grid.")
    table = Table(
        caption=Caption("Accuracy (%) by regime", score_scope(experiment)),
        header=["Model", *(benchmark_name(experiment, x) for x in regimes), "Average", "n"],
        rows=rows,
        blocks=blocks,
        notes=[
            *notes,
            *bold_note(experiment),
            *left_out_notes(experiment),
            *validation_notes(experiment),
            *labels_note(experiment.labels()),
        ],
    )
    return over_seeds(table if len(regimes) > 1 else table.without("Average"))
