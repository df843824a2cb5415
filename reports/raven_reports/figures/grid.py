"""Draw accuracy against the setting that an ablation's factors vary."""

from typing import TYPE_CHECKING, Any

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.grid import grid_of
from raven_reports.figures.chart import GREY, Chart, label, legend, line_style, panels
from raven_reports.formats import Caption
from raven_reports.report.captions import (
    arm_name,
    display_name,
    labels_note,
    marked,
    plain_name,
    score_scope,
    setting_name,
    setting_text,
)
from raven_reports.tables.left_out import left_out_notes

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def grid_chart(experiment: Experiment) -> Chart | None:
    """Chart test accuracy by the setting's value, with a line for each level of other factors."""
    grid = grid_of(experiment)
    if grid is None or not any(group.score().n for group in experiment.groups()):
        return None
    values, setting = grid.values, setting_name(experiment.study, grid.key)

    def draw(figure: "Figure") -> None:
        handles: dict[str, Any] = {}
        benchmarks = experiment.benchmarks
        all_axes = panels(figure, len(benchmarks), "Test accuracy (%)")
        for axes, benchmark in zip(all_axes, benchmarks, strict=True):
            for index, (levels, arms) in enumerate(grid.series.items()):
                nudge = 0.25 * ((index + 0.5) / len(grid.series) - 0.5)  # keeps the bars apart
                scores = {
                    at + nudge: experiment.group(arms[value], benchmark).score()
                    for at, value in enumerate(values)
                    if value in arms
                }
                points = [
                    (x, 100 * y.mean, 100 * (y.sd or 0))
                    for x, y in scores.items()
                    if y.mean is not None
                ]
                if not points:
                    continue
                style = line_style(index)
                if not grid.is_numeric:  # choices have no order for a line to follow
                    style["linestyle"] = ""
                name = display_name(experiment.report, levels) or f"by {setting}"
                labels = {each for arm in arms.values() for each in experiment.labels(arm)}
                xs, means, sds = zip(*points, strict=True)
                handles[marked(name, labels)] = axes.errorbar(xs, means, sds, marker="o", **style)
            if experiment.reference in grid.others:
                mean = experiment.group(experiment.reference, benchmark).score().mean
                if mean is not None:
                    line = axes.axhline(100 * mean, color=GREY, linestyle="--", linewidth=1)
                    handles[arm_name(experiment, experiment.reference)] = line
            names = list(map(setting_text, values))
            slanted = {"rotation": 35, "ha": "right"} if len("".join(names)) > 22 else {}
            axes.set_xticks(range(len(values)), names, minor=False, **slanted)
            title = plain_name(experiment, benchmark) if len(benchmarks) > 1 else ""
            axes.set(xlabel=label(setting), title=label(title, 26), xlim=(-0.4, len(values) - 0.6))
        for axes in figure.axes:  # a bar may reach past 100, which no accuracy does
            low, high = axes.get_ylim()
            axes.set_ylim(low, min(high, 100 + 0.03 * (100 - low)))
        if len(handles) > 1:
            legend(figure, handles)

    caption = Caption(
        f"Test accuracy by {setting}",
        score_scope(experiment),
        "Bars are one standard deviation over the seeds.",
        *left_out_notes(experiment),
        *labels_note(experiment.labels()),
    )
    return Chart(caption, draw)
