"""Read another workspace's rows for a merge, and refuse any whose ids are not of our making.

Ids become the names of files, now or when the rows are next used, so they must be plain hashes.
"""

import re
from collections.abc import Iterable
from typing import get_args

from raven_reports.store.folder import StorageError
from raven_reports.store.packed import contents_of
from raven_reports.store.results import Results, Scored, scored_key
from raven_reports.store.rows import Evaluation, Phase
from raven_reports.store.uncounted import UNCOUNTED, scoring_key

_ID = "[0-9a-f]{12,16}"
_OF_A_SCORING = f"{_ID}-{_ID}-(train|val|test)-[0-9a-f]{{8}}"


class Incoming:
    """Holds the other workspace's studies, trials, runs and scores. Its bulky rows stay there."""

    def __init__(self, results: Results) -> None:
        self.results = results = results.snapshot()
        try:
            # A study may be running there, so whatever refers to a row is read before that row.
            self.studies = results.studies()
            self.trials = {row.study_id: results.trials(row.study_id) for row in self.studies}
            self.runs = {run.run_id: run for run in results.runs(results.run_ids())}
            self.evaluations = {
                key: [Evaluation.decode(row) for row in rows.to_pylist()]
                for key, rows in contents_of(results.tables, "evaluations")
                if rows
            }
            self._check()
        except StorageError:
            raise
        except (KeyError, TypeError, ValueError, AttributeError) as error:
            raise StorageError(f"{results.folder} holds rows that are not ours: {error}") from error

    def _check(self) -> None:
        for row in self.studies:
            _require([row.study_id], datasets=[row.dataset])
            for trial in self.trials[row.study_id]:
                ids = trial.run_id, trial.sweep, *trial.replaced
                _require(ids, datasets=[trial.test] if trial.test else [])
                _match("|".join(get_args(Phase)), trial.phase)
        for run in self.runs.values():
            start = run.config.train.get("start_from") or None
            _require([run.run_id, run.first_stage_id, start], datasets=[run.dataset])
        for key, rows in self.evaluations.items():
            _match(f"{_ID}|({UNCOUNTED}-)?{_OF_A_SCORING}", key)
            for each in rows:
                _require([each.run_id], datasets=[each.dataset])
                _match(f"train|val|test|{UNCOUNTED}", each.split)
                is_scoring = "-" in key and key == scoring_key(key)
                start = scored_key(Scored.of(each)) if is_scoring else each.run_id
                _match(f"{start}.*", scoring_key(key))


def _require(ids: Iterable[str | None], datasets: Iterable[str]) -> None:
    for each in (*ids, *(dataset.rpartition("@")[2] for dataset in datasets)):
        if each is not None:
            _match(_ID, each)


def _match(pattern: str, text: str) -> None:
    if not re.fullmatch(pattern, text):
        raise ValueError(f"{text[:80]!r} is no name that this program gives")
