"""Draw learning curves, with a band over the seeds."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from raven_reports.analysis.experiment import Experiment
from raven_reports.figures.chart import Chart, label, legend, line_style, panels
from raven_reports.report.captions import (
    arm_name,
    labels_note,
    marked,
    search_scope,
    training_scope,
)
from raven_reports.store.rows import Trial
from raven_reports.store.study import run_ids
from raven_reports.tables.left_out import validation_notes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Curve = dict[int, float]  # validation accuracy by step


def curves_chart(experiment: Experiment) -> Chart | None:
    """Chart validation accuracy by step, for each arm or each of a sweep's candidates."""
    study = experiment.study

    @cache
    def curve(run_id: str) -> Curve:
        return dict(study.results.curve(run_id, "val/accuracy"))

    def band(trials: Iterable[Trial]) -> np.ndarray:
        """Return rows of step, mean and standard deviation. A seed's models are averaged first."""
        by_seed: dict[int, list[Curve]] = defaultdict(list)
        for trial in trials:
            if trial.state == "complete" and curve(trial.run_id):
                by_seed[trial.seed].append(curve(trial.run_id))
        curves = [each for models in by_seed.values() for each in models]
        points = []
        for step in sorted(
            step for first in curves[:1] for step in first if all(step in x for x in curves)
        ):
            values = [100 * np.mean([each[step] for each in models]) for models in by_seed.values()]
            points.append((step, np.mean(values), np.std(values, ddof=1) if values[1:] else 0))
        return np.array(points)

    lines = {
        title: {name: band(trials) for name, trials in arms.items()}
        for title, arms in _panels(experiment).items()
    }
    lines = {title: bands for title, bands in lines.items() if any(map(len, bands.values()))}
    if not lines:
        return None

    def draw(figure: "Figure") -> None:
        handles = {}
        for axes, title in zip(
            panels(figure, len(lines), "Validation accuracy (%)"), lines, strict=True
        ):
            for index, (name, points) in enumerate(lines[title].items()):
                if len(points):
                    steps, mean, sd = points.T
                    style = line_style(index)
                    (handles[name],) = axes.plot(steps, mean, marker="o", markersize=2, **style)
                    low, high = (mean - sd).clip(0), (mean + sd).clip(max=100)
                    axes.fill_between(
                        steps, low, high, color=style["color"], alpha=0.15, linewidth=0
                    )
            axes.set(xlabel="Step", title=label(title, 26) if len(lines) > 1 else "")
            axes.set_xlim(left=0)
            axes.locator_params("x", nbins=4, integer=True)
        legend(figure, handles)

    scope = training_scope if study.is_ablation else search_scope  # a sweep shows every candidate
    caption = (
        f"Learning curves {scope(experiment)}: the mean over the complete seeds, in a band of one "
        "standard deviation."
    )
    notes = [*validation_notes(experiment), *labels_note(experiment.labels())]
    return Chart(" ".join([caption, *notes]), draw)


def _panels(experiment: Experiment) -> dict[str, dict[str, list[Trial]]]:
    """Return the trials of each line in each panel."""
    study = experiment.study
    if not study.is_ablation:
        return {
            "": {marked(arm, study.labels(trials)): trials for arm, trials in study.arms().items()}
        }
    by_runs: dict[tuple[str, ...], tuple[str, dict[str, list[Trial]]]] = {}
    for each in experiment.benchmarks:
        arms = {
            arm_name(experiment, arm): experiment.group(arm, each).trials for arm in experiment.arms
        }
        runs = tuple(run_ids(trial for trials in arms.values() for trial in trials))
        by_runs.setdefault(runs, (each.name, arms))  # datasets that differ in test share a panel
    return dict(by_runs.values())
