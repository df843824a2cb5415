"""Draw a search: which settings mattered, how each fared, and what the budget bought."""

from typing import TYPE_CHECKING, Any

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.search import (
    acting_params,
    best_by_budget,
    best_params,
    edges,
    ended_trials,
    importance,
)
from raven_reports.figures.chart import (
    COLOURS,
    COLUMN_WIDTH,
    GREY,
    Chart,
    legend,
    line_style,
    panels,
)
from raven_reports.formats import Caption
from raven_reports.report.captions import (
    arm_name,
    counted,
    labels_note,
    magnitude,
    search_scope,
    setting_name,
    setting_text,
)
from raven_reports.store.declaration import Parameter

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


def _late_note(experiment: Experiment) -> str:
    late = ", ".join(setting_name(experiment.study, key) for key in experiment.study.sweep.late)
    return f"Pruned trials are left out for what acts only later: {late}." if late else ""


def importance_chart(experiment: Experiment) -> Chart | None:
    """Chart the share of the variance in the trials' ranks that each setting explains."""
    found = importance(experiment.study)
    keys = sorted(found, key=lambda key: found[key].by_chance - found[key].explained)
    if not keys:
        return None

    def draw(figure: "Figure") -> None:
        figure.set_size_inches(COLUMN_WIDTH, 0.6 + 0.24 * len(keys))
        axes, places = figure.subplots(), range(len(keys))
        bars = axes.barh(
            places, [100 * found[key].explained for key in keys], 0.6, color=COLOURS[5]
        )
        chance = [100 * found[key].by_chance for key in keys]
        (marks,) = axes.plot(chance, places, "|", color="black", markersize=13)
        legend(figure, {"observed": bars, "expected by chance": marks})
        axes.set_yticks(places, [setting_name(experiment.study, key) for key in keys])
        axes.set(xlim=(0, 100), xlabel="Variance of ranks explained (%)")
        axes.invert_yaxis()
        axes.grid(False, axis="y")

    n_trials = len(ended_trials(experiment.study))
    caveat = ", and with so few trials it is mostly chance" if n_trials < 20 else ""
    objectives = experiment.study.sweep.objectives
    aim = "" if objectives == ("accuracy",) else f" for {objectives[0]}"
    caption = Caption(
        f"The importance of each setting on its own{aim}, over {counted(n_trials, 'trial')}",
        search_scope(experiment),
        f"It describes this search, whose draws are not independent{caveat}.",
        _late_note(experiment),
    )
    return Chart(caption, draw)


def slices_chart(experiment: Experiment) -> Chart | None:
    """Chart each search trial's validation accuracy against each of its settings."""
    study = experiment.study
    space, best = study.sweep.space, best_params(study)
    trials = [
        (trial, acting_params(study, trial))
        for trial in ended_trials(study)
        if trial.state != "failed" and trial.value is not None
    ]
    if not trials or not space:
        return None
    at_edge = edges(study)
    looks: dict[str, dict[str, Any]] = {
        "pruned": {"color": GREY, "markerfacecolor": "none"},
        "complete": {"color": COLOURS[0]},
    }

    def draw(figure: "Figure") -> None:
        handles = {}
        for axes, key in zip(panels(figure, len(space), "Validation (%)"), space, strict=True):
            tried = [(trial, params[key]) for trial, params in trials if key in params]
            places = _horizontal_axis(axes, space[key], [value for _, value in tried])
            for state, look in looks.items():
                shown = [
                    (places.get(x, x), 100 * (each.value or 0))
                    for each, x in tried
                    if each.state == state
                ]
                if shown:
                    size = 4 if len(trials) < 100 else 2
                    (handles[state],) = axes.plot(
                        *zip(*shown, strict=True), "o", markersize=size, **look
                    )
            if key in best:
                place = places.get(best[key], best[key])
                handles["best"] = axes.axvline(place, color=COLOURS[1], linewidth=0.8, zorder=1)
            axes.set_xlabel(
                setting_name(study, key) + ("\n(best at the edge)" if key in at_edge else "")
            )
        legend(figure, handles)

    caption = Caption(
        "Each search trial against each setting",
        search_scope(experiment),
        "A pruned trial is shown at the accuracy that it had when it was stopped.",
        _late_note(experiment),
    )
    return Chart(caption, draw)


def _horizontal_axis(axes: "Axes", declared: Parameter, tried: list[Any]) -> dict[Any, int]:
    """Make the axis span what was declared and what was tried. Return each choice's position."""
    if declared.choices:
        choices = list(dict.fromkeys([*declared.choices, *tried]))
        names = [setting_text(each) for each in choices]
        slanted = {"rotation": 35, "ha": "right"} if len("".join(names)) > 14 else {}
        axes.set_xticks(range(len(names)), names, minor=False, **slanted)
        axes.set_xlim(-0.5, len(names) - 0.5)
        return {choice: place for place, choice in enumerate(choices)}
    low, high = (
        min(declared.low, *tried, declared.high),
        max(declared.high, *tried, declared.low),
    )
    is_log = declared.log and low > 0
    axes.set_xscale("log" if is_log else "linear")
    middle = float(f"{(low * high) ** 0.5 if is_log else (low + high) / 2:.2g}")
    ticks = [low, middle, high] if low < middle < high else [low, high]
    axes.set_xticks(ticks, list(map(setting_text, ticks)))
    axes.minorticks_off()
    axes.update_datalim([(low, 0), (high, 0)], updatey=False)
    return {}


def budget_chart(experiment: Experiment) -> Chart | None:
    """Chart each sweep's best complete trial against the training steps spent so far."""
    found = experiment.searches()
    lines, labels = {}, set()
    for index, arm in enumerate(experiment.arms):  # in the colours of the learning curves
        sweeps = [sweep for its_arm, sweep in found if its_arm is arm]
        for turn, sweep in enumerate(sweeps):
            if points := best_by_budget(sweep):
                which = f", sweep {sweep.study_id[:8]}" if len(sweeps) > 1 else ""
                name = arm_name(experiment, arm) + which
                if len(experiment.arms_tuned_by(sweep)) > 1:  # several arms share it
                    name = f"Sweep {sweep.name}, {sweep.study_id[:8]}"
                if name not in lines:
                    lines[name] = points, line_style(index + turn * len(COLOURS))
                labels |= experiment.labels(arm)
    if not lines:
        return None

    def draw(figure: "Figure") -> None:
        (axes,) = panels(figure, 1, "Best validation accuracy (%)")
        handles = {}
        for name, (points, style) in lines.items():
            steps, best = [x for x, _ in points], [100 * y for _, y in points]
            marker = "o" if len(points) < 60 else ""
            (handles[name],) = axes.step(
                steps, best, marker=marker, where="post", markersize=2.5, **style
            )
        axes.set_xlabel("Training steps spent on the search")
        axes.set_xlim(left=0)
        axes.xaxis.set_major_formatter(lambda value, _: magnitude(value))
        if experiment.study.is_ablation:
            legend(figure, handles)

    is_best = all(sweep.sweep.objectives == ("accuracy",) for _, sweep in found)
    caption = Caption(
        f"The {'best' if is_best else 'most accurate'} complete trial by the search's budget",
        search_scope(experiment),
        "It shows the course that each search took, on one seed.",
        *labels_note(labels),
    )
    return Chart(caption, draw)
