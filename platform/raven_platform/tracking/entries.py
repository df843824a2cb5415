"""What each MLflow run should hold, as a pure function of the Parquet rows."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from datetime import datetime
from typing import Any

from raven_reports.report import report_files
from raven_reports.schema import Row
from raven_reports.study import StudyRecord
from raven_solvers.training.spec import content_name

_STATUS = {
    "running": "RUNNING",
    "partial": "RUNNING",
    "complete": "FINISHED",
    "pruned": "KILLED",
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
    chosen = study.arms().get(row["chosen_arm"], [])
    tested = {each["run_id"] for each in study.test_scorings()}
    complete = [trial for trial in chosen if trial["state"] == "complete"]
    states = {trial["state"] for trial in study.trials}
    if states == {"failed"}:
        status = "FAILED"
    else:
        ended = (
            complete
            and "running" not in states
            and all(each["run_id"] in tested for each in complete)
        )
        status = "FINISHED" if ended else "RUNNING"
    times = [row["created"], *(run["updated"] for run in study.runs.values())]
    return Entry(
        key=f"{row['study_id']}/{row['created'].timestamp():.3f}",
        name=f"{row['study']} ({row['dataset'].partition('@')[0]}, {declared['profile']})",
        status=status,
        started=row["created"],
        updated=max(times),
        params={"solver": declared["solver"], "dataset": row["dataset"], **declared["fixed"]},
        tags={"study_id": row["study_id"], "chosen": row["chosen_arm"] or ""},
        scores=[],
        files=report_files(study) | {"declaration.json": json.dumps(declared, indent=2)},
    )


def trial_entries(study: StudyRecord, parent: Entry) -> Iterator[Entry]:
    for trial in study.trials:
        if run := study.runs.get(trial["run_id"]):
            searching = trial["phase"] == "search"
            entry = run_entry(
                run, [each for each in study.evaluations if each["run_id"] == run["run_id"]]
            )
            yield replace(
                entry,
                key=f"{parent.key}/{trial['phase']}/{trial['number']}",
                name=f"trial {trial['number']}"
                if searching
                else f"confirm {trial['arm']}, seed {trial['seed']}",
                status=_STATUS[trial["state"]],
                tags=entry.tags | {name: trial[name] for name in ("study_id", "phase", "state")},
            )


def run_entry(run: Row, evaluations: list[Row]) -> Entry:
    config = json.loads(run["config"])
    settings = {
        f"{part}.{name}": value
        for part in ("model", "train")
        for name, value in config[part].items()
    }
    scores = [
        {
            "name": f"final/{each['split']}/{each['layout']}",
            "value": each["correct"] / each["n"],
            "step": each["step"],
            "time": each["time"],
        }
        for each in evaluations
        if each["dataset"] == run["dataset"]
    ]
    return Entry(
        key=f"{run['run_id']}/{run['started'].timestamp():.3f}",
        name=f"{run['solver']}, seed {run['seed']}",
        status=_STATUS[run["status"]],
        started=run["started"],
        updated=run["updated"],
        params={name: run[name] for name in ("solver", "dataset", "seed")} | settings,
        tags={"run_id": run["run_id"], "error": (run["error"] or "").partition("\n")[0][:1000]},
        scores=scores,
        run_id=run["run_id"],
    )
