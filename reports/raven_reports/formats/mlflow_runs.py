"""Derive what each MLflow run should hold from the Parquet rows alone."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from raven_reports.analysis.experiment import Experiment
from raven_reports.report.write import summary_files
from raven_reports.store.declaration import SweepDeclaration, declaration_json
from raven_reports.store.rows import Evaluation, Metric, Run, variant_of
from raven_reports.store.study import StudyRecord

_STATUS = {
    "running": "RUNNING",
    "partial": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
    "excluded": "KILLED",
    "failed": "FAILED",
    "diverged": "FAILED",
}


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
    scores: list[Metric]
    run_id: str | None = None  # whose curves to copy
    files: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return hashlib.sha256(json.dumps(vars(self), default=str).encode()).hexdigest()[:16]


def study_entry(study: StudyRecord) -> MlflowRun:
    declared, row = study.declaration, study.row
    if isinstance(declared, SweepDeclaration):
        params = {"solver": declared.solver, "dataset": row.dataset, **declared.fixed}
        tags = {"chosen": row.chosen_arm or ""}
    else:  # its arms and its reference may change, so they are no parameters
        params = {"kind": "ablation", "profile": declared.profile}
        tags = {"reference": declared.reference}
    return MlflowRun(
        key=f"{row.study_id}/{row.created.timestamp():.3f}",
        name=f"{row.study} ({variant_of(row.dataset)}, {declared.profile})",
        status=_study_status(Experiment(study)),
        started=row.created,
        updated=max([row.created, *(run.updated for run in study.runs.values())]),
        params=params,
        tags={"study_id": row.study_id, **tags},
        scores=[],
        files=summary_files(study) | {"declaration.json": declaration_json(declared, indent=2)},
    )


def _study_status(experiment: Experiment) -> str:
    study = experiment.study
    trials = experiment.trials() if study.is_ablation else study.trials
    states = {trial.state for trial in trials}
    if states == {"failed"}:
        return "FAILED"
    return "FINISHED" if experiment.has_all_scores() and "running" not in states else "RUNNING"


def trial_entries(study: StudyRecord, parent: MlflowRun) -> Iterator[MlflowRun]:
    evaluations = study.shown_evaluations(study.trials)
    for trial in study.trials:
        if run := study.runs.get(trial.run_id):
            entry = run_entry(run, evaluations[run.run_id])
            tags = {"study_id": trial.study_id, "phase": trial.phase, "state": trial.state}
            key, name = f"{parent.key}/{trial.phase}/{trial.number}", f"trial {trial.number}"
            transfer = []
            if trial.phase == "confirm":
                name = f"confirm {trial.arm}, seed {trial.seed}"
            elif trial.phase == "ablate":
                name = f"{trial.arm} on {trial.dataset}, seed {trial.seed}"
                key += f"/{run.run_id}"  # another run would have other parameters
                tags |= {"arm": str(trial.arm), "scored_on": trial.test}
                tags["layouts"] = ", ".join(trial.layouts)
                if trial.test != run.dataset:
                    transfer = _scores("transfer", trial.test, evaluations[run.run_id])
            yield replace(
                entry,
                key=key,
                name=name,
                status=_STATUS[trial.state],
                tags=entry.tags | tags,
                scores=entry.scores + transfer,
            )


def run_entry(run: Run, evaluations: list[Evaluation]) -> MlflowRun:
    settings = {key: each for key, each in run.config.settings.items() if key != "data.size"}
    return MlflowRun(
        key=f"{run.run_id}/{run.started.timestamp():.3f}",
        name=f"{run.solver}, seed {run.seed}",
        status=_STATUS[run.status],
        started=run.started,
        updated=run.updated,
        params={"solver": run.solver, "dataset": run.dataset, "seed": run.seed} | settings,
        tags={"run_id": run.run_id, "error": run.cause[:1000]},
        scores=_scores("final", run.dataset, evaluations),
        run_id=run.run_id,
    )


def _scores(prefix: str, dataset: str, evaluations: list[Evaluation]) -> list[Metric]:
    return [
        Metric(
            run_id=each.run_id,
            step=each.step,
            name=f"{prefix}/{each.split}/{each.layout}",
            value=each.correct / each.n,
            time=each.time,
        )
        for each in evaluations
        if each.dataset == dataset and each.n  # a run may have trained on a whole layout
    ]
