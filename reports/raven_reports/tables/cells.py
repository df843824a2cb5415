"""Make table cells from scores and from runs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from raven_reports.analysis.experiment import (
    CountColumn,
    Experiment,
    Score,
    counts_of,
)
from raven_reports.formats import Caption, Cell, Number, Table
from raven_reports.formats.table import NO_NUMBER, numbers_of, stacked
from raven_reports.published.numbers import Quote
from raven_reports.report.captions import (
    DASH,
    arm_name,
    benchmark_name,
    magnitude,
    percent,
    sd_text,
    span,
    validation_name,
)
from raven_reports.store.declaration import Arm, Benchmark
from raven_reports.store.rows import Run

# Each column has a score for each side of its cell. An ordinary cell has the one side "".
ScoreRow = Sequence[Mapping[str, Score | None]]


def bold_note(experiment: Experiment) -> list[str]:
    """Explain the bold type, if there are several arms to compare."""
    return ["Bold: the best mean of our runs."] if len(experiment.arms) > 1 else []


def over_seeds(table: Table, noun: str = "seed") -> Table:
    """Put the number of seeds into the caption. The column n stays only if it says more."""
    at = len(table.header) - 1 - table.header[::-1].index("n")
    cells = [x for row in table.rows for x in numbers_of(row[at]) if x.text not in ("", NO_NUMBER)]
    counts = sorted({int(n) for each in cells for n in each.text.split(DASH)} - {0})
    seeds, caption = span(list(map(str, counts))), table.caption
    sentence = f"Mean ± standard deviation over {seeds} {noun}s." if counts else ""
    assert isinstance(caption, Caption)
    caption = Caption(
        caption.subject,
        caption.data,
        f"One {noun}." if counts == [1] else sentence,
        *caption.sentences,
    )
    is_plain = len(counts) == 1 and all(x.text == seeds and not x.spread for x in cells)
    hidden = [*table.csv_only, "n"] if is_plain else table.csv_only
    return replace(table, caption=caption, seeds=seeds, csv_only=hidden)


def _score_number(
    score: Score | None, usual_n: int, bold: bool, side: str, decimals: int
) -> Number:
    """Format a score. A cell with fewer seeds than is usual in its row gives its own n."""
    if score is None or score.mean is None:
        return Number(side=side)
    spread = "" if score.sd is None else f"± {sd_text(score, decimals)}"
    return Number(
        text=percent(score.mean, decimals),
        spread=f"{spread} (n={score.n})".strip() if score.n < usual_n else spread,
        bold=bold,
        side=side,
        value=100 * score.mean,
        sd=None if score.sd is None else 100 * score.sd,
        n=score.n,
        figures=(("n", score.n),) if score.n < usual_n else (),
        runs=score.runs,
    )


def score_cells(row: ScoreRow, rivals: Sequence[ScoreRow] = (), decimals: int = 1) -> list[str]:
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
        best = percent(max(means), decimals) if len(means) > 1 else None
        is_best = own is not None and percent(own.mean, decimals) == best
        usual_n = max((each.n for each in by_side[side]), default=0)
        return _score_number(own, usual_n, is_best, side, decimals)

    cells = [Cell(*(number(column, side) for side in cell)) for column, cell in enumerate(row)]
    counts = {side: _seed_count(scores) for side, scores in by_side.items()}
    if len(set(counts.values())) > 1:
        return [*cells, Cell(*(replace(each, side=side) for side, each in counts.items()))]
    return [*cells, Cell(*list(counts.values())[:1])]


def _seed_count(scores: Sequence[Score]) -> Number:
    """Format n, with the seeds that gave no value, so that none is dropped in silence."""
    lacking = {
        "failed": max((each.n_failed for each in scores), default=0),
        "missing": max((each.n_missing for each in scores), default=0),
    }
    notes = ", ".join(f"{count} {what}" for what, count in lacking.items() if count)
    counts = sorted(each.n for each in scores)
    return Number(
        text=span(list(map(str, counts))),
        spread=notes and f"({notes})",
        value=max(counts, default=None),
        figures=tuple((what, count) for what, count in lacking.items() if count),
    )


def arm_rows(
    experiment: Experiment, scores: Callable[[Arm], ScoreRow], decimals: int | None = None
) -> list[list[str]]:
    """Return a row for each arm, with its name, its scores and n."""
    rows = [scores(arm) for arm in experiment.arms]
    decimals = experiment.decimals if decimals is None else decimals
    return [
        [arm_name(experiment, arm), *score_cells(row, rows, decimals)]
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
    return range_cell(counts_of(runs, column), text, [run.run_id for run in runs])


def range_cell(
    values: Sequence[int], text: Callable[[int], str] = "{:,}".format, runs: Sequence[str] = ()
) -> Cell:
    """Show sorted counts as one number if they agree, and otherwise as a range."""
    is_range = len(set(values)) > 1
    return Cell(
        Number(
            text=span([text(value) for value in values]),
            value=values[0] if values and not is_range else None,
            figures=(("min", values[0]), ("max", values[-1])) if is_range else (),
            runs=runs,
        )
    )


def by_validation(
    experiment: Experiment, rows: Callable[[Benchmark], list[list[str]]]
) -> tuple[list[list[str]], dict[int, str]]:
    """Return a block of rows for each set of validation problems, with headings if several."""
    shown = experiment.validated
    return stacked([(validation_name(experiment, x) if shown[1:] else "", rows(x)) for x in shown])


def by_benchmark(
    experiment: Experiment, rows: Callable[[Benchmark], list[list[str]]]
) -> tuple[list[list[str]], dict[int, str]]:
    """Return a block of rows for each dataset, with a heading unless the caption says it all."""
    first, *others = experiment.benchmarks
    headed = bool(others) or first.is_transfer
    return stacked(
        [
            (benchmark_name(experiment, each) if headed else "", rows(each))
            for each in experiment.benchmarks
        ]
    )
