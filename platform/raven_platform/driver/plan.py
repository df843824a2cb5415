"""Give a study its prepared data. The plan says which models are trained, and what scores them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import count, product
from typing import NamedTuple

from raven_data.cache.contexts import TrainingContexts, check_held_out
from raven_data.cache.dataset import Dataset, Part
from raven_data.families.layouts import LAYOUTS
from raven_data.families.sources import Source
from raven_data.problem import Split
from raven_platform.datasets.prepare import (
    RESIZED_APART,
    check_splits,
    may_be_resized_apart,
    prepared,
    sources_of,
)
from raven_platform.errors import InputError
from raven_platform.events import Notice, OnEvent, ignore
from raven_platform.runs.job import Job
from raven_platform.study.settings import DataSettings
from raven_platform.study.setup import Setup
from raven_platform.study.study import Cell, Study
from raven_platform.trials.trial import TrialLog
from raven_platform.trials.tuned import Tuned
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Params, Trial, variant_of
from raven_reports.store import declaration as declared
from raven_solvers.training.spec import content_name

Preparer = Callable[[list[Source], int], Dataset]

_LABELS = {
    "rules": "rule labels (the .npz's meta_matrix, or PGM's relation_structure_encoded)",
    "objects": "object labels (the .xml beside each .npz; PGM has none)",
}


@dataclass(frozen=True)
class Task:
    """Holds what one model is trained and scored on: a cell, or one layout of it.

    Each task is run once for each seed.
    """

    cell: Cell
    train: Dataset
    test: Dataset  # marked with the problems that `train` has
    resized: tuple["Task", ...] = ()  # the same at each other `data.size` that is searched

    def at(self, params: Params) -> "Task":
        """Return the task with the data that a trial with these settings needs."""
        size = self.cell.setup.size(params)
        # A size that has left the space is never trained again. It only names its earlier runs.
        unprepared = replace(self, train=replace(self.train, size=size))
        return next((each for each in self.resized if each.train.size == size), unprepared)

    def job(self, workspace: Workspace, params: Params, seed: int) -> Job:
        return Job.of(self.cell.setup, params, self.at(params).train, seed, workspace)

    @property
    def dataset(self) -> str:
        return self.cell.dataset or variant_of(self.test.name)

    @property
    def scored(self) -> list[Part]:
        return [part for part in self.test.parts if part.split in self.cell.splits]


class PlannedRun(NamedTuple):
    """Joins a trial to the job that trains its run, and to the task that says what scores it."""

    trial: Trial
    job: Job
    task: Task


@dataclass(frozen=True)
class Plan:
    """Holds a study's tasks. A sweep has one, and so has a single run."""

    study: Study
    tasks: tuple[Task, ...]

    @classmethod
    def of(cls, study: Study, prepare: Preparer, on_event: OnEvent = ignore) -> "Plan":
        """Find all the data before preparing any, so that a slip shows at once."""
        study, sources = suited_to_its_data(study, on_event)

        @cache
        def dataset(settings: DataSettings, size: int) -> Dataset:
            return prepare(sources[settings], size)

        @cache
        def marked(train: Dataset, test: Dataset, splits: tuple[Split, ...]) -> Dataset:
            return test if test == train else TrainingContexts.of(train).marked(test, splits)

        def task_of(cell: Cell, size: int, others: Iterable[int] = ()) -> Task:
            train = dataset(cell.setup.data, size)
            test = marked(train, dataset(cell.test, size), cell.splits)
            return Task(cell, train, test, tuple(task_of(cell, x) for x in others if x != size))

        tasks = tuple(task_of(x, x.setup.data.size, x.setup.space.sizes) for x in study.cells)
        for task in tasks:
            if "train" in task.cell.splits and task.test.name == task.train.name:
                raise InputError(f"{task.dataset}: `split: all` would score its training problems")
        return cls(study, tasks)

    @property
    def datasets(self) -> list[Dataset]:
        tasks = (each for task in self.tasks for each in (task, *task.resized))
        return list(dict.fromkeys(each for task in tasks for each in (task.train, task.test)))

    @property
    def study_id(self) -> str:
        """The study's id. An ablation's arms and seeds are no part of it, so they may be added."""
        study = self.study
        if not study.ablate:
            return study.setup.identify(self.tasks[0].train)
        return content_name(
            {
                "ablation": study.name,
                "profile": study.setup.profile,
                "seed": study.setup.seed,
                "data": sorted({(task.train.name, task.test.name) for task in self._of_reference}),
                "shared": study.shared,
                # Seeds that were added until a verdict must never be judged as a fixed number.
                **({"seeds": "auto"} if study.adds_seeds else {}),
            }
        )

    @property
    def _of_reference(self) -> list[Task]:
        return [task for task in self.tasks if task.cell.arm.name == self.study.reference]

    def seeds(self, log: TrialLog) -> list[int]:
        """Return an ablation's seeds. Any that ran stays, so fewer cannot pick the lucky ones."""
        earlier = [] if self.study.adds_seeds else log.trials("ablate")
        return sorted({*self.study.seeds, *(trial.seed for trial in earlier)})

    def ablation_trials(
        self, tuned: Sequence[Tuned], workspace: Workspace, log: TrialLog
    ) -> list[PlannedRun]:
        """Plan every task seed by seed, so that an interrupted study has whole pairs."""
        earlier = {(x.arm, x.seed, x.dataset, x.layouts): x for x in log.trials("ablate")}
        numbers, planned = count(log.next_number("ablate")), []
        for seed, (task, own) in product(self.seeds(log), zip(self.tasks, tuned, strict=True)):
            job = task.job(workspace, own.settings, seed)
            run_id = job.spec.run_id
            old = earlier.get((task.cell.arm.name, seed, task.dataset, task.test.layouts))
            trial = log.new_trial(
                phase="ablate",
                arm=task.cell.arm.name,
                number=old.number if old else next(numbers),
                run_id=run_id,
                seed=seed,
                params=own.settings,
                dataset=task.dataset,
                layouts=task.test.layouts,
                test=task.test.name,
                sweep=own.sweep,
                # The scorings of test that an arm had before it was redefined stay on record.
                replaced=tuple(sorted({*old.replaced, old.run_id} - {run_id})) if old else (),
            )
            if old and old == replace(trial, state=old.state, value=old.value, step=old.step):
                trial = old
            planned.append(PlannedRun(trial, job, task.at(own.settings)))
        return planned

    def ablation_declaration(self, seeds: list[int]) -> declared.AblationDeclaration:
        study = self.study
        # An arm with training data of its own does not speak for the dataset.
        plain = [task for task in self.tasks if not task.cell.arm.has_own_data]
        by_dataset: dict[str, list[Task]] = {}
        for task in plain or self._of_reference:
            by_dataset.setdefault(task.dataset, []).append(task)
        return declared.AblationDeclaration(
            description=study.description,
            profile=study.setup.profile,
            seed=study.setup.seed,
            seeds=seeds,
            reference=study.reference,
            table=study.ablate.table if study.ablate else None,
            command=study.command,
            report=study.report,
            withholds_test=study.withholds_test,
            margin=study.ablate.margin / 100 if study.ablate and study.ablate.margin else None,
            arms=[_declared_arm(cell, self.tasks) for cell in study.arms.values()],
            datasets=list(map(_declared_dataset, by_dataset.values())),
            subset=any(
                task.cell.setup.data.cuts(task.train) or task.cell.test.cuts(task.test)
                for task in self.tasks
            ),
        )


def prepare_plan(study: Study, on_event: OnEvent) -> Plan:
    """Prepare the study's data, and refuse it if labels are lacking or too little is held out."""
    plan = Plan.of(study, lambda sources, size: prepared(sources, size, on_event), on_event)
    by_cell: dict[tuple[str, str], list[Task]] = {}
    for task in plan.tasks:
        by_cell.setdefault((task.cell.arm.name, task.dataset), []).append(task)
        scored = [*task.train.split("val"), *task.scored]
        _check_labels(task.cell.setup, task.train.split("train"), scored)
    for (arm, dataset), tasks in by_cell.items():
        val, test = "val problems", "test problems"
        if study.ablate:
            val, test = f"{val} of arm {arm}", f"problems of {dataset} that arm {arm} is scored on"
        check_held_out([part for task in tasks for part in task.train.split("val")], val)
        check_held_out([part for task in tasks for part in task.scored], test)
    if any(may_be_resized_apart(task.train, task.test) for task in plan.tasks):
        on_event(Notice(RESIZED_APART))
    return plan


def suited_to_its_data(
    study: Study, on_event: OnEvent = ignore
) -> tuple[Study, dict[DataSettings, list[Source]]]:
    """Find the study's problems, and give each cell its layouts and the defaults that suit them."""
    found: dict[DataSettings, list[Source]] = {}

    def find(settings: DataSettings, needed: Iterable[Split]) -> list[Source]:
        if settings not in found:
            found[settings] = sources_of(settings, on_event)
        check_splits(settings, found[settings], needed)
        return found[settings]

    @cache
    def scorable(test: DataSettings, splits: tuple[Split, ...]) -> tuple[str, ...]:
        """Return which of its layouts a test folder has. With none, `find` says what is wrong."""
        sources = sources_of(test, on_event, lenient=True)
        layouts = tuple(dict.fromkeys(each.layout for each in sources if each.split in splits))
        if layouts:
            found[_on(test, layouts)] = [each for each in sources if each.layout in layouts]
        return layouts or test.layouts

    cells = []
    by_dataset: dict[str, tuple[str, ...]] = {}
    for cell in study.cells:
        data = cell.setup.data
        if "train" in cell.splits and _have_one_origin(data, cell.test):
            raise InputError(
                f"{cell.dataset}: `split: all` would score its training problems; "
                "give `test` another folder or seed"
            )
        layouts = tuple(dict.fromkeys(source.layout for source in find(data, ("train", "val"))))
        found.setdefault(_on(data, layouts), found[data])
        suited = cell.setup.on(layouts)
        suited.check_layouts(layouts)
        if set(others := by_dataset.setdefault(cell.dataset, layouts)) != set(layouts):
            raise InputError(
                f"arm {cell.arm.name} trains on {', '.join(layouts)}, and an earlier one on "
                f"{', '.join(others)}; all must be scored on the same, so name data.layouts"
            )
        is_per_layout = study.ablate and study.ablate.per_layout
        has_test_folder = cell.test.folder not in (None, data.folder)
        scored = scorable(_on(cell.test, layouts), cell.splits) if has_test_folder else layouts
        wanted = () if scored == layouts else layouts
        for own in [(each,) for each in scored] if is_per_layout else [layouts]:
            setup = replace(suited, data=_on(data, own))
            test = _on(cell.test, own if is_per_layout else scored)
            cells.append(replace(cell, setup=setup, test=test, wanted=wanted))
            find(setup.data, ())
            find(cells[-1].test, cell.splits)
    # Arms that differ on one kind of data may be the same on the kind that was found.
    distinct = replace(study, cells=tuple(cells)).without_twins()
    if distinct.twins and len(distinct.arms) == 1:
        raise InputError(f"{study.name}: on this data all arms are the same run")
    return distinct, found


def _check_labels(setup: Setup, trained: Iterable[Part], scored: Iterable[Part]) -> None:
    family = setup.solver.family
    models = [setup.settings(params)[0] for params in setup.corners()]
    for parts, needed in (
        (trained, {label for model in models for label in family.labels_given(model)}),
        (scored, {label for model in models for label in family.labels_to_score(model)}),
    ):
        for part in parts:
            for label in sorted(needed - set(part.labels)):
                raise InputError(
                    f"with these settings {setup.solver.name} needs {_LABELS[label]}, "
                    f"which some or all {part.split} problems of {part.layout} lack"
                )


def _on(data: DataSettings, layouts: tuple[str, ...]) -> DataSettings:
    return data.model_copy(update={"layouts": layouts})


def _have_one_origin(train: DataSettings, test: DataSettings) -> bool:
    """Compare folders, or else seeds, since a seed gives the same contexts in every style."""
    if train.folder or test.folder:
        return train.folder == test.folder
    return train.seed == test.seed


def _declared_arm(cell: Cell, tasks: Sequence[Task]) -> declared.Arm:
    setup, own = cell.setup, [task for task in tasks if task.cell.arm == cell.arm]
    return declared.Arm(
        name=cell.arm.name,
        solver=setup.solver.name,
        changes=dict(cell.arm.changes),
        settings=setup.unsearched(),
        tuning="retuned" if setup.space.parameters else "sweep" if cell.arm.sweep else None,
        trained_on={task.dataset: variant_of(task.train.name) for task in own},
    )


def _declared_dataset(tasks: list[Task]) -> declared.Benchmark:
    first = tasks[0]
    return declared.Benchmark(
        name=first.dataset,
        layouts={name: LAYOUTS[name].column for task in tasks for name in task.test.layouts},
        wanted={name: LAYOUTS[name].column for name in first.cell.wanted},
        splits=first.cell.splits,
        train=variant_of(first.train.name),
        test=variant_of(first.test.name),
        generalization=first.cell.test.generalization,
    )
