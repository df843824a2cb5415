"""Derive what each MLflow run should hold from the Parquet rows alone."""

import hashlib
import json
import statistics
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any, NamedTuple

from raven_reports.analysis.experiment import Experiment, accuracy
from raven_reports.report.overview import Standing, standing_of
from raven_reports.report.warnings import study_failure
from raven_reports.report.write import summary_files
from raven_reports.store.declaration import SweepDeclaration, declaration_json
from raven_reports.store.rows import Evaluation, Run, variant_of
from raven_reports.store.study import StudyRecord

# The page's table shows a metric's last value, which for the curve val/accuracy is not the best.
VALIDATION, TEST = "val_accuracy", "test_accuracy"
KIND = "kind"  # the tag that says sweep, ablation, trial or run
_STATUS = {
    "running": "RUNNING",
    "partial": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "excluded": "KILLED",
    "failed": "FAILED",
    "diverged": "FAILED",
}


class Score(NamedTuple):
    """Holds a metric that has one value, and no curve."""

    name: str
    value: float
    step: int = 0


@dataclass(frozen=True, kw_only=True)
class MlflowRun:
    """Holds the content of one MLflow run."""

    key: str  # finds the MLflow run again, also on a server that several workspaces share
    name: str
    status: str
    started: datetime
    updated: datetime
    params: dict[str, Any]  # MLflow never lets these change
    tags: dict[str, Any]
    scores: list[Score]
    datasets: dict[str, str]  # what each is used for
    run_id: str | None = None  # whose curves to copy
    files: dict[str, str] = field(default_factory=dict)
    has_report: bool = False  # whether the study has ended, so that its page and figures stand

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), default=str).encode()).hexdigest()[:16]


def study_name(study: StudyRecord) -> str:
    return f"{study.name} ({variant_of(study.row.dataset)}, {study.declaration.profile})"


def study_entry(study: StudyRecord, running: Container[str] = ()) -> MlflowRun:
    """Return a study's own row. `running` names the studies that a driver is at work on."""
    declared, row, experiment = study.declaration, study.row, Experiment(study)
    standing = standing_of(study, ())
    best = max(experiment.groups(), key=lambda group: group.score(validation=True).mean or 0)
    if isinstance(declared, SweepDeclaration):
        params = {"solver": declared.solver, "dataset": row.dataset, **declared.fixed}
        tags = {"chosen": row.chosen_arm or "", "best": row.chosen_arm or ""}
    else:  # its arms and its reference may change, so they are no parameters
        params = {"kind": "ablation", "profile": declared.profile}
        place = f" on {best.benchmark.name}" if len(experiment.benchmarks) > 1 else ""
        name = "" if standing.validation is None else best.arm.name + place
        tags = {"reference": declared.reference, "best": name}
    is_running = study.study_id in running
    trials = experiment.trials() if study.is_ablation else study.trials
    tags["failed"] = f"{standing.n_failed} of {standing.n_trials}" if standing.n_failed else ""
    trained_on = (run.dataset for run in experiment.runs(trials))
    return MlflowRun(
        key=f"{row.study_id}/{row.created.timestamp():.3f}",
        name=study_name(study),
        status=_study_status(study, standing, is_running=is_running),
        started=row.created,
        updated=max([row.created, *(run.updated for run in study.runs.values())]),
        params=params,
        tags={"study_id": row.study_id, KIND: standing.kind, **tags} | _labels(standing.labels),
        scores=_headlines(standing.validation, best.score().mean),
        datasets=dict.fromkeys(trained_on, "training") or {row.dataset: "training"},
        files=summary_files(study) | {"declaration.json": declaration_json(declared, indent=2)},
        has_report=not is_running,
    )


def _study_status(study: StudyRecord, standing: Standing, *, is_running: bool) -> str:
    """Tell a study that was cut short from one that came to its end with failures."""
    if standing.state == "done":
        return "FINISHED"
    if is_running:
        return "RUNNING"
    has_failed = study_failure(study) or standing.n_failed == standing.n_trials
    has_ended = standing.n_ended == standing.n_trials
    return "FAILED" if has_ended and standing.n_failed and has_failed else "KILLED"


def trial_entries(study: StudyRecord, parent: MlflowRun) -> Iterator[MlflowRun]:
    evaluations, tested = study.shown_evaluations(study.trials), _test_accuracies(study)
    for trial in study.trials:
        if run := study.runs.get(trial.run_id):
            entry = run_entry(run, evaluations[run.run_id])
            state = trial.state
            is_interrupted = state == "running" and parent.status != "RUNNING"
            tags = {"study_id": trial.study_id, "phase": trial.phase, KIND: "trial"}
            tags["state"] = "interrupted" if is_interrupted else state
            key, name = f"{parent.key}/{trial.phase}/{trial.number}", f"trial {trial.number}"
            scores = _headlines(trial.value, tested.get((trial.phase, trial.number)))
            scores += _scores("final", run.dataset, evaluations[run.run_id])
            if trial.phase == "confirm":
                name = f"confirm {trial.arm}, seed {trial.seed}"
            elif trial.phase == "ablate":
                name = f"{trial.arm} on {trial.dataset}, seed {trial.seed}"
                key += f"/{run.run_id}"  # another run would have other parameters
                tags |= {"arm": str(trial.arm), "scored_on": trial.test}
                tags["layouts"] = ", ".join(trial.layouts)
                entry = replace(entry, params=entry.params | {"arm": trial.arm})
                if trial.test != run.dataset:
                    scores += _scores("transfer", trial.test, evaluations[run.run_id])
                    entry = replace(entry, datasets=entry.datasets | {trial.test: "test"})
            yield replace(
                entry,
                key=key,
                name=name,
                status="KILLED" if is_interrupted else _STATUS[state],
                tags=entry.tags | tags,
                scores=scores,
            )


def _test_accuracies(study: StudyRecord) -> dict[tuple[str, int], float]:
    """Return, by a trial's phase and number, the test accuracy with which the report counts it."""
    others = () if study.is_ablation else study.sweep.front
    found = {}
    for each in (study, *map(study.choosing, others)):
        for group in Experiment(each).groups():
            for trial in group.trials:
                own = [x for (_, x), placed in group.trial_for.items() if placed == trial]
                scorings = [group.scoring(trial.seed, layout) for layout in own]
                if (value := _mean_accuracy(scorings)) is not None:
                    found[str(trial.phase), trial.number] = value
    return found


def _mean_accuracy(by_layout: list[list[Evaluation]]) -> float | None:
    """Average over the layouts that have problems left to count."""
    values = [accuracy(rows) for rows in by_layout if any(row.n for row in rows)]
    return statistics.fmean(values) if values else None


def run_entry(run: Run, evaluations: list[Evaluation], *, is_running: bool = True) -> MlflowRun:
    tests = [[row] for row in _first(run.dataset, evaluations) if row.split == "test"]
    return MlflowRun(
        key=f"{run.run_id}/{run.started.timestamp():.3f}",
        name=f"{run.solver}, seed {run.seed}",
        status="KILLED" if run.status == "partial" and not is_running else _STATUS[run.status],
        started=run.started,
        updated=run.updated,
        params={"solver": run.solver, "dataset": run.dataset, "seed": run.seed}
        | run.config.settings,
        tags={"run_id": run.run_id, KIND: "run", "error": run.cause[:1000]} | _labels(run.labels),
        scores=_headlines(run.val_accuracy, _mean_accuracy(tests))
        + _scores("final", run.dataset, evaluations),
        datasets={run.dataset: "training"},
        run_id=run.run_id,
        files={"traceback.txt": run.error} if run.error else {},
    )


def _labels(labels: Sequence[str]) -> dict[str, str]:
    return {"labels": ", ".join(labels)}


def _headlines(validation: float | None, test: float | None) -> list[Score]:
    values = {VALIDATION: validation, TEST: test}
    return [Score(name, value) for name, value in values.items() if value is not None]


def _first(dataset: str, evaluations: list[Evaluation]) -> list[Evaluation]:
    """Return the scoring that counts of each split and layout."""
    first = {(x.split, x.layout): x for x in reversed(evaluations) if x.dataset == dataset}
    return list(first.values())


def _scores(prefix: str, dataset: str, evaluations: list[Evaluation]) -> list[Score]:
    composing = [row for row in evaluations if row.composed is not None]
    return [
        Score(f"{name}/{row.split}/{row.layout}", n_right / row.n, row.step)
        for name, row, n_right in (
            *((prefix, x, x.correct) for x in _first(dataset, evaluations)),
            *((f"{prefix}/composed", x, x.composed or 0) for x in _first(dataset, composing)),
        )
        if row.n  # a run may have trained on a whole layout
    ]
