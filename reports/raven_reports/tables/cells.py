"""Cells from scores and from runs."""

from collections.abc import Callable, Mapping, Sequence

from raven_reports.experiment import Arm, Benchmark, Experiment, Score
from raven_reports.schema import Row
from raven_reports.typeset import Cell, Number
from raven_reports.typeset.table import stacked
from raven_reports.wording import (
    arm_name,
    benchmark_name,
    magnitude,
    percent,
    scope,
    seed_count,
    span,
)

# A row's scores: for each column, those of its sides. An ordinary cell has the one side "".
ScoreRow = Sequence[Mapping[str, Score | None]]
SPREAD = "Mean ± standard deviation over n seeds."
BOLD = "Bold: the best mean, which need not be a significant lead."


def accuracy_caption(experiment: Experiment) -> str:
    return f"Study {experiment.study.row['study']}: test accuracy (%) {scope(experiment)}. {SPREAD}"


def score_number(
    score: Score | None, usual_n: int = 0, bold: bool = False, side: str = ""
) -> Number:
    """A cell with fewer seeds than is usual in its row gives its own n."""
    if score is None or score.mean is None:
        return Number(side=side)
    spread = "" if score.sd is None else f"± {percent(score.sd)}"
    return Number(
        text=percent(score.mean),
        spread=f"{spread} (n={score.n})".strip() if score.n < usual_n else spread,
        bold=bold,
        side=side,
        value=100 * score.mean,
        sd=None if score.sd is None else 100 * score.sd,
        n=score.n,
        runs=score.runs,
    )


def score_cells(row: ScoreRow, rivals: Sequence[ScoreRow] = ()) -> list[str]:
    """The cells, and then n. A mean is bold if it is the best of several among `rivals`."""
    scores = [score for cell in row for score in cell.values() if score]
    usual_n = max((score.n for score in scores), default=0)

    def is_best(column: int, side: str) -> bool:
        means = [
            score.mean
            for each in rivals
            if (score := each[column][side]) and score.mean is not None
        ]
        own = row[column][side]
        return len(means) > 1 and own is not None and percent(own.mean) == percent(max(means))

    cells = [
        Cell(*(score_number(cell[side], usual_n, is_best(column, side), side) for side in cell))
        for column, cell in enumerate(row)
    ]
    return [*cells, seed_count(scores)]


def arm_rows(experiment: Experiment, scores: Callable[[Arm], ScoreRow]) -> list[list[str]]:
    """One for each arm. Those that had more labels than others do not compete for bold."""
    rows = {arm: scores(arm) for arm in experiment.arms}
    rivals = [arm for arm in rows if not experiment.labels(arm)] or list(rows)
    return [
        [
            arm_name(experiment, arm),
            *score_cells(row, [rows[each] for each in rivals] * (arm in rivals)),
        ]
        for arm, row in rows.items()
    ]


def count_cell(runs: Sequence[Row], column: str, text: Callable[[int], str] = magnitude) -> Cell:
    """A column of `runs`, as a range if the runs differ."""
    values = sorted(run[column] for run in runs if run[column])
    return Cell(
        Number(
            text=span([text(value) for value in values]),
            value=values[0] if len(set(values)) == 1 else None,
            runs=[run["run_id"] for run in runs],
        )
    )


def by_benchmark(
    experiment: Experiment, rows: Callable[[Benchmark], list[list[str]]]
) -> tuple[list[list[str]], dict[int, str]]:
    """A block of rows for each dataset, headed unless the caption says it all."""
    first, *others = experiment.benchmarks
    headed = bool(others) or first.train != first.test
    return stacked([(benchmark_name(each) * headed, rows(each)) for each in experiment.benchmarks])
