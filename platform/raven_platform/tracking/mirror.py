"""Copy Parquet to MLflow. A pass writes only what differs, and may be repeated or cut short."""

import math
import sqlite3
from collections.abc import Collection
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from shlex import quote
from tempfile import TemporaryDirectory

from filelock import FileLock
from mlflow import MlflowClient
from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, Run, RunTag, ViewType
from mlflow.store.db.utils import _initialize_tables
from sqlalchemy import create_engine

from raven_platform.errors import WorkError
from raven_platform.tracking.artifacts import artifacts_of
from raven_platform.tracking.process import REMOVED
from raven_platform.tracking.server import (
    database_path,
    mirror_folder,
    own_tracking_uri,
    sqlite_uri,
    tracking_uri,
)
from raven_platform.workspace.lock import ids_in_use
from raven_platform.workspace.workspace import Workspace
from raven_reports.formats.mlflow_runs import (
    TEST,
    VALIDATION,
    MlflowRun,
    Score,
    run_entry,
    study_entry,
    trial_entries,
)
from raven_reports.formats.mlflow_views import OVERVIEW, VIEW_TAG, overview_view, study_view
from raven_reports.store import Results, StudyRecord, variant_of

EXPERIMENT = "raven-platform"
_KEY, _DIGEST, _LAST_STEP = "mirror.key", "mirror.digest", "mirror.step"


class Mirror:
    """Brings the MLflow runs of a workspace's studies and single runs up to date."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._folder = workspace, mirror_folder(workspace)

    def sync(self, ids: Collection[str] | None = None, *, are_running: bool = False) -> str:
        """Mirror the studies and single runs with these ids, or all. Return the experiment's id.

        With `are_running`, they count as running even if their driver has not started yet.
        """
        with FileLock(self._folder / ".locks" / "mlflow.lock"):
            self._open()
            self._save_view(OVERVIEW, overview_view())
            running = ids_in_use(self._workspace).union(ids if ids and are_running else ())
            self._results = results = self._workspace.results.snapshot()
            if ids is None or REMOVED in ids:
                self._drop_removed()
            studies = [StudyRecord(results, row) for row in results.studies(ids)]
            for study in studies:
                self._sync_study(study, running)
            in_studies = {trial.run_id for study in studies for trial in study.trials}
            run_ids = results.run_ids() if ids is None else ids
            for run in results.runs(each for each in run_ids if each not in in_studies):
                # `platform train` may be asked for a run that a study has already mirrored.
                known = self._find(run.run_id)
                if known or not self._find(run.run_id, tag="run_id"):
                    scores = results.evaluations([run.run_id])[run.run_id]
                    self._write(run_entry(run, scores, is_running=run.run_id in running), known)
        return self._experiment_id

    def _open(self) -> None:
        artifacts = None
        if not own_tracking_uri():
            self._create_database()
            artifacts = (self._folder / "mlflow-artifacts").as_uri()
        self._client = MlflowClient(tracking_uri(self._workspace))
        experiment = self._client.get_experiment_by_name(EXPERIMENT)
        if experiment and experiment.lifecycle_stage == "deleted":
            raise _deleted(experiment.experiment_id, self._workspace)
        self._tags: dict[str, str] = dict(experiment.tags) if experiment else {}
        if artifacts and experiment and experiment.artifact_location != artifacts:
            self._follow_move(experiment.artifact_location, artifacts)
        self._experiment_id: str = (
            experiment.experiment_id
            if experiment
            # The tag opens the page on training runs, and not on traces of language models.
            else self._client.create_experiment(
                EXPERIMENT, artifacts, {"mlflow.experimentKind": "custom_model_development"}
            )
        )

    def _follow_move(self, old: str, new: str) -> None:
        """Rewrite MLflow's absolute paths, or a copied workspace would write into the original."""
        engine = create_engine(sqlite_uri(database_path(self._workspace)))
        with engine.begin() as connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                connection.exec_driver_sql(
                    f"UPDATE {table} SET {column} = replace({column}, ?, ?)", (old, new)
                )
        engine.dispose()

    def _create_database(self) -> None:
        """Set the database up under another name, since MLflow cannot open a half-made one."""
        path = database_path(self._workspace)
        if not path.exists():
            draft = path.with_name(".mlflow.draft")
            for leftover in path.parent.glob(f"{draft.name}*"):  # of a pass that was killed
                leftover.unlink()
            engine = create_engine(sqlite_uri(draft))
            _initialize_tables(engine)
            engine.dispose()
            draft.rename(path)
        # MLflow would go on trying a damaged file for minutes.
        with closing(sqlite3.connect(path)) as connection:
            connection.execute("SELECT count(*) FROM sqlite_master")

    def _drop_removed(self) -> None:
        """Delete the MLflow runs whose study or run has left the workspace.

        The user's own server may hold other workspaces' too, so there only those in `removed/` go.
        """
        present, removed = _keys_in(self._results), set[str]()
        for name in self._workspace.removed.names() if own_tracking_uri() else ():
            removed |= _keys_in(Results.at(self._workspace.removed / name / "results"))
        for run in self._search(_KEY, "", ViewType.ACTIVE_ONLY):
            tags = run.data.tags
            keys = {"/".join(tags[_KEY].split("/")[:2])}
            if "run_id" in tags:
                keys.add(_key(tags["run_id"], run.info.start_time))
            gone = keys - present
            if tags[_KEY] == REMOVED or (gone & removed if own_tracking_uri() else gone):
                # MLflow keeps a deleted run, which must not pass for one that is trained anew.
                self._client.set_tag(run.info.run_id, _KEY, REMOVED)
                self._client.delete_run(run.info.run_id)
                view = VIEW_TAG + tags.get("study_id", "")
                if "run_id" not in tags and self._tags.pop(view, "") != "":
                    self._client.delete_experiment_tag(self._experiment_id, view)

    def _sync_study(self, study: StudyRecord, running: set[str]) -> None:
        parent = study_entry(study, running)
        known = self._find(parent.key)
        parent_id = self._write(parent, known, study=study)
        for entry in trial_entries(study, parent):
            self._write(entry, known, parent_id=parent_id)
        self._save_view(study.study_id, study_view(study))

    def _save_view(self, key: str, view: str) -> None:
        if self._tags.get(VIEW_TAG + key) != view:
            self._client.set_experiment_tag(self._experiment_id, VIEW_TAG + key, view)

    def _find(self, prefix: str, tag: str = _KEY) -> dict[str, Run]:
        runs = self._search(tag, prefix, ViewType.ALL)
        return {run.data.tags[_KEY]: run for run in runs if run.data.tags[_KEY] != REMOVED}

    def _search(self, tag: str, prefix: str, view: int) -> list[Run]:
        found: list[Run] = []
        token = None
        while True:
            page = self._client.search_runs(
                [self._experiment_id],
                f"tags.`{tag}` LIKE '{prefix}%'",
                view,
                page_token=token,
            )
            found += page
            if not (token := page.token):
                return found

    def _write(
        self,
        entry: MlflowRun,
        known: dict[str, Run],
        *,
        parent_id: str | None = None,
        study: StudyRecord | None = None,
    ) -> str:
        client = self._client
        nesting = {"mlflow.parentRunId": parent_id} if parent_id else {}
        run = known.get(entry.key) or client.create_run(
            self._experiment_id, _millis(entry.started), {_KEY: entry.key, **nesting}, entry.name
        )
        mlflow_id: str = run.info.run_id
        if run.data.tags.get(_DIGEST) == entry.digest or run.info.lifecycle_stage == "deleted":
            return mlflow_id
        # A store of files would double a point that is logged again.
        last = int(run.data.tags.get(_LAST_STEP, -1))
        curves = self._results.metrics(entry.run_id) if entry.run_id else []
        points = [Metric(x.name, x.value, _millis(x.time), x.step) for x in curves if x.step > last]
        client.log_batch(
            mlflow_id,
            points + _changed_scores(entry, run),
            [
                Param(key, str(value))
                for key, value in entry.params.items()
                if key not in run.data.params
            ],
            [
                RunTag(key, value)
                for key, value in entry.tags.items()
                if value or key in run.data.tags
            ],
        )
        if points:
            client.set_tag(mlflow_id, _LAST_STEP, max(point.step for point in points))
        if datasets := _new_datasets(entry, run):
            client.log_inputs(mlflow_id, datasets)
        if files := artifacts_of(entry, self._workspace, study):
            with TemporaryDirectory() as folder:
                for name, content in files.items():
                    Path(folder, name).write_bytes(content)
                client.log_artifacts(mlflow_id, folder)
        if entry.status == "RUNNING":
            client.update_run(mlflow_id, entry.status)
        else:
            client.set_terminated(mlflow_id, entry.status, _millis(entry.updated))
        client.set_tag(mlflow_id, _DIGEST, entry.digest)  # last, so a pass cut short is redone
        return mlflow_id


def _deleted(experiment_id: str, workspace: Workspace) -> WorkError:
    store = "" if own_tracking_uri() else f"MLFLOW_TRACKING_URI={quote(tracking_uri(workspace))} "
    return WorkError(
        f"the experiment {EXPERIMENT} was deleted in MLflow, which keeps its name taken. Bring it "
        f"back with `{store}mlflow experiments restore --experiment-id {experiment_id}`"
    )


def _changed_scores(entry: MlflowRun, run: Run) -> list[Metric]:
    """Return the scores that MLflow lacks, with the present time, since it shows the latest."""
    shown, now = run.data.metrics, _millis(datetime.now(UTC))
    changed = [x for x in entry.scores if shown.get(x.name) != x.value]
    # A metric cannot be deleted, so one that no longer stands becomes NaN.
    for name in {VALIDATION, TEST} - {each.name for each in entry.scores}:
        if not math.isnan(shown.get(name, math.nan)):
            changed.append(Score(name, math.nan))
    return [Metric(each.name, each.value, now, each.step) for each in changed]


def _new_datasets(entry: MlflowRun, run: Run) -> list[DatasetInput]:
    inputs = run.inputs.dataset_inputs if run.inputs else []
    logged = {f"{each.dataset.name}@{each.dataset.digest}" for each in inputs}
    return [
        DatasetInput(
            Dataset(variant_of(name), name.rpartition("@")[2], "code", "{}"),
            [InputTag("mlflow.data.context", use)],
        )
        for name, use in entry.datasets.items()
        if name not in logged
    ]


def _keys_in(results: Results) -> set[str]:
    """Return the keys that the studies and runs have in MLflow, or would have on their own."""
    return {
        *(_key(row.study_id, _millis(row.created)) for row in results.studies()),
        *(_key(run.run_id, _millis(run.started)) for run in results.runs(results.run_ids())),
    }


def _key(identity: str, millis: int) -> str:
    return f"{identity}/{millis / 1000:.3f}"


def _millis(time: datetime) -> int:
    return round(time.timestamp() * 1000)
