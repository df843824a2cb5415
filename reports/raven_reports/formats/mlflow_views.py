"""Derive the saved views with which MLflow's page opens on accuracies and searched settings.

MLflow keeps a saved view as a tag of the experiment. Its form is the one that the page itself
saves, which is no public interface, so a test opens it in a browser.
"""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from raven_reports.formats.mlflow_runs import KIND, TEST, VALIDATION, study_name
from raven_reports.store.study import StudyRecord

VIEW_TAG = "mlflow.sharedViewState."  # before a view's key, which for a study is its id
OVERVIEW = "studies"
_MAX_SETTINGS = 20  # a tag has a limited length, and a page a limited width
_CURVES = ("val/accuracy", "val/loss", "train/accuracy", "loss/total")


def view_path(experiment_id: str, key: str) -> str:
    """Return what follows a server's address in the link to a view."""
    # Without a workflow, the page opens on traces of language models.
    query = f"workflowType=machine_learning&viewStateShareKey={key}"
    return f"/#/experiments/{experiment_id}/runs?{query}"


def overview_view() -> str:
    """Return the view of the studies and single runs, the latest first."""
    state = _table(f"tags.{KIND} != 'trial'", [f"tags.`{x}`" for x in ("best", "failed")])
    return _saved("All studies", datetime.fromtimestamp(0, UTC), state)


def study_view(study: StudyRecord) -> str:
    """Return the view of a study's row and its trials, with the best on validation first."""
    varied = _varied_settings(study)[:_MAX_SETTINGS]
    columns = [f"params.`{key}`" for key in varied]
    if study.is_ablation:
        columns, axes = ["params.`arm`", "params.`seed`", *columns], ["seed", "arm"]
    else:
        columns, axes = [*columns, "tags.`state`"], varied
    # In any order but that of time, the page lists trials and does not fold them into their study.
    state = _table(f"tags.study_id = '{study.study_id}'", columns) | _charts(axes)
    state["orderByKey"] = f"metrics.`{VALIDATION}`"
    return _saved(f"{study_name(study)}, {study.study_id[:8]}", study.row.created, state)


def _varied_settings(study: StudyRecord) -> list[str]:
    if not study.is_ablation:
        return list(study.sweep.space)
    stated = [key for arm in study.ablation.arms for key in arm.changes]
    tuned = [key for trial in study.trials for key in trial.params]
    return [key for key in dict.fromkeys(stated + tuned) if key.startswith(("model.", "train."))]


def _table(search: str, columns: Sequence[str]) -> dict[str, Any]:
    scores = [f"metrics.`{name}`" for name in (VALIDATION, TEST)]
    shown = [*scores, *columns, "attributes.`Dataset`"]
    widths = {each: max(90, 7 * len(each.split("`")[1]) + 25) for each in shown[:-1]}
    return {
        "searchFilter": search,
        "orderByAsc": False,
        "selectedColumns": shown,
        "columnOrder": shown,
        "columnWidths": widths | {"params.`arm`": 170, "tags.`best`": 170},
    }


def _charts(axes: Sequence[str]) -> dict[str, Any]:
    """Put parallel coordinates and the main curves first. The page adds all other metrics."""
    parallel = {
        "type": "PARALLEL",
        "selectedParams": axes,
        "selectedMetrics": [VALIDATION],
        "showAllRuns": True,
    }
    curves = [
        {"type": "LINE", "metricKey": name, "displayName": name, "xAxisKey": "step"}
        for name in _CURVES
    ]
    sections: dict[str, Sequence[dict[str, Any]]] = {"Settings": [parallel], "Curves": curves}
    return {
        "isAccordionReordered": True,
        "compareRunSections": [
            {"uuid": name, "name": name, "display": True, "isReordered": True, "columns": count}
            for name, count in (("Settings", 1), ("Curves", 2))
        ],
        "compareRunCharts": [
            chart | {"uuid": f"{name}-{at}", "metricSectionId": name}
            for name, charts in sections.items()
            for at, chart in enumerate(charts)
        ],
    }


def _saved(name: str, created: datetime, state: dict[str, Any]) -> str:
    millis = round(1000 * created.timestamp())
    return json.dumps({"name": name, "createdAt": millis, "state": json.dumps(state)})
