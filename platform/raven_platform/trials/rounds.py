"""Train the rounds of an ablation that adds seeds until each comparison is decided."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from raven_platform.errors import InputError
from raven_platform.runs.job import Job
from raven_platform.trials.comparison import Comparison
from raven_platform.trials.queue import QueueContext
from raven_platform.trials.trial import TrialLog
from raven_reports.analysis.effects import standings
from raven_reports.analysis.experiment import Experiment
from raven_reports.analysis.predictions import PredictionReader
from raven_reports.analysis.sequential import FEWEST_SEEDS
from raven_reports.report.captions import points
from raven_reports.report.warnings import small_test_warning
from raven_reports.store import AblationDeclaration, Rounds, StudyRecord, Trial


class Looks:
    """Keeps on record how many seeds each comparison has asked for.

    It judges them with the report's own code, from Parquet, so the two cannot disagree.
    """

    def __init__(
        self, log: TrialLog, dataset: str, declared: AblationDeclaration, trials: Sequence[Trial]
    ) -> None:
        """Take a declaration that lists every seed up to the limit, and the trials of all."""
        self._log, self._rounds = log, _rounds_so_far(log, declared, trials)
        self._declared = replace(declared, rounds=self._rounds)
        self._open: set[tuple[str, str | None]] = set()  # by dataset and arm
        self._told: set[str] = set()
        for trial in trials:
            if log.current(trial) != trial:
                log.put(trial)  # its arm was redefined before the first look
        log.declare(dataset, self._declared)

    def look(self) -> list[str]:
        """Judge every comparison, ask for the next seeds, and return what is new to the user."""
        results = self._log.results.snapshot()
        (row,) = results.studies([self._log.study_id])
        experiment = Experiment(StudyRecord(results, row))
        n_seeds: dict[str, dict[str, int]] = {each.name: {} for each in experiment.benchmarks}
        self._open, notes = set(), []
        for group, standing in standings(experiment, PredictionReader(results)).items():
            dataset, arm, effect = group.benchmark.name, group.arm.name, standing.effect
            n_seeds[dataset][arm] = standing.n_seeds
            if standing.is_open:
                self._open |= {(dataset, arm), (dataset, self._declared.reference)}
            if effect and effect.interval:
                name = f"{arm} on {dataset}" if len(n_seeds) > 1 else arm
                interval = ", ".join(map(points, effect.interval))
                notes.append(
                    f"{name} after {effect.n_pairs} seeds: {points(effect.mean)} [{interval}], "
                    f"{effect.verdict}"
                )
                notes += [f"Warning: {small_test_warning(group)}"] if effect.lacks_problems else []
        self._record(replace(self._rounds, n_seeds=n_seeds))
        news = [each for each in notes if each not in self._told]
        self._told.update(news)
        return news

    def needs(self, trial: Trial) -> bool:
        return trial.seed in self._declared.seeds_of(trial.arm, trial.dataset)

    def may_need(self, trial: Trial) -> bool:
        return (trial.dataset, trial.arm) in self._open

    def fix_design(self) -> None:
        """Put on record that test is about to be scored."""
        self._record(replace(self._rounds, has_looked=True))

    def _record(self, rounds: Rounds) -> None:
        if rounds != self._rounds:
            self._rounds, self._declared = rounds, replace(self._declared, rounds=rounds)
            self._log.amend(rounds=rounds)


def _rounds_so_far(log: TrialLog, declared: AblationDeclaration, trials: Sequence[Trial]) -> Rounds:
    """After the first look only the limit may change, since the error rates rest on the rest."""
    limit, old = len(declared.seeds), log.declared()
    if not (isinstance(old, AblationDeclaration) and old.rounds and old.rounds.has_looked):
        others = [arm.name for arm in declared.arms if arm.name != declared.reference]
        n_seeds = {each.name: dict.fromkeys(others, FEWEST_SEEDS) for each in declared.datasets}
        return Rounds(limits=(limit,), n_seeds=n_seeds)
    redefined = {str(each.arm) for each in trials if each.run_id != log.current(each).run_id}
    changes = {
        "its arms": {arm.name for arm in declared.arms} != {arm.name for arm in old.arms},
        f"the settings and code of {', '.join(sorted(redefined))}": redefined,
        "the reference": declared.reference != old.reference,
        "its datasets": {each.name for each in declared.datasets} != set(old.rounds.n_seeds),
        "ablate.margin": declared.margin != old.margin,
    }
    if changed := next((what for what, has_changed in changes.items() if has_changed), None):
        raise InputError(
            f"this study has looked at test with `seeds: auto`, so {changed} can no longer change. "
            "Undo that, or save the study under another name, which reuses its runs"
        )
    if limit < old.rounds.limits[-1]:
        raise InputError(
            f"ablate.max_seeds can be raised from {old.rounds.limits[-1]}, not lowered"
        )
    return replace(old.rounds, limits=tuple(dict.fromkeys((*old.rounds.limits, limit))))


class Round(Comparison):
    """Trains the runs that the next looks need.

    A worker that would wait for the slowest of them gets a run of a later round meanwhile. Such a
    run is set aside at its next checkpoint once the needed ones have ended.
    """

    def __init__(
        self,
        context: QueueContext,
        needed: Sequence[tuple[Trial, Job]],
        later: Sequence[tuple[Trial, Job]],
    ) -> None:
        self._needed = {trial.number for trial, _ in needed}
        super().__init__(context, [(context.log.current(trial), job) for trial, job in needed])
        self._later = deque(later)
        for trial in self._log.trials("ablate"):  # that a launch which was killed ran ahead with
            if trial.state == "running" and trial.number not in self._needed:
                self._log.put(replace(trial, state="excluded"))

    def take(self) -> Trial | None:
        if self._is_over():
            return None
        while not (trial := super().take()) and self._later and not self._is_over():
            ahead, job = self._later.popleft()
            # One that has failed is tried again only when a look needs it.
            if (ahead := self._log.current(ahead)).state in ("running", "excluded"):
                self._plan(ahead, job)
                self._admit(ahead)
        return trial

    def follow(self, trial: Trial) -> bool:
        super().follow(trial)
        run = self._is_over() and self.job(trial).stored_run()
        if run and run.status == "partial":
            self._changed(self._log.put(replace(self._log.current(trial), state="excluded")))
        return self._log.current(trial).state != "excluded"

    def _is_over(self) -> bool:
        return self._needed.isdisjoint([*self._live, *(trial.number for trial in self._waiting)])
