"""Decide what a merge takes of another workspace's runs and scorings, and store that.

A result that is stored here never changes. Scores are taken only if they are of the weights that
are here afterwards, and every other scoring of test leaves a record.
"""

from collections import defaultdict
from collections.abc import Container
from dataclasses import replace

from raven_reports.store.incoming import Incoming
from raven_reports.store.results import Results, Scored, scored_key
from raven_reports.store.rows import Evaluation, Run
from raven_reports.store.schema import TableName
from raven_reports.store.uncounted import is_of_test, put_record, record_key, scoring_key


class RunMerge:
    """Sorts the incoming runs into those that are taken, the same, or differing.

    `finished_here` names the runs whose final weights are here, and that come without any.
    """

    def __init__(self, ours: Results, theirs: Incoming, finished_here: Container[str]) -> None:
        self._ours, self._theirs = ours, theirs
        self.held = {run.run_id: run for run in ours.runs(theirs.runs)}
        self.taken: list[str] = []  # new here, or further on than ours
        self.same: list[str] = []
        self.differing: list[str] = []  # trained here too, with another outcome, which stays
        for run_id, run in theirs.runs.items():
            own = self.held.get(run_id)
            if own and own.is_settled:
                if run.is_settled:
                    (self.same if self._is_same(own, run) else self.differing).append(run_id)
            elif run_id in finished_here or self._has_other_scores(run_id):
                self.differing.append(run_id)
            elif not own or _is_further(run, own):
                self.taken.append(run_id)
        self.scorings: list[str] = []
        self.predictions: list[str] = []
        self._sort_scorings()
        known = {*map(scoring_key, ours.tables.keys("evaluations")), *self.scorings}
        self.records = list(
            {
                scoring_key(key): key
                for key in theirs.evaluations
                if is_of_test(key) and scoring_key(key) not in known
            }.values()
        )

    @property
    def changed_ids(self) -> set[str]:
        keys = *self.scorings, *self.predictions
        return {*self.taken, *(key.partition("-")[0] for key in keys)}

    @property
    def n_test_scorings(self) -> int:
        """Count the scorings of test that the workspace has more than before."""
        tables = self._ours.tables
        new = (x for x in self.scorings if not tables.keys("evaluations", record_key(x)))
        return len(self.records) + sum(map(is_of_test, new))

    def put_run(self, run_id: str) -> None:
        """Store a run in the order of training, so that its row claims only what is there."""
        for table in ("metrics", "evaluations"):
            self._copy(table, run_id)
        self._ours.put_run(self._theirs.runs[run_id])

    def put_scorings(self) -> None:
        for key in self.predictions:
            self._copy("predictions", key)
        for key in self.scorings:
            self._copy("evaluations", key)
        for key in self.records:
            put_record(self._ours.tables, key, (x.encode() for x in self._theirs.evaluations[key]))

    def _copy(self, table: TableName, key: str) -> None:
        if (rows := self._theirs.results.tables.read(table, key)) is not None:
            self._ours.tables.put_table(table, key, rows)

    def _is_same(self, own: Run, run: Run) -> bool:
        """Tell whether one is a copy of the other, or both trained to the very same numbers."""
        if own.status != run.status or own.val_accuracy != run.val_accuracy:
            return False
        if own.status == "diverged" or own.updated == run.updated:
            return True
        ours, theirs = (x.curve(run.run_id, "val/loss") for x in (self._ours, self._theirs.results))
        return bool(ours) and ours == theirs

    def _has_other_scores(self, run_id: str) -> bool:
        """Tell whether scores are here that outlived their run's row, and are not theirs."""
        keys = self._ours.tables.keys("evaluations", run_id)
        incoming = self._theirs.evaluations
        return not all(key in incoming for key in keys) or (
            run_id in keys and _trained(self._ours.validation(run_id)) != _trained(incoming[run_id])
        )

    def _sort_scorings(self) -> None:
        alike, stored = {*self.taken, *self.same}, set(self._ours.tables.keys("evaluations"))
        by_scored: dict[Scored, list[str]] = defaultdict(list)
        # The earliest goes first, since it is the one that counts.
        for key, rows in sorted(self._theirs.evaluations.items(), key=lambda x: x[1][0].time):
            if "-" in key and key == scoring_key(key) and rows[0].run_id in alike:
                by_scored[Scored.of(rows[0])].append(key)
        for scored, keys in by_scored.items():
            new = [key for key in keys if key not in stored]
            name = scored_key(scored)
            lacks_answers = name not in self._ours.tables.keys("predictions", name)
            lacks_answers = lacks_answers and self._theirs.results.has_predictions(scored)
            if (new or lacks_answers) and self._admits(scored, self._theirs.evaluations[keys[0]]):
                self.scorings += new
                self.predictions += [name] if lacks_answers else []
        # A study stores answers on validation without a scoring, since training has made one.
        for run_id in sorted(alike):
            own = Scored(run_id, self._theirs.runs[run_id].dataset, "val")
            is_new = own not in by_scored and self._theirs.results.has_predictions(own)
            if is_new and not (self._ours.has_predictions(own) or self._ours.first_scoring(own)):
                self.predictions.append(scored_key(own))

    def _admits(self, scored: Scored, first: list[Evaluation]) -> bool:
        """Tell whether their first scoring can be ours, without displacing one that is here."""
        ours, own = self._ours, self.held.get(scored.run_id)
        if stored := ours.first_scoring(scored):
            return stored == first
        if ours.has_predictions(scored):  # of a scoring or a merge that was cut short
            answers = (x.predictions(scored) for x in (ours, self._theirs.results))
            mine, theirs = ([replace(row, rules=()) for row in each] for each in answers)
            return mine == theirs
        # Reports take a run's earliest score on validation for its own.
        return not (
            own and own.is_settled and scored.split == "val" and first[0].time < own.updated
        )


def _trained(rows: list[Evaluation]) -> list[Evaluation]:
    """Return a run's own validation as its training left it."""
    return [replace(row, composed=None) for row in rows]


def _is_further(run: Run, own: Run) -> bool:
    if run.is_settled or run.steps > own.steps:
        return True
    return (run.started, run.steps) == (own.started, own.steps) and run.updated > own.updated
