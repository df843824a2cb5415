"""Draw a forest plot of the arms' differences from the reference."""

import statistics
from collections.abc import Mapping
from typing import TYPE_CHECKING

from raven_reports.analysis.effects import Effect
from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.figures.chart import COLOURS, GREY, TEXT_WIDTH, Chart, label, legend
from raven_reports.formats import Caption
from raven_reports.report.captions import (
    MINUS,
    arm_name,
    labels_note,
    plain_name,
    points,
    score_scope,
)
from raven_reports.tables.left_out import left_out_notes

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LOOKS = {
    "better": (COLOURS[0], "o"),
    "worse": (COLOURS[1], "s"),
    "equivalent": (COLOURS[2], "^"),
    **dict.fromkeys(("inconclusive", "out of budget"), (GREY, "D")),
    "open": (GREY, "."),
}
_MOST_INCHES = 6.0


def forest_chart(experiment: Experiment, effects: Mapping[Group, Effect]) -> Chart | None:
    """Chart each arm's difference from the reference, with its interval and verdict."""
    if not any(effect.interval for effect in effects.values()):  # one seed gives no intervals
        return None
    margin = experiment.declared.margin
    lines: list[tuple[str, Group | None]] = []  # a heading has no group
    for benchmark in experiment.benchmarks:
        if len(experiment.benchmarks) > 1:
            lines.append((plain_name(experiment, benchmark), None))
        lines += [
            (arm_name(experiment, arm), experiment.group(arm, benchmark))
            for arm in experiment.arms
            if arm is not experiment.reference
        ]

    reference = plain_name(experiment, experiment.reference)
    reaches = [100 * max(map(abs, x.interval or [x.mean])) for x in effects.values()]
    # One arm that collapses would otherwise squeeze all the others onto the line at zero.
    is_squeezed = max(reaches) > max(5, 10 * statistics.median(reaches))

    def draw(figure: "Figure") -> None:
        from matplotlib.ticker import FixedLocator

        names = [label(name, 26) for name, _ in lines]
        height = 0.08 + 0.12 * max(name.count("\n") + 1 for name in names)
        shrinking = min(1, _MOST_INCHES / (height * len(lines)))
        figure.set_size_inches(TEXT_WIDTH, 0.6 + shrinking * height * len(lines))
        axes = figure.subplots()
        axes.axvline(0, color="black", linewidth=0.7)
        if margin:
            axes.axvspan(-100 * margin, 100 * margin, color=COLOURS[2], alpha=0.1, linewidth=0)
        handles = {}
        for y, (_, group) in enumerate(lines):
            if effect := group and effects.get(group):
                colour, marker = _LOOKS[effect.verdict]
                if effect.interval:
                    axes.plot([100 * x for x in effect.interval], [y, y], color=colour)
                (handles[effect.verdict],) = axes.plot(100 * effect.mean, y, marker, color=colour)
        axes.set_yticks(range(len(lines)), names, fontsize=min(8, 11 * shrinking))
        for text, (_, group) in zip(axes.get_yticklabels(), lines, strict=True):
            text.set_fontweight("normal" if group else "bold")
        axes.set_ylim(len(lines) - 0.4, -0.6)
        axes.set_xlabel(label(f"Test accuracy minus that of {reference} (points)", 48))
        if is_squeezed:
            axes.set_xscale("symlog", linthresh=1, linscale=2)
            ticks = [-100, -10, -1, -0.5, 0, 0.5, 1, 10, 100]
            axes.xaxis.set_major_locator(FixedLocator(ticks))
            axes.xaxis.set_major_formatter(lambda x, _: f"{x:g}".replace("-", MINUS))
        means = [group and effects.get(group) for _, group in lines]
        right = axes.secondary_yaxis("right")
        right.set_yticks(
            range(len(lines)),
            [points(x.mean, experiment.report.decimals) if x else "" for x in means],
            fontsize=min(8, 11 * shrinking),
        )
        right.tick_params(length=0)
        right.spines["right"].set_visible(False)
        axes.grid(False, axis="y")
        axes.tick_params("y", length=0)
        axes.spines["left"].set_visible(False)
        legend(figure, {name: handles[name] for name in _LOOKS if name in handles})

    caption = Caption(
        f"Paired differences from {reference}",
        score_scope(experiment),
        "Bars are 95% intervals over seeds and test problems.",
        "They hold for all comparisons at once, and allow for adding seeds until decided."
        if experiment.declared.rounds
        else "The verdicts follow Holm's correction, and the intervals do not.",
        "The band is the margin of equivalence." if margin else "",
        "Beyond ±1 the axis is logarithmic." if is_squeezed else "",
        *left_out_notes(experiment),
        *labels_note(experiment.labels()),
    )
    return Chart(caption, draw)
