"""Make table cells from scores and from runs."""

from collections.abc import Callable, Mapping, Sequence

from raven_reports.analysis.experiment import (
    CountColumn,
    Experiment,
    Score,
    common_count,
    counts_of,
)
from raven_reports.formats import Cell, Number
from raven_reports.formats.table import stacked
from raven_reports.published.numbers import Quote
from raven_reports.report.captions import (
    arm_name,
    benchmark_name,
    magnitude,
    percent,
    scope,
    sd_text,
    span,
)
from raven_reports.store.declaration import Arm, Benchmark
from raven_reports.store.rows import Run

# Each column has a score for each side of its cell. An ordinary cell has the one side "".
ScoreRow = Sequence[Mapping[str, Score | None]]
SPREAD = "Mean ± standard deviation over n seeds."


def bold_note(experiment: Experiment) -> list[str]:
    """Explain the bold type, if there are several arms to compare."""
    if len(experiment.arms) == 1:
        return []
    return ["Bold: the best mean, which need not be a significant lead."]


def accuracy_caption(experiment: Experiment, subject: str) -> str:
    name = experiment.study.name
    return f"Study {name}: test accuracy (%) {subject}, {scope(experiment)}. {SPREAD}"


def _score_number(score: Score | None, usual_n: int, bold: bool, side: str) -> Number:
    """Format a score. A cell with fewer seeds than is usual in its row gives its own n."""
    if score is None or score.mean is None:
        return Number(side=side)
    spread = "" if score.sd is None else f"± {sd_text(score)}"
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
    """Return a row's cells, followed by one that gives n.

    A mean is bold if it is the best of several among `rivals`.
    """
    by_side: dict[str, list[Score]] = {}
    for cell in row:
        for side, score in cell.items():
            by_side.setdefault(side, []).extend(filter(None, [score]))

    def number(column: int, side: str) -> Number:
        own, others = row[column][side], (each[column][side] for each in rivals)
        means = [score.mean for score in others if score and score.mean is not None]
        is_best = len(means) > 1 and own is not None and percent(own.mean) == percent(max(means))
        return _score_number(own, max((each.n for each in by_side[side]), default=0), is_best, side)

    cells = [Cell(*(number(column, side) for side in cell)) for column, cell in enumerate(row)]
    counts = [_seed_count(scores) for scores in by_side.values()]
    return [*cells, Cell(*(counts if len(set(counts)) > 1 else counts[:1]))]


def _seed_count(scores: Sequence[Score]) -> Number:
    """Format n, with the seeds that gave no value, so that none is dropped in silence."""
    lacking = {
        "failed": max((each.n_failed for each in scores), default=0),
        "missing": max((each.n_missing for each in scores), default=0),
    }
    notes = ", ".join(f"{count} {what}" for what, count in lacking.items() if count)
    counts = span([str(n) for n in sorted(each.n for each in scores)])
    return Number(text=counts, spread=notes and f"({notes})")


def arm_rows(experiment: Experiment, scores: Callable[[Arm], ScoreRow]) -> list[list[str]]:
    """Return a row for each arm, with its name, its scores and n."""
    rows = [scores(arm) for arm in experiment.arms]
    return [
        [arm_name(experiment, arm), *score_cells(row, rows)]
        for arm, row in zip(experiment.arms, rows, strict=True)
    ]


def quoted_number(quote: Quote | None, side: str = "", mark: str = "") -> Number:
    if quote is None:
        return Number(side=side)
    # One cell of Table I is printed as 100.00.
    text = f"{float(quote.value):.1f}" if quote.table.startswith("Table") else quote.value
    return Number(text=text + mark, side=side, value=float(quote.value), source=quote.place)


def count_cell(
    runs: Sequence[Run], column: CountColumn, text: Callable[[int], str] = magnitude
) -> Cell:
    """Show one of the runs' counts, as a range if the runs differ."""
    values = counts_of(runs, column)
    return Cell(
        Number(
            text=span([text(value) for value in values]),
            value=common_count(runs, column),
            runs=[run.run_id for run in runs],
        )
    )


def by_benchmark(
    experiment: Experiment, rows: Callable[[Benchmark], list[list[str]]]
) -> tuple[list[list[str]], dict[int, str]]:
    """Return a block of rows for each dataset, with a heading unless the caption says it all."""
    first, *others = experiment.benchmarks
    headed = bool(others) or first.is_transfer
    return stacked(
        [(benchmark_name(each) if headed else "", rows(each)) for each in experiment.benchmarks]
    )
