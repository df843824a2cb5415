"""Run a study: tune, compare, test and report.

1. Tune. A sweep searches its space, retrains the best trials on fresh seeds, and chooses a winner.
   An ablation's arm does the same if it is retuned, or takes the winner of an earlier sweep.
2. Compare. An ablation trains every arm on the same seeds. A sweep already has its winner's runs.
3. Test. Only now is the test split opened, once for each of those runs.
4. Report.

Each step runs only what the workspace lacks. So resuming, adding trials or seeds, and filling a
table's gaps are all done by running the study again.
"""

from dataclasses import dataclass
from typing import NamedTuple

from raven_platform.driver.plan import Plan, PlannedRun, Task
from raven_platform.errors import WorkError
from raven_platform.events import Notice, OnEvent
from raven_platform.execution.executor import Executor
from raven_platform.execution.resources import Placement
from raven_platform.runs.ancestry import check_starts
from raven_platform.runs.scoring import ScoringJob
from raven_platform.study.solvers import is_plugin
from raven_platform.trials.comparison import Comparison
from raven_platform.trials.confirmation import confirming_trials, winning_trials
from raven_platform.trials.progress import Progress
from raven_platform.trials.queue import QueueContext
from raven_platform.trials.trial import TrialLog
from raven_platform.trials.tuned import Tuned, taken_from_sweep
from raven_platform.workspace.lock import sole_driver
from raven_platform.workspace.workspace import Workspace
from raven_reports.report.write import write_report
from raven_reports.store import StudyRecord
from raven_solvers.description import described


class Finished(NamedTuple):
    """Names a study that has reached its report, and the folder of that report."""

    study_id: str
    report: str


def run_plan(plan: Plan, workspace: Workspace, placement: Placement, on_event: OnEvent) -> Finished:
    for task in plan.tasks:
        check_starts(workspace, task.cell.setup, task.train, task.test)
    _say_recipes(plan, on_event)
    with sole_driver(workspace, plan.study_id), _executor(plan, placement) as executor:
        driver = Driver(plan, workspace, executor, on_event)
        runs = driver.compare() if plan.study.ablate else driver.tune(plan.tasks[0])
        driver.test(runs)
    results = workspace.results.snapshot()
    results.index.update()
    (row,) = results.studies([plan.study_id])
    return Finished(row.study_id, str(write_report(StudyRecord(results, row), workspace.reports)))


@dataclass(frozen=True)
class Driver:
    """Takes one plan through its steps. Trials decide what to train, and the executor trains it."""

    plan: Plan
    workspace: Workspace
    executor: Executor
    on_event: OnEvent

    def tune(self, task: Task) -> list[PlannedRun]:
        """Search and confirm. Return the winner's confirming runs, or none without a winner."""
        # The search needs Optuna, which an ablation without one should not have to import.
        from raven_platform.trials.search import Search, check_against_earlier_trials

        setup, dataset = task.cell.setup, task.train
        context = self.context(setup.identify(dataset), setup.name)
        log, declaration = (
            context.log,
            setup.declaration(dataset, scores_test=not self.plan.study.ablate),
        )
        check_against_earlier_trials(setup, log)
        log.declare(dataset.name, declaration)
        if earlier := log.trials("search"):
            self._say(f"Resuming: {sum(x.state != 'running' for x in earlier)} trials have ended.")
        search = Search(context, setup, dataset)
        self.executor.train(search)
        if search.exhausted:
            self._say(f"No setting was left to try after {len(log.trials('search'))} trials.")
        if search.has_given_up:
            self._say("The first trials all failed, so no more were started.")

        comparison = Comparison(
            context, confirming_trials(context, setup, dataset), setup.space.admits
        )
        self.executor.train(comparison)
        winner = winning_trials(log, setup.space)
        # The choice is on record before any test score exists.
        log.declare(dataset.name, declaration, chosen_arm=winner[0].arm if winner else None)
        return [PlannedRun(trial, comparison.job(trial), task) for trial in winner]

    def compare(self) -> list[PlannedRun]:
        """Train every arm on paired seeds, and return the complete runs."""
        log, comparison, planned = self.line_up()
        self.executor.train(comparison)
        runs = (run._replace(trial=log.current(run.trial)) for run in planned)
        return [run for run in runs if run.trial.state == "complete"]

    def line_up(self) -> tuple[TrialLog, Comparison, list[PlannedRun]]:
        """Give each arm its tuned settings, and queue the runs that the ablation's table needs."""
        plan, results = self.plan, self.workspace.results.snapshot()
        # A sweep that is missing should show before any arm is retuned.
        taken = [taken_from_sweep(task.cell, task.train, results) for task in plan.tasks]
        tuned = [
            self._retune(task) if task.cell.setup.space.parameters else settings
            for task, settings in zip(plan.tasks, taken, strict=True)
        ]
        context = self.context(plan.study_id, plan.study.name)
        log = context.log
        log.declare(plan.tasks[0].train.name, plan.ablation_declaration(plan.seeds(log)))
        planned = plan.ablation_trials(tuned, self.workspace, log)
        return log, Comparison(context, [(run.trial, run.job) for run in planned]), planned

    def test(self, runs: list[PlannedRun]) -> None:
        jobs = (ScoringJob(x.job, x.task.test, split) for x in runs for split in x.task.cell.splits)
        self.executor.score(
            list({job.scored: job for job in jobs}.values()), self.workspace.results
        )

    def context(self, study_id: str, name: str) -> QueueContext:
        log, placement = TrialLog(self.workspace.results, study_id, name), self.executor.placement
        progress = Progress(log, self.on_event, placement.parallel, on_gpus=bool(placement.gpus))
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


def _say_recipes(plan: Plan, on_event: OnEvent) -> None:
    """Say how each plug-in is trained, since its author may not know what the profile adds."""
    for arm, task in {task.cell.arm.name: task for task in plan.tasks}.items():
        setup = task.cell.setup
        if is_plugin(setup.solver.name) and not task.cell.arm.sweep:
            spec = setup.spec(next(setup.space.corners()), task.train, setup.seed)
            for label, text in described(spec, setup.space.parameters).items():
                on_event(Notice(f"{arm}: {text}" if plan.study.ablate else text, label))


def _executor(plan: Plan, placement: Placement) -> Executor:
    hours = plan.study.setup.resources.hours
    if placement.executor == "inline":
        return Executor(placement, hours)
    from raven_platform.execution.ray_executor import RayExecutor

    return RayExecutor(placement, hours)
