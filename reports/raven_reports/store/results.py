"""Query and write a workspace's results by column, in typed rows."""

import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import pyarrow as pa

from raven_reports.store.folder import Folder
from raven_reports.store.index import Index
from raven_reports.store.packed import PackedTables, contents_of, is_packed, write_packed
from raven_reports.store.parquet import SUFFIX, Tables
from raven_reports.store.rows import Evaluation, Metric, Prediction, Run, StudyRow, Trial, TypedRow
from raven_reports.store.schema import SCHEMAS, TableName
from raven_reports.store.uncounted import UNCOUNTED

Typed = TypeVar("Typed", bound=TypedRow)

# A run's own row is last, so that a removal which is cut short can be repeated.
_OF_A_RUN: tuple[TableName, ...] = ("predictions", "evaluations", "metrics", "runs")


class Scored(NamedTuple):
    """Names a run and the split of a dataset that it is scored on."""

    run_id: str
    dataset: str
    split: str

    @classmethod
    def of(cls, row: Evaluation) -> "Scored":
        return cls(row.run_id, row.dataset, row.split)


class Results:
    """Reads and writes the six tables of a workspace, whether they are live or packed.

    Example:
        >>> results = Results.at(Folder.at("workspace/results"))
        >>> [trial.value for trial in results.trials(results.studies()[0].study_id)]
    """

    def __init__(self, tables: Tables) -> None:
        self.tables, self.folder = tables, tables.folder

    @classmethod
    def at(cls, folder: Folder) -> "Results":
        return cls(PackedTables(folder) if is_packed(folder) else Tables(folder))

    def snapshot(self) -> "Results":
        """Return a view for one pass of reading, which lists each table at most once."""
        return self if self.tables.is_snapshot else Results(Tables(self.folder, is_snapshot=True))

    @cached_property
    def index(self) -> Index:
        return Index(self.tables)

    def table(self, name: TableName) -> pa.Table:
        """Return a whole table with its columns as they are stored."""
        parts = (rows.cast(SCHEMAS[name]) for _, rows in contents_of(self.tables, name))
        return pa.concat_tables([SCHEMAS[name].empty_table(), *parts])

    def pack(self, folder: Folder) -> None:
        """Write all the tables into `folder` in the packed form, replacing any that are there."""
        write_packed(folder, partial(contents_of, self.tables))

    def merge_into_pack(self, folder: Folder, keeps_labels: Callable[[str], bool]) -> None:
        """Add all the tables to the packed results in `folder`, or start them if it has none.

        Rows from here replace those of the same study, trial, run or scoring. Predictions lose
        their rules and targets unless `keeps_labels` is true of their dataset, and most scores.
        """
        has_pack = any(folder.size(table + SUFFIX) is not None for table in SCHEMAS)
        packed = PackedTables(folder)

        def merged(table: TableName) -> Iterator[tuple[str, pa.Table]]:
            content = dict(contents_of(packed, table)) if has_pack else {}
            for key, rows in contents_of(self.tables, table):
                if table == "predictions" and rows:
                    rows = _published(rows, has_labels=keeps_labels(rows["dataset"][0].as_py()))
                content[key] = rows
            return ((key, content[key]) for key in sorted(content))

        write_packed(folder, merged)

    def exists(self) -> bool:
        """Return whether the folder holds tables. Those of a newer format are refused."""
        return self.tables.exists()

    def create(self) -> None:
        """Make the tables that are missing, and migrate those of an earlier format."""
        self.tables.create()

    def studies(self, study_ids: Iterable[str] | None = None) -> list[StudyRow]:
        """Return these studies, or by default all, oldest first."""
        keys = self.tables.keys("studies") if study_ids is None else study_ids
        return sorted(self._rows(StudyRow, "studies", keys), key=lambda row: row.created)

    def study(self, study_id: str) -> StudyRow | None:
        return next(iter(self.studies([study_id])), None)

    def put_study(self, row: StudyRow) -> None:
        self._put("studies", row.study_id, [row])

    def trials(self, study_id: str) -> list[Trial]:
        """Return a study's trials, ordered by phase and number."""
        return self._rows(Trial, "trials", self.tables.keys("trials", f"{study_id}-"))

    def put_trial(self, trial: Trial) -> None:
        self._put("trials", trial_key(trial), [trial])

    def trials_without_study(self) -> dict[str, list[Trial]]:
        """Return, by their study's id, the trials of a merge or removal that has not ended."""
        ids = {key.partition("-")[0] for key in self.tables.keys("trials")}
        ids -= set(self.tables.keys("studies"))
        return {each: trials for each in sorted(ids) if (trials := self.trials(each))}

    def run_ids(self, prefix: str = "") -> list[str]:
        return self.tables.keys("runs", prefix)

    def runs(self, run_ids: Iterable[str]) -> list[Run]:
        """Return those of the runs that are stored, in the given order."""
        return self._rows(Run, "runs", run_ids)

    def run(self, run_id: str) -> Run | None:
        return next(iter(self.runs([run_id])), None)

    def put_run(self, run: Run) -> None:
        self._put("runs", run.run_id, [run])

    def metrics(self, run_id: str) -> list[Metric]:
        return self._rows(Metric, "metrics", [run_id])

    def curve(self, run_id: str, name: str) -> list[tuple[int, float]]:
        """Return the steps and values of one metric."""
        stored = self.tables.read("metrics", run_id, ["step", "name", "value"])
        rows = stored.to_pylist() if stored else []
        return [(row["step"], row["value"]) for row in rows if row["name"] == name]

    def curves(self, run_id: str) -> dict[str, dict[int, float]]:
        """Return the values of every metric, by its name and step."""
        stored = self.tables.read("metrics", run_id, ["step", "name", "value"])
        curves: dict[str, dict[int, float]] = {}
        for row in stored.to_pylist() if stored else []:
            curves.setdefault(row["name"], {})[row["step"]] = row["value"]
        return curves

    def put_metrics(self, run_id: str, metrics: Iterable[Metric]) -> None:
        self._put("metrics", run_id, metrics)

    def validation(self, run_id: str) -> list[Evaluation]:
        """Return the scores by layout that a complete run's training gave its best weights."""
        return self._rows(Evaluation, "evaluations", [run_id])

    def put_validation(self, run_id: str, rows: Iterable[Evaluation]) -> None:
        self._put("evaluations", run_id, rows)

    def has_history(self, run_id: str) -> bool:
        """Return whether both the run's metrics and its validation scores are stored."""
        return self.tables.has("metrics", run_id) and self.tables.has("evaluations", run_id)

    def evaluations(self, run_ids: Iterable[str]) -> dict[str, list[Evaluation]]:
        """Return all the scores of each run, on any data, oldest first."""
        by_run: dict[str, list[Evaluation]] = {run_id: [] for run_id in run_ids}
        keys = self.tables.keys("evaluations", *by_run) if by_run else []
        for row in sorted(self._rows(Evaluation, "evaluations", keys), key=lambda x: x.time):
            by_run[row.run_id].append(row)
        return by_run

    def first_scoring(self, scored: Scored) -> list[Evaluation]:
        """Return the rows, one for each layout, of the scoring that counts."""
        rows = self._rows(Evaluation, "evaluations", self._scoring_keys(scored))
        first = min((row.time for row in rows), default=None)
        return [row for row in rows if row.time == first]

    def add_scoring(self, rows: Sequence[Evaluation]) -> None:
        self._put("evaluations", f"{scored_key(Scored.of(rows[0]))}-{uuid.uuid4().hex[:8]}", rows)

    def correct_unchecked_scorings(self, rows: Sequence[Evaluation]) -> None:
        """Give these counts to earlier scorings that never looked for problems trained on."""
        for key in self._scoring_keys(Scored.of(rows[0])):
            earlier = self._rows(Evaluation, "evaluations", [key])[0]
            if earlier.left_out is None:
                self._put("evaluations", key, (replace(row, time=earlier.time) for row in rows))

    def has_predictions(self, scored: Scored) -> bool:
        return self.tables.has("predictions", scored_key(scored))

    def predictions(self, scored: Scored) -> list[Prediction]:
        return self._rows(Prediction, "predictions", [scored_key(scored)])

    def prediction_columns(self, scored: Scored, columns: list[str]) -> pa.Table | None:
        """Return some columns of the predictions in Arrow's form, or None if none are stored."""
        return self.tables.read("predictions", scored_key(scored), columns)

    def put_predictions(self, scored: Scored, rows: Iterable[Prediction]) -> None:
        self._put("predictions", scored_key(scored), rows)

    def is_scored(self, run_id: str) -> bool:
        """Return whether any score or prediction of the run is stored."""
        return any(self.tables.keys(table, run_id) for table in _OF_A_RUN[:2])

    def files_of_scoring(self, scored: Scored) -> str:
        """Return a shell pattern for the files of all scorings and predictions on that split."""
        return f"{self.folder}/*/{scored_key(scored)}*"

    def files_by_run(self, prefix: str) -> dict[str, list[str]]:
        """Return the paths in `folder` of all that is left of each run whose id starts so."""
        files: dict[str, list[str]] = {}
        for table in _OF_A_RUN:
            for key in self.tables.keys(table, prefix):
                files.setdefault(key.partition("-")[0], []).append(f"{table}/{key}{SUFFIX}")
        files.pop(UNCOUNTED, None)
        return files

    def _scoring_keys(self, scored: Scored) -> list[str]:
        return self.tables.keys("evaluations", f"{scored_key(scored)}-")

    def _rows(self, kind: type[Typed], table: TableName, keys: Iterable[str]) -> list[Typed]:
        files = self.tables.read_many(table, keys).values()
        return [kind.decode(row) for rows in files for row in rows.to_pylist()]

    def _put(self, table: TableName, key: str, rows: Iterable[TypedRow]) -> None:
        self.tables.put(table, key, (row.encode() for row in rows))


def _published(predictions: pa.Table, *, has_labels: bool) -> pa.Table:
    """Keep the scores that a gallery of wrong answers shows, since scores hardly compress."""
    columns = predictions.to_pydict()
    columns["scores"] = [
        [round(x, 2) for x in row] if row and has_labels and split == "val" and not right else None
        for row, split, right in zip(
            columns["scores"], columns["split"], columns["correct"], strict=True
        )
    ]
    if not has_labels:
        columns |= {"rules": [[]] * len(predictions), "target": [None] * len(predictions)}
    return pa.table(columns, SCHEMAS["predictions"])


def trial_key(trial: Trial) -> str:
    return f"{trial.study_id}-{trial.phase}-{trial.number:06}"


def scored_key(scored: Scored) -> str:
    return f"{scored.run_id}-{scored.dataset.rpartition('@')[2]}-{scored.split}"
