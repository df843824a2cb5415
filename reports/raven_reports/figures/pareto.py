"""Draw a sweep's trials and its Pareto front in the plane of two objectives."""

from typing import TYPE_CHECKING, Any

from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.front import front_of
from raven_reports.analysis.objectives import ACCURACY, COSTS, Point
from raven_reports.figures.chart import COLOURS, GREY, Chart, legend, panels
from raven_reports.formats import Caption
from raven_reports.report.captions import labels_note, magnitude, objective_name, search_scope

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def pareto_chart(experiment: Experiment) -> Chart | None:
    """Chart the first objective against each of the others."""
    study = experiment.study
    if not (front := front_of(study)):
        return None
    objectives = front.ranking.objectives
    scales = [100 if each.name == ACCURACY else 1 for each in objectives]
    names = [objective_name(x) + (" (%)" if x.name == ACCURACY else "") for x in objectives]
    beaten = [point for trial, point in front.searched if (trial, point) not in front.unbeaten]
    means = filter(None, map(front.ranking.mean, front.confirmed.values()))
    sets: dict[str, tuple[list[Point], dict[str, Any]]] = {
        "other trials": (beaten, {"color": GREY, "marker": "o", "markerfacecolor": "none"}),
        "the search's front": (
            [x for _, x in front.unbeaten],
            {"color": COLOURS[0], "marker": "o"},
        ),
        "confirmed, mean": (list(means), {"color": COLOURS[1], "marker": "D"}),
    }

    def draw(figure: "Figure") -> None:
        handles = {}
        for at, axes in enumerate(panels(figure, len(objectives) - 1, names[0]), start=1):
            for name, (points, look) in sets.items():
                if points:
                    x, y = ([scales[i] * point[i] for point in points] for i in (at, 0))
                    (handles[name],) = axes.plot(x, y, linestyle="", **look)
            axes.set_xlabel(names[at])
            if objectives[at].name in COSTS[:2]:
                axes.xaxis.set_major_formatter(lambda value, _: magnitude(max(value, 0)))
        legend(figure, handles)

    marks = labels_note(study.labels(study.trials))
    return Chart(
        Caption("The objectives of each complete trial", search_scope(experiment), *marks), draw
    )
