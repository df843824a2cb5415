"""What each MLflow run should hold, as a pure function of the Parquet rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from raven_reports.analysis.experiment import Experiment, variant_of
from raven_reports.report.write import summary_files
from raven_reports.store.schema import Row
from raven_reports.store.study import StudyRecord
from raven_solvers.training.spec import content_name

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
class Entry:
    key: str  # finds the MLflow run again, also on a server that several workspaces share
    name: str
    status: str
    started: datetime
    updated: datetime
    params: dict[str, Any]  # MLflow never lets these change
    tags: dict[str, Any]
    scores: list[Row]  # like rows of `metrics`
    run_id: str | None = None  # whose curves to copy
    files: dict[str, str] = field(default_factory=dict)

    @property
    def digest(self) -> str:
        return content_name(json.dumps(vars(self), default=str))


def study_entry(study: StudyRecord) -> Entry:
    declared, row = study.declaration, study.row
    experiment = Experiment(study)
    if study.is_ablation:  # its arms and its reference may change, so they are no parameters
        params = {"kind": "ablation", "profile": declared["profile"]}
        tags = {"reference": declared["reference"]}
    else:
        params = {"solver": declared["solver"], "dataset": row["dataset"], **declared["fixed"]}
        tags = {"chosen": row["chosen_arm"] or ""}
    times = [row["created"], *(run["updated"] for run in study.runs.values())]
    return Entry(
        key=f"{row['study_id']}/{row['created'].timestamp():.3f}",
        name=f"{row['study']} ({variant_of(row['dataset'])}, {declared['profile']})",
        status=_study_status(experiment),
        started=row["created"],
        updated=max(times),
        params=params,
        tags={"study_id": row["study_id"], **tags},
        scores=[],
        files=summary_files(study) | {"declaration.json": json.dumps(declared, indent=2)},
    )


def _study_status(experiment: Experiment) -> str:
    study = experiment.study
    trials = experiment.trials() if study.is_ablation else study.trials
    states = {trial["state"] for trial in trials}
    if states == {"failed"}:
        return "FAILED"
    scores = [group.score(validation=not study.scores_test) for group in experiment.groups()]
    is_scored = any(each.n for each in scores) and not any(each.n_missing for each in scores)
    return "FINISHED" if is_scored and "running" not in states else "RUNNING"


def trial_entries(study: StudyRecord, parent: Entry) -> Iterator[Entry]:
    evaluations = study.evaluations(study.trials)
    for trial in study.trials:
        if run := study.runs.get(trial["run_id"]):
            entry = run_entry(run, evaluations[run["run_id"]])
            tags = {name: trial[name] for name in ("study_id", "phase", "state")}
            key = f"{parent.key}/{trial['phase']}/{trial['number']}"
            name, transfer = f"trial {trial['number']}", []
            if trial["phase"] == "confirm":
                name = f"confirm {trial['arm']}, seed {trial['seed']}"
            elif trial["phase"] == "ablate":
                params = json.loads(trial["params"])
                name = f"{trial['arm']} on {params['dataset']}, seed {trial['seed']}"
                key += f"/{run['run_id']}"  # another run would have other parameters
                tags |= {"arm": trial["arm"], "scored_on": params["test"]}
                tags["layouts"] = ", ".join(params["layouts"])
                if params["test"] != run["dataset"]:
                    transfer = _scores("transfer", params["test"], evaluations[run["run_id"]])
            yield replace(
                entry,
                key=key,
                name=name,
                status=_STATUS[trial["state"]],
                tags=entry.tags | tags,
                scores=entry.scores + transfer,
            )


def _scores(prefix: str, dataset: str, evaluations: list[Row]) -> list[Row]:
    return [
        {
            "name": f"{prefix}/{each['split']}/{each['layout']}",
            "value": each["correct"] / each["n"],
            "step": each["step"],
            "time": each["time"],
        }
        for each in evaluations
        if each["dataset"] == dataset and each["n"]  # a run may have trained on a whole layout
    ]


def run_entry(run: Row, evaluations: list[Row]) -> Entry:
    config = json.loads(run["config"])
    settings = {
        f"{part}.{name}": value
        for part in ("model", "train")
        for name, value in config[part].items()
    }
    return Entry(
        key=f"{run['run_id']}/{run['started'].timestamp():.3f}",
        name=f"{run['solver']}, seed {run['seed']}",
        status=_STATUS[run["status"]],
        started=run["started"],
        updated=run["updated"],
        params={name: run[name] for name in ("solver", "dataset", "seed")} | settings,
        tags={"run_id": run["run_id"], "error": (run["error"] or "").partition("\n")[0][:1000]},
        scores=_scores("final", run["dataset"], evaluations),
        run_id=run["run_id"],
    )
