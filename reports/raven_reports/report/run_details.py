"""Describe one run, in lines and tables for a terminal."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from raven_reports.formats.table import Table
from raven_reports.report.captions import duration, magnitude, percent, setting_text
from raven_reports.store.rows import Evaluation, Metric, Run

_BARS = "▁▂▃▄▅▆▇█"
_N_BARS = 20


def run_facts(run: Run) -> dict[str, object]:
    """Return what is known of the run, by a short label."""
    steps = run.config.train.get("steps")
    best = f"; best on validation at step {run.best_step:,}" if run.best_step is not None else ""
    shared = (
        f", after {duration(run.shared_seconds)} of a shared stage" if run.shared_seconds else ""
    )
    code = [run.version, run.commit and f"commit {run.commit[:12]}"]
    facts = {
        "Run": run.run_id,
        "Solver": f"{run.solver}, seed {run.seed}",
        "Data": run.dataset,
        "Labels": run.labels and f"given {' and '.join(run.labels)} as well as the answer",
        "Status": f"{run.status}, {run.steps:,}{f' of {steps:,}' if steps else ''} steps{best}",
        "Model": run.parameters
        and f"{run.parameters:,} parameters, {magnitude(run.flops or 0)} FLOPs a problem",
        "Trained": run.train_seconds is not None
        and f"{duration(run.train_seconds)} on {run.device} of {run.host}{shared}",
        "Started": f"{run.started:%Y-%m-%d %H:%M} UTC; last stored {run.updated:%Y-%m-%d %H:%M}",
        "Code": ", ".join(filter(None, [*code, *run.config.code])),
    }
    return {label: text for label, text in facts.items() if text}


def settings_lines(run: Run) -> dict[str, list[str]]:
    """Return each section's settings, each as `--set` would take it after the section's name."""
    sections = {"data": run.config.data, "model": run.config.model, "train": run.config.train}
    return {
        name: [f"{key}={setting_text(x)}" for key, x in values.items() if x not in (None, "")]
        for name, values in sections.items()
        if values
    }


def scores_table(rows: Sequence[Evaluation], headings: Mapping[str, str]) -> Iterator[Table]:
    """Yield the first score on each dataset, split and layout, which is the one that counts."""
    places = [(row.dataset, row.split, row.layout) for row in rows]
    n_times, first = Counter(places), dict(zip(places[::-1], rows[::-1], strict=True))
    table = Table(
        caption="Scores:",
        header=["Data", "Split", "Layout", "Problems", "Left out", "Scorings", "Accuracy (%)"],
        rows=[
            [
                *(row.dataset, row.split, headings.get(row.layout, row.layout), str(row.n)),
                *(str(row.left_out or 0), str(n_times[place])),
                percent(row.correct / row.n if row.n else None),
            ]
            for place in n_times
            for row in [first[place]]
        ],
        n_text_columns=3,
    )
    dull = {
        "Data": len({row.dataset for row in rows}) == 1,
        "Left out": not any(row.left_out for row in rows),
        "Scorings": len(n_times) == len(rows),
    }
    if rows:
        yield table.without(*(name for name, is_dull in dull.items() if is_dull))


def curves_table(metrics: Sequence[Metric]) -> Iterator[Table]:
    """Yield a small picture of each metric, scaled from its own lowest value to its highest."""
    curves = defaultdict(list)
    for row in sorted(metrics, key=lambda each: (each.name, each.step)):
        curves[row.name].append(row.value)
    if curves:
        steps = [row.step for row in metrics]
        yield Table(
            caption=f"Curves, from step {min(steps):,} to {max(steps):,}:",
            header=["Metric", "Course", "First", "Last"],
            rows=[[name, _bars(x), f"{x[0]:.4g}", f"{x[-1]:.4g}"] for name, x in curves.items()],
            n_text_columns=2,
        )


def _bars(values: list[float]) -> str:
    if len(values) > _N_BARS:
        values = [values[at * (len(values) - 1) // (_N_BARS - 1)] for at in range(_N_BARS)]
    finite = list(filter(math.isfinite, values))
    low, high = min(finite, default=0), max(finite, default=0)
    return "".join(
        _BARS[round((each - low) / (high - low or 1) * (len(_BARS) - 1))]
        if math.isfinite(each)
        else "!"
        for each in values
    )
