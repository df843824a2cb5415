"""Decide which tables and figures a study's report holds, and in which order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property

from raven_reports.analysis.effects import Effect, effects_of
from raven_reports.analysis.experiment import Experiment, Group
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.figures.chart import Chart
from raven_reports.figures.curves import Curves
from raven_reports.figures.forest import forest_chart
from raven_reports.figures.grid import grid_chart
from raven_reports.figures.pareto import pareto_chart
from raven_reports.figures.search import budget_chart, importance_chart, slices_chart
from raven_reports.formats import Table
from raven_reports.formats.naming import Names, latex_names
from raven_reports.published import forms
from raven_reports.published.distance import distance_table
from raven_reports.published.regimes import regimes_table
from raven_reports.report.answer import answer
from raven_reports.report.captions import (
    GENERATED,
    scope,
    score_scope,
    search_scope,
    training_scope,
)
from raven_reports.report.display import shown, unmet_wishes, without_data, without_test
from raven_reports.report.gallery import Gallery, galleries_of
from raven_reports.report.warnings import warnings
from raven_reports.store.study import StudyRecord
from raven_reports.tables import appendix, breakdown, comparison, sweep
from raven_reports.tables.composed import composed_table
from raven_reports.tables.objectives import pareto_table
from raven_reports.tables.scorings import scorings_table

_TRIALS_SHOWN = 30


@dataclass(frozen=True)
class Section:
    """Describes one table or figure, which is computed when it is first asked for."""

    name: str  # which its files are given
    title: str
    make: Callable[[], Table | Chart | None]  # None where the study has nothing to show
    question: str = ""  # the reviewer's question that it helps to answer
    is_cheap: bool = False  # needs no predictions, scipy or matplotlib
    suffix: str = ""  # sets its float apart, if it is a figure that shares a table's name

    @property
    def float_name(self) -> str:
        return self.name + self.suffix

    @cached_property
    def content(self) -> Table | Chart | None:
        return self.make()


NOISE = "Is that noise?"
TUNING = "Were the baselines tuned as hard?"
SIZE = "Is it just longer training, or a larger model?"
RATE = "Did an arm merely need other settings?"
OPTIONS = "Does it exploit the answer set?"
FAILING = "Where does it fail?"
TEST = "Did you select on test?"
# Each question comes with what to say if a study cannot answer it.
QUESTIONS = {
    NOISE: "It takes two seeds, scored on test.",
    TUNING: "No arm was tuned.",
    SIZE: "No run is complete.",
    RATE: "It takes an ablation with a retuned arm.",
    OPTIONS: "It takes an options-only arm, or test data of another style than the training data.",
    FAILING: "No run has been scored on test.",
    TEST: "No run has been scored on test.",
}


class Contents:
    """Computes the sections, effects and warnings of one study's report as they are needed."""

    def __init__(self, study: StudyRecord) -> None:
        self.study, self.experiment = study, Experiment(study)
        self._predictions = PredictionReader(study.results)
        self._curves = Curves(self.experiment)
        report = self.experiment.report
        self._wishes = report if study.scores_test else without_test(report)
        self.name = study.name
        self.sections = self._ablation_sections() if study.is_ablation else self._sweep_sections()

    @cached_property
    def effects(self) -> dict[Group, Effect]:
        return effects_of(self.experiment, self._predictions)

    @property
    def summary(self) -> str:
        kind, description = "Sweep", ""
        if self.study.is_ablation:
            kind, description = "Ablation", self.study.ablation.description.strip().rstrip(".")
        facts = f"{kind} {self.study.study_id}, {scope(self.experiment)}."
        kinds = (each for x in self.experiment.benchmarks for each in (x.train, x.test))
        if any(each.startswith(GENERATED) for each in kinds):
            facts += " Generated problems are not a published dataset."
        return f"{description}. {facts}" if description else facts

    @cached_property
    def answer(self) -> list[str]:
        return answer(self.experiment, self.effects)

    @property
    def lead_picture(self) -> Section | None:
        """Return the figure that shows the answer best."""
        charts = {x.float_name: x for x in self.sections if isinstance(x.content, Chart)}
        wanted = "grid-figure", "forest", "pareto-figure", "slices", "curves"
        return next((charts[name] for name in wanted if name in charts), None)

    def shown(self, section: Section, *, in_paper: bool = False) -> Table | Chart:
        """Return a section that has content, as the study's `report` section wants it shown."""
        assert section.content
        return shown(section.content, section.float_name, self._wishes, in_paper)

    def on_page(self, section: Section) -> Table | Chart:
        """Return the same for a page that begins with the summary, which names the data."""
        content = self.shown(section)
        return replace(content, caption=without_data(content.caption, self._summarised))

    @cached_property
    def _summarised(self) -> set[str]:
        it = self.experiment
        scopes = score_scope, training_scope if self.study.is_ablation else search_scope
        return {describe(it) for describe in scopes}

    @property
    def headlines(self) -> list[str]:
        """Name the sections that say in short what the study found."""
        if self.study.is_ablation:
            return ["ablation"]
        return ["pareto"] if self.study.sweep.front else ["candidates", "accuracy"]

    @cached_property
    def warnings(self) -> list[str]:
        found = warnings(self.experiment, self.effects, self._predictions)
        # Without test, a heading may be meant for a column that is still to come.
        report = self._wishes if self.study.scores_test else replace(self._wishes, headings={})
        if report.captions or report.columns or report.headings:
            found += unmet_wishes(report, {x.float_name: x.content for x in self.sections})
        return found

    @cached_property
    def galleries(self) -> list[Gallery]:
        return galleries_of(self.experiment)

    @cached_property
    def latex_names(self) -> Names:
        return latex_names(self.study)

    def labels(self, section: Section) -> list[str]:
        """Return the float's LaTeX labels. The first is never another study's."""
        names = dict.fromkeys([self.latex_names.full, self.latex_names.usual])
        return [f"{name}-{section.name}" for name in names]

    def picture_name(self, section: Section) -> str:
        """Name the file that a figure's float includes.

        LaTeX takes the first file of a name on its graphics path, so the name holds the study's id.
        """
        return f"{section.name}-{self.study.study_id[:8]}.pdf"

    def answers_to_reviewers(self) -> list[tuple[str, list[Section], str]]:
        """Return each question with the sections that answer it, and what to say if none does."""
        experiment = self.experiment
        also = {}
        if any(arm.tuning == "retuned" for arm in experiment.arms):
            also[RATE] = ["ablation", "arms"]
        has_transfer = any(each.is_transfer for each in experiment.benchmarks)
        if has_transfer or any(arm.solver == "options-only" for arm in experiment.arms):
            also[OPTIONS] = ["ablation" if self.study.is_ablation else "accuracy"]
        return [
            (
                question,
                [
                    each
                    for each in self.sections
                    if each.content
                    and (each.question == question or each.name in also.get(question, ()))
                ],
                otherwise,
            )
            for question, otherwise in QUESTIONS.items()
        ]

    def _sweep_sections(self) -> list[Section]:
        it = self.experiment
        return [
            Section("accuracy", "Accuracy", lambda: sweep.chosen_table(it), FAILING, True),
            Section("candidates", "Candidates", lambda: sweep.candidates_table(it), is_cheap=True),
            Section("pareto", "Pareto front", lambda: pareto_table(it), is_cheap=True),
            Section("pareto", "Objectives", lambda: pareto_chart(it), suffix="-figure"),
            *self._result_sections(),
            Section(
                "search", "Search", lambda: sweep.search_table(it, _TRIALS_SHOWN), is_cheap=True
            ),
            Section("importance", "Importance of the settings", lambda: importance_chart(it)),
            Section("slices", "Slices", lambda: slices_chart(it)),
            *self._appendix_sections(),
        ]

    def _ablation_sections(self) -> list[Section]:
        it, table = self.experiment, self.study.ablation.table

        def measures(name: str) -> Table | None:
            wanted = table == "alans-generalization"
            return forms.measures_table(it, forms.MEASURE_FORMS[name]) if wanted else None

        def paper() -> Table | None:
            if table == "a-i-raven":
                return regimes_table(it)
            return forms.form_table(it, forms.FORMS[table]) if table else None

        sections = [
            Section("paper", "In the published form", paper, is_cheap=True),
            Section("perception", "Perception", lambda: measures("perception"), is_cheap=True),
            Section("reasoning", "Reasoning", lambda: measures("reasoning"), is_cheap=True),
            Section(
                "ablation", "Comparison", lambda: comparison.ablation_table(it, self.effects), NOISE
            ),
            Section("forest", "Effects", lambda: forest_chart(it, self.effects), NOISE),
            Section("grid", "Grid", lambda: breakdown.grid_table(it)),
            Section("grid", "Accuracy by setting", lambda: grid_chart(it), suffix="-figure"),
            Section("accuracy", "Accuracy", lambda: breakdown.layouts_table(it), FAILING, True),
            *self._result_sections(),
        ]
        if not self.study.scores_test:
            # The empty sections stay in the list, so that any earlier files of theirs are deleted.
            kept = {each.name: each.make for each in self._training_sections()}
            kept["ablation"] = lambda: comparison.validation_table(it)
            sections = [
                Section(x.name, x.title, kept.get(x.name, lambda: None), suffix=x.suffix)
                for x in sections
            ]
        arms = Section("arms", "Arms", lambda: appendix.arms_table(it), is_cheap=True)
        return [*sections, arms, *self._appendix_sections()]

    def _result_sections(self) -> list[Section]:
        it = self.experiment
        return [
            Section("distance", "Distance from the published scores", lambda: distance_table(it)),
            Section(
                "seeds", "Seeds needed", lambda: comparison.seeds_table(it, self.effects), NOISE
            ),
            Section(
                "rules",
                "Accuracy by rule",
                lambda: breakdown.rules_table(it, self._predictions),
                FAILING,
            ),
            Section(
                "directions",
                "Accuracy by direction",
                lambda: breakdown.directions_table(it, self._predictions),
                FAILING,
            ),
            Section(
                "attributes",
                "Accuracy by attribute",
                lambda: breakdown.attributes_table(it, self._predictions),
                FAILING,
            ),
            *self._training_sections(),
        ]

    def _training_sections(self) -> list[Section]:
        return [
            Section("curves", "Learning curves", self._curves.accuracy_chart),
            Section("fit", "Training against validation", self._curves.fit_chart),
            Section("losses", "Losses", self._curves.losses_chart),
            Section("codebook", "Codebook use", self._curves.codebook_chart),
            Section("composed", "Composed answers", lambda: composed_table(self.experiment)),
        ]

    def _appendix_sections(self) -> list[Section]:
        it = self.experiment
        return [
            Section("progress", "Best score by budget", lambda: budget_chart(it), TUNING),
            Section("budget", "Tuning budget", lambda: appendix.budget_table(it), TUNING),
            Section("space", "Search space", lambda: appendix.space_table(it), TUNING),
            Section("cost", "Cost", lambda: appendix.cost_table(it), SIZE),
            Section("scorings", "Scorings of test", lambda: scorings_table(it), TEST),
        ]
