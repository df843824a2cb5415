"""Draw how training went: accuracy, losses and the codebook's use, in bands over the seeds."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from raven_reports.analysis.experiment import Experiment
from raven_reports.figures.chart import (
    COLOURS,
    Chart,
    label,
    legend,
    line_style,
    panels,
    stretch_near_100,
)
from raven_reports.formats import Caption
from raven_reports.report.captions import (
    arm_name,
    labels_note,
    magnitude,
    marked,
    search_scope,
    training_scope,
    validation_name,
)
from raven_reports.store.rows import Trial
from raven_reports.store.study import run_ids
from raven_reports.tables.left_out import validation_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

Bands = dict[str, np.ndarray]  # rows of step, mean and standard deviation, by each line's name

_MOST_PANELS = 12
_BANDS = "Lines are means over the complete seeds, in bands of one standard deviation."
_STRETCHED = "The axis is stretched towards 100."
_TOTAL = "loss/total"


@dataclass(frozen=True)
class _Panel:
    title: str
    bands: Bands


class Curves:
    """Reads the logged metrics of each arm, or of each of a sweep's candidates, once."""

    def __init__(self, experiment: Experiment) -> None:
        self.experiment = experiment
        self._of_run = cache(experiment.study.results.curves)

    def accuracy_chart(self) -> Chart | None:
        """Chart validation accuracy by step."""
        found = self._panels("val/accuracy", scale=100)
        if not found:
            return None
        is_high = self.experiment.is_near_ceiling

        def draw(figure: "Figure") -> None:
            all_axes = self._draw(figure, found, "Validation accuracy (%)", most=100)
            if is_high:
                stretch_near_100(all_axes)

        notes = [_STRETCHED if is_high else "", *validation_notes(self.experiment)]
        return Chart(self._caption("Validation accuracy during training", *notes), draw)

    def fit_chart(self) -> Chart | None:
        """Chart training accuracy against validation accuracy, in a panel for each arm."""
        datasets = self._trials()
        by_arm: dict[str, list[tuple[int, str, np.ndarray, np.ndarray]]] = defaultdict(list)
        for index, (dataset, arms) in enumerate(datasets.items()):
            for arm, trials in arms.items():
                train, val = (self._band(trials, f"{x}/accuracy", 100) for x in ("train", "val"))
                if len(train) and len(val):
                    by_arm[arm].append((index, dataset if len(datasets) > 1 else "", train, val))
        if not by_arm:
            return None
        arms_shown, is_high = list(by_arm)[:_MOST_PANELS], self.experiment.is_near_ceiling

        def draw(figure: "Figure") -> None:
            handles = {}
            all_axes = panels(figure, len(arms_shown), "Accuracy (%)")
            for axes, arm in zip(all_axes, arms_shown, strict=True):
                for index, dataset, train, val in by_arm[arm]:
                    colour = COLOURS[index % len(COLOURS)]
                    for split, band, dashes in (("training", train, ":"), ("validation", val, "-")):
                        style = {"color": colour, "linestyle": dashes}
                        handles[f"{dataset} {split}".strip()] = _plot(axes, band, style, 100)
                _finish(axes, arm)
            if is_high:
                stretch_near_100(all_axes)
            legend(figure, handles)

        notes = [
            "Training accuracy is that of a fixed sample; a gap above validation is overfitting.",
            _STRETCHED if is_high else "",
            f"Only the first {_MOST_PANELS} are shown." if len(by_arm) > _MOST_PANELS else "",
        ]
        return Chart(self._caption("Training against validation accuracy", *notes), draw)

    def losses_chart(self) -> Chart | None:
        """Chart the training and validation losses, and the terms of a loss that has several."""
        trials = (x for arms in self._trials().values() for each in arms.values() for x in each)
        logged = {frozenset(self._of_run(run_id)) for run_id in run_ids(trials)}
        sums = [[x for x in names if x.startswith("loss/") and x != _TOTAL] for names in logged]
        terms = sorted({name for each in sums if len(each) > 1 for name in each})
        wholes = self._panels(_TOTAL, "training loss"), self._panels("val/loss", "validation loss")
        found = [*wholes[0], *wholes[1]]
        for name in terms:  # on the first dataset alone, or the panels would fill pages
            found += self._panels(name, name.removeprefix("loss/").replace("_", " "))[:1]
        if not found:
            return None

        def draw(figure: "Figure") -> None:
            shown = found[:_MOST_PANELS]
            for axes, panel in zip(self._draw(figure, shown, "Loss", False), shown, strict=True):
                means = np.concatenate([band[:, 1] for band in panel.bands.values()])
                if means.min() > 0 and means.max() > 20 * means.min():
                    axes.set_yscale("log")
                    axes.set_ylim(means.min() / 1.5, means.max() * 1.5)
                    axes.yaxis.set_major_formatter("{x:g}")
                    axes.minorticks_off()

        notes = [
            "Training losses that add up different terms cannot be compared.",
            f"Only the first {_MOST_PANELS} panels are shown." if len(found) > _MOST_PANELS else "",
        ]
        return Chart(self._caption("Losses during training", *notes), draw)

    def codebook_chart(self) -> Chart | None:
        """Chart how many of the codebook's vectors are used on validation, and how evenly."""
        found = [
            *self._panels("val/codebook_usage", "in use (%)", 100),
            *self._panels("val/codebook_perplexity", "perplexity"),
        ]
        if not found:
            return None

        def draw(figure: "Figure") -> None:
            for axes, panel in zip(self._draw(figure, found, "", False), found, strict=True):
                axes.set_ylim(0, 103 if "(%)" in panel.title else None)

        note = "Perplexity is 1 if all tokens take one vector, and K if all K are used alike."
        return Chart(self._caption("The codebook's vectors in use during validation", note), draw)

    def _caption(self, subject: str, *notes: str) -> Caption:
        it = self.experiment
        scope = training_scope if it.study.is_ablation else search_scope  # it shows all candidates
        return Caption(subject, scope(it), _BANDS, *notes, *labels_note(it.labels()))

    def _panels(self, metric: str, title: str = "", scale: float = 1) -> list[_Panel]:
        """Return a panel for each dataset on which some arm has logged the metric."""
        datasets, found = self._trials(), []
        for dataset, arms in datasets.items():
            bands = {name: self._band(trials, metric, scale) for name, trials in arms.items()}
            if bands := {name: band for name, band in bands.items() if len(band)}:
                words = filter(None, [dataset if len(datasets) > 1 else "", title])
                found.append(_Panel(": ".join(words), bands))
        return found

    def _band(self, trials: list[Trial], metric: str, scale: float) -> np.ndarray:
        """Return rows of step, mean and standard deviation. A seed's models are averaged first."""
        by_seed: dict[int, list[Mapping[int, float]]] = defaultdict(list)
        for trial in trials:
            if trial.state == "complete" and (curve := self._of_run(trial.run_id).get(metric)):
                by_seed[trial.seed].append(curve)
        curves = [set(each) for models in by_seed.values() for each in models]
        points = []
        for step in sorted(set.intersection(*curves)) if curves else ():
            values = [scale * np.mean([x[step] for x in models]) for models in by_seed.values()]
            if np.isfinite(values).all():
                points.append((step, np.mean(values), np.std(values, ddof=1) if values[1:] else 0))
        return np.array(points)

    def _draw(
        self,
        figure: "Figure",
        found: list[_Panel],
        y_label: str,
        shares_y: bool = True,
        most: float = np.inf,
    ) -> list["Axes"]:
        """Draw each arm in the same style in every panel and every figure."""
        names = list(next(iter(self._trials().values())))
        handles, all_axes = {}, panels(figure, len(found), y_label, shares_y)
        for axes, panel in zip(all_axes, found, strict=True):
            for name, band in panel.bands.items():
                handles[name] = _plot(axes, band, line_style(names.index(name)), most)
            _finish(axes, panel.title)
        legend(figure, {name: handles[name] for name in names if name in handles})
        return all_axes

    def _trials(self) -> dict[str, dict[str, list[Trial]]]:
        """Return the trials of each line on each dataset."""
        it, study = self.experiment, self.experiment.study
        if not study.is_ablation:
            return {"": {marked(arm, study.labels(x)): x for arm, x in study.arms().items()}}
        return {
            validation_name(it, each): {arm_name(it, x): it.group(x, each).trials for x in it.arms}
            for each in it.validated
        }


def _plot(axes: "Axes", band: np.ndarray, style: dict[str, Any], most: float) -> Any:
    steps, mean, sd = band.T
    low, high = mean - sd, (mean + sd).clip(max=most)
    low = low.clip(0) if mean.min() >= 0 else low
    axes.fill_between(steps, low, high, color=style["color"], alpha=0.15, linewidth=0)
    return axes.plot(steps, mean, marker="o" if len(steps) < 6 else "", markersize=2, **style)[0]


def _finish(axes: "Axes", title: str) -> None:
    axes.set(xlabel="Step", title=label(title, 26))
    axes.set_xlim(left=0)
    axes.locator_params("x", nbins=4, integer=True)
    axes.xaxis.set_major_formatter(lambda value, _: magnitude(max(value, 0)))
