"""Run a study: tune, compare, test and report.

1. Tune. A sweep searches its space, retrains the best trials on fresh seeds, and chooses a winner.
   An ablation's arm does the same if it is retuned, or takes the winner of an earlier sweep.
2. Compare. An ablation trains every arm on the same seeds. A sweep already has its winner's runs.
   With `seeds: auto`, this step and the next take turns until every comparison is decided.
3. Test. Only now is the test split opened, once for each of those runs.
4. Report. For its error analysis, the same runs' answers on validation are stored first.

Each step runs only what the workspace lacks. So resuming, adding trials or seeds, and filling a
table's gaps are all done by running the study again.
"""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

from raven_platform.datasets.pictures import PanelFinder
from raven_platform.driver.plan import Plan, PlannedRun, Task
from raven_platform.errors import WorkError
from raven_platform.events import Notice, OnEvent
from raven_platform.execution.executor import Executor
from raven_platform.execution.resources import Placement
from raven_platform.runs.ancestry import check_starts
from raven_platform.runs.job import Job
from raven_platform.runs.scoring import ScoringJob, ValidationJob
from raven_platform.study.solvers import is_plugin
from raven_platform.trials.comparison import Comparison
from raven_platform.trials.confirmation import confirming_trials, winners
from raven_platform.trials.progress import Progress
from raven_platform.trials.queue import QueueContext
from raven_platform.trials.rounds import Looks, Round
from raven_platform.trials.trial import TrialLog
from raven_platform.trials.tuned import Tuned, fixed_by_a_look, taken_from_sweep
from raven_platform.workspace.lock import sole_driver
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.write import write_report
from raven_reports.store import AblationDeclaration, StudyRecord, SweepDeclaration, Trial
from raven_solvers.description import described


class Finished(NamedTuple):
    """Names a study that has reached its report, and the folder of that report."""

    study_id: str
    report: str


def run_plan(plan: Plan, workspace: Workspace, placement: Placement, on_event: OnEvent) -> Finished:
    for task in plan.tasks:
        for each in (task, *task.resized):
            check_starts(workspace, task.cell.setup, each.train, each.test)
    _say_recipes(plan, on_event)
    with sole_driver(workspace, plan.study_id), _executor(plan, placement, on_event) as executor:
        driver = Driver(plan, workspace, executor, on_event)
        runs = driver.compare() if plan.study.ablate else driver.tune(plan.tasks[0])
        if not plan.study.withholds_test:
            driver.test(runs)
        driver.keep_validation_answers(runs)
    results = workspace.results.snapshot()
    results.index.update()
    (row,) = results.studies([plan.study_id])
    report = write_report(StudyRecord(results, row), workspace.reports, PanelFinder())
    return Finished(row.study_id, str(report))


@dataclass(frozen=True)
class Driver:
    """Takes one plan through its steps. Trials decide what to train, and the executor trains it."""

    plan: Plan
    workspace: Workspace
    executor: Executor
    on_event: OnEvent

    def tune(self, task: Task) -> list[PlannedRun]:
        """Search and confirm. Return the confirming runs of the winner, or of a Pareto front."""
        # The search needs Optuna, which an ablation without one should not have to import.
        from raven_platform.trials.search import Search, check_against_earlier_trials

        study, setup, dataset = self.plan.study, task.cell.setup, task.train
        context = self.context(setup.identify(dataset), setup.name)
        log, job_of = context.log, partial(task.job, self.workspace)
        check_against_earlier_trials(setup, log)
        declaration = replace(
            setup.declaration(dataset),
            scores_test=not study.ablate,
            withholds_test=study.withholds_test and not study.ablate,
        )
        if not study.ablate:
            declaration = replace(declaration, report=study.report)
        if isinstance(old := log.declared(), SweepDeclaration):
            declaration = replace(declaration, front=old.front, search_seconds=old.search_seconds)
        log.declare(dataset.name, declaration)
        if earlier := log.trials("search"):
            self._say(f"Resuming: {sum(x.state != 'running' for x in earlier)} trials have ended.")
        search = Search(context, setup, job_of)
        self.executor.train(search, self.executor.placement.wave)
        for note in search.finish():
            self._say(note)

        comparison = Comparison(context, confirming_trials(log, setup, job_of), setup.confirms)
        self.executor.train(comparison)
        # The choice is on record before any test score exists.
        chosen = winners(log, setup)
        log.choose(next(iter(chosen), None))
        if len(setup.search.objectives) > 1:
            log.amend(front=list(chosen))
        trials = (trial for each in chosen.values() for trial in each)
        return [PlannedRun(each, comparison.job(each), task.at(each.params)) for each in trials]

    def compare(self) -> list[PlannedRun]:
        """Train every arm on paired seeds, and return the complete runs."""
        context, declared, planned = self.line_up()
        if self.plan.study.adds_seeds:
            return self._decide(context, declared, planned)
        context.log.declare(self.plan.tasks[0].train.name, declared)
        self.executor.train(Comparison(context, _trials(planned)))
        return _complete(planned, context.log)

    def line_up(self) -> tuple[QueueContext, AblationDeclaration, list[PlannedRun]]:
        """Give each arm its tuned settings, and plan all the runs that the ablation may need."""
        plan, results = self.plan, self.workspace.results.snapshot()
        context = self.context(plan.study_id, plan.study.name)
        kept = [fixed_by_a_look(x.cell, x.dataset, x.test.layouts, context.log) for x in plan.tasks]
        # A sweep that is missing should show before any arm is retuned.
        taken = [
            own or taken_from_sweep(task.cell, task.train, results)
            for task, own in zip(plan.tasks, kept, strict=True)
        ]
        tuned = [
            self._retune(task) if task.cell.setup.space.parameters and not own else settings
            for task, own, settings in zip(plan.tasks, kept, taken, strict=True)
        ]
        declared = plan.ablation_declaration(plan.seeds(context.log))
        return context, declared, plan.ablation_trials(tuned, self.workspace, context.log)

    def _decide(
        self, context: QueueContext, declared: AblationDeclaration, planned: list[PlannedRun]
    ) -> list[PlannedRun]:
        """Train, score and look, round by round, until no comparison asks for more seeds."""
        log, waiting, runs = context.log, planned, list[PlannedRun]()
        looks = Looks(log, self.plan.tasks[0].train.name, declared, [x.trial for x in planned])
        while True:
            for note in looks.look():
                self._say(note)
            needed = [run for run in waiting if looks.needs(run.trial)]
            if not needed:
                return runs
            waiting = [run for run in waiting if not looks.needs(run.trial)]
            later = [run for run in waiting if looks.may_need(run.trial)]
            self.executor.train(Round(context, _trials(needed), _trials(later)))
            looks.fix_design()
            self.test(complete := _complete(needed, log))
            runs += complete

    def test(self, runs: list[PlannedRun]) -> None:
        jobs = (ScoringJob(x.job, x.task.test, split) for x in runs for split in x.task.cell.splits)
        self.executor.score(
            list({job.scored: job for job in jobs}.values()), self.workspace.results
        )

    def keep_validation_answers(self, runs: list[PlannedRun]) -> None:
        jobs = {x.trial.run_id: ValidationJob.of(x.job) for x in runs}
        self.executor.score(list(jobs.values()), self.workspace.results)

    def context(self, study_id: str, name: str) -> QueueContext:
        log, placement = TrialLog(self.workspace.results, study_id, name), self.executor.placement
        progress = Progress(log, self.on_event, placement.parallel, placement.wave)
        return QueueContext(self.workspace, log, placement.limits, progress)

    def _retune(self, task: Task) -> Tuned:
        """Tune an arm by a sweep of its own, which scores no test split."""
        setup = task.cell.setup
        self._say(f"Retuning {setup.name} on {', '.join(task.train.layouts)}")
        with sole_driver(self.workspace, setup.identify(task.train)):
            winner = self.tune(task)
        if not winner:
            raise WorkError(
                f"no settings of {setup.name} could be confirmed; "
                f"see `platform status {setup.identify(task.train)}`"
            )
        return Tuned(winner[0].trial.params, winner[0].trial.study_id)

    def _say(self, text: str) -> None:
        self.on_event(Notice(text))


def _trials(runs: list[PlannedRun]) -> list[tuple[Trial, Job]]:
    return [(run.trial, run.job) for run in runs]


def _complete(runs: list[PlannedRun], log: TrialLog) -> list[PlannedRun]:
    current = (run._replace(trial=log.current(run.trial)) for run in runs)
    return [run for run in current if run.trial.state == "complete"]


def _say_recipes(plan: Plan, on_event: OnEvent) -> None:
    """Say how each plug-in is trained, since its author may not know what the profile adds."""
    arms_by_fact: dict[tuple[str, str], list[str]] = {}
    for arm, task in {task.cell.arm.name: task for task in plan.tasks}.items():
        setup = task.cell.setup
        if is_plugin(setup.solver.name) and not task.cell.arm.sweep:
            spec = setup.spec(next(setup.space.corners()), task.train, setup.seed)
            for fact in described(spec, setup.space.parameters).items():
                arms_by_fact.setdefault(fact, []).append(arm)
    for (label, text), arms in arms_by_fact.items():
        is_of_all = len(arms) == len(plan.study.arms)
        on_event(Notice(text if is_of_all else f"{'; '.join(arms)}: {text}", label))


def _executor(plan: Plan, placement: Placement, on_event: OnEvent) -> Executor:
    resources = plan.study.setup.resources
    if placement.executor == "inline":
        return Executor(placement, resources.hours)
    from raven_platform.execution.ray_executor import RayExecutor

    return RayExecutor(placement, resources, on_event)
