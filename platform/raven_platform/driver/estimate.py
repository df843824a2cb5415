"""Work out what a study still has to train, without preparing its data or writing anything."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch

from raven_data.cache.dataset import Dataset
from raven_data.cache.prepare import generated_name, is_prepared, prepare
from raven_data.families.layouts import RAVEN_LAYOUTS
from raven_data.families.sources import GeneratedSource, Source
from raven_platform.driver.cost import Tariff, counted_pace, in_use
from raven_platform.driver.plan import Plan, Task
from raven_platform.environment import torch_threads
from raven_platform.execution.resources import Device, Placement
from raven_platform.study.settings import MAX_TRIALS, DataSettings
from raven_platform.study.study import Study
from raven_platform.trials.trial import TrialLog
from raven_platform.trials.tuned import Tuned, taken_from_sweep
from raven_platform.workspace.workspace import Workspace
from raven_reports.store import Params, Results, StudyRecord
from raven_solvers.training.checkpoints import fork_name
from raven_solvers.training.pace import Pace, pace_of
from raven_solvers.training.spec import RunSpec, content_name

_N_SAMPLED = 2  # problems of each layout, to time steps on
_N_RENTED = 4  # the GPUs of the shipped cluster.yaml
_N_STAND_INS = 10_000  # problems of each layout
_UNUSED_SEED = 2**31  # of stand-ins, so that no stored run is taken for one of theirs

Pacer = Callable[[RunSpec, Dataset, int], Pace]  # given a sample, and the validation problems
Work = dict[int, float]  # seconds, by the number of trials that run at once


@dataclass
class Need:
    """Counts the runs of one arm. A run that serves several datasets counts once."""

    on_hand: int = 0
    missing: int = 0
    continued: int = 0  # of the missing, those whose first stage is on hand or another's
    tuning: int = 0  # at most so many more runs to search and confirm its settings
    seconds: float = 0.0  # of training, on one worker


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """Says how many runs a study still needs, and how long they would take."""

    needs: dict[str, Need]  # by arm
    seconds: float | None  # of wall time; None for a sweep at GPU size that has no GPU to run on
    device: Device | None  # on which a few steps were timed; None if operations were counted
    gpu_hours: float | None = None  # by operation counts, on the tariff's machine
    dollars: float | None = None
    tariff: Tariff | None = None
    sharers: Sequence[tuple[str, ...]] = ()  # arms with one first stage
    unread: bool = False  # whether some files must be read before their runs can be recognised
    by_stand_ins: bool = False  # whether the data could not be read, and RAVEN's size was assumed

    @property
    def runs(self) -> int:
        """The most runs that are still to be trained."""
        return sum(need.missing + need.tuning for need in self.needs.values())


def estimate(
    study: Study, workspace: Workspace, placement: Placement, tariff: Tariff | None = None
) -> Estimate:
    """Time the runs on this machine, count them for a GPU elsewhere, or both.

    `tariff` is that of a cluster. Without one, work at GPU size is priced as on the shipped one.
    """
    samples = _Samples()
    plan = Plan.of(study, samples.dataset)
    is_gpu_size = study.setup.profile in ("gpu", "paper")
    device: Device = "cuda" if placement.gpus else "cpu"

    def tallied(pace: Pacer, placement: Placement) -> tuple[Estimate, Work]:
        with torch_threads(placement.cpus):
            return _tally(plan, samples, workspace, placement, pace)

    def timed() -> Estimate:
        found, work = tallied(partial(pace_of, device=torch.device(device)), placement)
        spans = {n: seconds / n / placement.workers for n, seconds in work.items()}
        return _priced(replace(found, device=device), spans, tariff, placement)

    def counted(tariff: Tariff, placement: Placement) -> Estimate:
        def pace(spec: RunSpec, sample: Dataset, n_validation: int) -> Pace:
            return Pace(*(x / tariff.gpu_speed for x in counted_pace(spec, sample, n_validation)))

        found, work = tallied(pace, placement)
        # Trials that share a GPU are taken to divide its speed.
        spans = {n: seconds / in_use(placement, n) for n, seconds in work.items()}
        found = replace(found, gpu_hours=sum(work.values()) / 3600)
        return _priced(found, spans, tariff, placement)

    if tariff:
        return counted(tariff, placement) if placement.gpus else timed()
    if not is_gpu_size:
        return timed()
    rented = counted(Tariff(), replace(placement, gpus=1, workers=1, parallel=_N_RENTED, wave=None))
    if placement.gpus or study.ablate:
        return replace(
            timed(), gpu_hours=rented.gpu_hours, dollars=rented.dollars, tariff=rented.tariff
        )
    return replace(rented, seconds=None)


def _priced(found: Estimate, spans: Work, tariff: Tariff | None, placement: Placement) -> Estimate:
    """Add the time and the price, given the wall time for which so many trials run at once."""
    seconds = sum(spans.values())
    held = sum(span * in_use(placement, n_trials) for n_trials, span in spans.items())
    dollars = tariff.dollars(seconds, held) if tariff else None
    return replace(found, seconds=seconds, tariff=tariff, dollars=dollars)


def with_stand_ins(study: Study) -> Study:
    """Return the study with generated problems, as many as RAVEN has, in the place of its files.

    Its arms no longer take settings from sweeps, which ran on the files.
    """

    def generated(data: DataSettings) -> DataSettings:
        if not data.folder:
            return data
        seed = _UNUSED_SEED + study.folders.index(data.folder)
        stand_in = {"folder": None, "count": _N_STAND_INS, "seed": seed}
        return data.model_copy(update=stand_in | {"layouts": data.layouts or tuple(RAVEN_LAYOUTS)})

    cells = (
        replace(
            cell,
            arm=replace(cell.arm, sweep=None),
            setup=replace(cell.setup, data=generated(cell.setup.data)),
            test=generated(cell.test),
        )
        for cell in study.cells
    )
    return replace(study, cells=tuple(cells))


def _tally(
    plan: Plan, samples: "_Samples", workspace: Workspace, placement: Placement, pacer: Pacer
) -> tuple[Estimate, Work]:
    """Count the missing runs, and the seconds that one worker would take for them."""
    study, results = plan.study, workspace.results.snapshot()
    paces: dict[object, Pace] = {}

    def pace(task: Task, params: Params) -> Pace:
        task = task.at(params)
        spec, n_val = task.cell.setup.spec(params, task.train, 0), samples.n_val[task.train.name]
        key = spec.solver, spec.model, spec.train, spec.size, n_val
        if key not in paces:
            paces[key] = pacer(spec, task.train, n_val)
        return paces[key]

    needs = {arm: Need() for arm in plan.study.arms}
    work: Work = defaultdict(float)
    tuned, searches, wave = [], set(), placement.wave or placement.parallel
    for task in plan.tasks:
        own, n_trials, n_confirming, seconds = _tuning(task, results, is_sweep=not study.ablate)
        tuned.append(own)
        if (n_trials or n_confirming) and own.sweep not in searches:  # tasks may share a search
            searches.add(own.sweep)
            searching = sum(pace(task, own.settings))
            confirming = sum(pace(task, own.settings | task.cell.setup.confirming))
            n_waves = math.ceil(min(seconds * placement.workers / searching, n_trials))
            n_trials = min(n_trials, n_waves * wave)
            work[min(wave, n_trials or 1)] += n_trials * searching
            work[min(placement.parallel, n_confirming or 1)] += n_confirming * confirming
            needs[task.cell.arm.name].tuning += n_trials + n_confirming
            needs[task.cell.arm.name].seconds += n_trials * searching + n_confirming * confirming

    sharers: dict[str, dict[str, None]] = defaultdict(dict)
    started, durations = set(), []
    planned = plan.ablation_trials(tuned, workspace, TrialLog(results, plan.study_id, study.name))
    for trial, job, task in {each.trial.run_id: each for each in planned}.values():
        need, stage = needs[task.cell.arm.name], job.spec.first_stage_id
        if job.spec.late_step:
            sharers[stage][task.cell.arm.name] = None
        if (run := job.stored_run()) and run.is_settled:
            need.on_hand += 1
            continue
        is_forked = stage in started or bool(workspace.checkpoints.size(fork_name(stage)))
        started.add(stage)
        first, late = pace(task, trial.params)
        need.missing += 1
        need.continued += is_forked
        need.seconds += (seconds := late if is_forked else first + late)
        durations.append(seconds)
    work[min(placement.parallel, len(durations) or 1)] += sum(durations)
    found = Estimate(
        needs=needs,
        seconds=None,
        device=None,
        sharers=list(dict.fromkeys(tuple(each) for each in sharers.values() if len(each) > 1)),
        unread=samples.unread,
    )
    return found, work


class _Samples:
    """Stands a few problems in for each dataset, under its real name where that is known."""

    def __init__(self) -> None:
        self.unread, self.n_val = False, dict[str, int]()

    def dataset(self, sources: list[Source], size: int) -> Dataset:
        generated = [each for each in sources if isinstance(each, GeneratedSource)]
        if not generated and is_prepared(sources, size):
            data = prepare(sources, size)
        else:
            data = prepare([source.cut(range(_N_SAMPLED)) for source in sources], size)
            origins = content_name([(each.origin, len(each)) for each in sources])
            data = replace(
                data, name=generated_name(generated) if generated else data.name + origins
            )
            self.unread |= not generated
        self.n_val[data.name] = sum(len(each) for each in sources if each.split == "val")
        n_training = sum(len(each) for each in sources if each.split == "train")
        return _Sample(data.name, data.size, data.parts, n_training)


@dataclass(frozen=True)
class _Sample(Dataset):
    """Holds a few problems, but counts the whole dataset's, from which epochs give steps."""

    n_whole: int

    @property
    def n_training_problems(self) -> int:
        return self.n_whole


def _tuning(task: Task, results: Results, *, is_sweep: bool) -> tuple[Tuned, int, int, float]:
    """Return the task's tuned settings, and the trials, confirming runs and seconds left to it.

    Until a search has a winner, take the middle one of each setting's choices and the top of each
    range.
    """
    setup = task.cell.setup
    if not (is_sweep or setup.space.parameters):
        return taken_from_sweep(task.cell, task.train, results), 0, 0, 0
    study_id, n_trials, n_runs = (
        setup.identify(task.train),
        setup.n_trials or MAX_TRIALS,
        setup.confirm.n_runs,
    )
    n_trials = min(n_trials, len(setup.space.grid(MAX_TRIALS) or ()) or n_trials)
    seconds = 3600 * (setup.search.hours or math.inf)
    params = setup.space.draw(lambda _, each: each.extremes[len(each.extremes) // 2])
    if row := results.study(study_id):
        record = StudyRecord(results, row)
        for trial in record.winner()[:1]:
            params = {key: x for key, x in trial.params.items() if key in setup.space.parameters}
        ended = [trial for trial in record.trials if trial.state != "running"]
        n_trials -= sum(trial.phase == "search" for trial in ended)
        n_runs -= sum(trial.phase == "confirm" and setup.confirms(trial.params) for trial in ended)
        seconds -= record.sweep.search_seconds
    return Tuned(params, study_id), max(n_trials, 0), max(n_runs, 0), max(seconds, 0)
