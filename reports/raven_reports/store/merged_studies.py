"""Decide what a merge takes of another workspace's studies, and store that.

If one copy of a study has all the trials of the other, the longer one is kept. If each has trials
of its own, they are two studies: a search is a history, in which each trial follows from those
before it, so two cannot be shuffled into one. Theirs then gets a name and an id of its own. That id
ends as the original does, by which a later merge finds it again.
"""

import hashlib
from dataclasses import dataclass, replace
from itertools import count
from typing import Literal

from raven_reports.store.declaration import AblationDeclaration
from raven_reports.store.incoming import Incoming
from raven_reports.store.merged_runs import RunMerge
from raven_reports.store.parquet import SUFFIX
from raven_reports.store.results import Results
from raven_reports.store.rows import Run, StudyRow, Trial

_APART = "-merged"
_HEAD = 8  # the digits of an id that name its report

Fate = Literal["added", "extended", "kept apart", "already here"]


@dataclass(frozen=True)
class StudyMerge:
    """Holds an incoming study as it is to be stored here."""

    fate: Fate
    row: StudyRow
    trials: list[Trial]  # those that are new or further on

    def put(self, results: Results) -> None:
        """Store the study. A new one appears in one step, with its row, which goes last.

        An extended one gets its last trial after its row. So it lacks a trial for as long as its
        row is old, and a merge that is repeated still finds that it has to be extended.
        """
        if self.fate == "already here":
            return
        n_before_row = len(self.trials) - (self.fate == "extended")
        if self.fate != "extended":  # trials without a study are left from a change cut short
            for key in results.tables.keys("trials", f"{self.row.study_id}-"):
                results.folder.delete(f"trials/{key}{SUFFIX}")
        for trial in self.trials[:n_before_row]:
            results.put_trial(trial)
        results.put_study(self.row)
        for trial in self.trials[n_before_row:]:
            results.put_trial(trial)


def relatives(ours: Results, row: StudyRow) -> list[str]:
    """Return the ids of our copies of a study, with the one that has its very id first."""
    found = [
        each.study_id
        for each in ours.index.studies()
        if each.study_id == row.study_id
        or (each.study_id[_HEAD:], _bare(each.study)) == (row.study_id[_HEAD:], _bare(row.study))
    ]
    return sorted(found, key=lambda each: each != row.study_id)


def study_merges(ours: Results, theirs: Incoming, runs: RunMerge) -> list[StudyMerge]:
    """Plan each incoming study, with the sweeps before the ablations that they may have tuned."""
    kept = {run_id: runs.held.get(run_id) for run_id in runs.differing}
    ids: dict[str | None, str] = {}
    merges: list[StudyMerge] = []
    for row in sorted(
        theirs.studies, key=lambda each: isinstance(each.declaration, AblationDeclaration)
    ):
        trials = [
            replace(_with_outcome(x, kept[x.run_id]) if x.run_id in kept else x, sweep=sweep)
            for x in theirs.trials[row.study_id]
            for sweep in [ids.get(x.sweep, x.sweep)]
        ]
        trials.sort(key=lambda each: (each.phase != "search", each.number))
        changed = {each.row.study_id for each in merges if each.fate != "already here"}
        merges.append(_planned(ours, row, trials, changed))
        ids[row.study_id] = merges[-1].row.study_id
    return merges


def _planned(ours: Results, row: StudyRow, trials: list[Trial], changed: set[str]) -> StudyMerge:
    copies = [
        (x, ours.trials(x.study_id)) for each in relatives(ours, row) if (x := ours.study(each))
    ]
    alike = [(own, held) for own, held in copies if _design(own) == _design(row)]
    for own, held in alike:
        if _covers(held, trials):
            is_decided = row.chosen_arm and not own.chosen_arm
            is_scored = own.declaration.withholds_test and not row.declaration.withholds_test
            if not ((is_decided or is_scored) and _covers(trials, held)):
                return StudyMerge("already here", own, [])
    for own, held in alike:
        if own.study_id not in changed and _covers(trials, held):
            withholds = own.declaration.withholds_test and row.declaration.withholds_test
            declaration = replace(row.declaration, withholds_test=withholds)
            extended = replace(own, declaration=declaration, chosen_arm=row.chosen_arm)
            states = {_place(each): each.state for each in held}
            new = [x for x in _moved(trials, own) if states.get(_place(x)) != x.state]
            return StudyMerge("extended", extended, new)
    used = changed | {own.study_id for own, _ in copies}
    if row.study_id not in used:
        return StudyMerge("added", row, _moved(trials, row))
    heads = (hashlib.sha256(f"{row.study_id} {n}".encode()).hexdigest()[:_HEAD] for n in count())
    study_id = next(each for each in (x + row.study_id[_HEAD:] for x in heads) if each not in used)
    apart = replace(row, study_id=study_id, study=_bare(row.study) + _APART)
    return StudyMerge("kept apart", apart, _moved(trials, apart))


def _design(row: StudyRow) -> tuple[object, ...]:
    """Return what the verdicts of an ablation with `seeds: auto` rest on, beyond its trials."""
    declared = row.declaration
    if not (isinstance(declared, AblationDeclaration) and declared.rounds):
        return ()
    arms = {arm.name for arm in declared.arms}
    return declared.margin, declared.reference, declared.rounds.limits[0], arms


def _covers(longer: list[Trial], shorter: list[Trial]) -> bool:
    """Tell whether the first copy has each trial of the second, and has taken it as far."""
    by_place = {_place(each): each for each in longer}
    return all(
        (other := by_place.get(_place(trial)))
        and (
            trial.state in (other.state, "running", "excluded")
            or (other.state == "complete" and trial.state != "pruned")
        )
        for trial in shorter
    )


def _place(trial: Trial) -> tuple[object, ...]:
    return trial.phase, trial.number, trial.run_id, trial.arm, trial.dataset, trial.test


def _with_outcome(trial: Trial, run: Run | None) -> Trial:
    """Give an incoming trial the outcome of our run of that id, which stands in for theirs."""
    if trial.state not in ("complete", "failed"):
        return trial
    if not (run and run.is_settled):
        return replace(trial, state="running", value=None, step=0)
    if run.status == "complete":
        return replace(trial, state="complete", value=run.val_accuracy, step=run.steps)
    return replace(trial, state="failed", value=None, step=run.steps)


def _moved(trials: list[Trial], row: StudyRow) -> list[Trial]:
    return [replace(each, study_id=row.study_id, study=row.study) for each in trials]


def _bare(name: str) -> str:
    return name.removesuffix(_APART)
