"""Move the rows of a run or a study out of the tables, into a folder of the same form.

The order is such that every report is true at every moment, and that a removal which is cut short
can still be found by its name or id, and finished.
"""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import PurePosixPath

from raven_reports.store.folder import Folder
from raven_reports.store.parquet import SUFFIX
from raven_reports.store.results import Results, trial_key
from raven_reports.store.rows import Trial
from raven_reports.store.uncounted import is_of_test, put_record


def reopen_trials(results: Results, trials: Iterable[Trial], aside: Folder) -> None:
    """Make these trials unfinished, so that their numbers go and their study trains them anew."""
    for trial in trials:
        if (reopened := replace(trial, state="running", value=None, step=0)) != trial:
            results.folder.copy(f"trials/{trial_key(trial)}{SUFFIX}", aside)
            results.put_trial(reopened)


def scorings_of_test(results: Results, run_ids: list[str]) -> list[str]:
    """Return the keys of these runs' scorings of test."""
    return list(filter(is_of_test, results.tables.keys("evaluations", *run_ids) if run_ids else ()))


def move_run(results: Results, run_id: str, aside: Folder) -> None:
    """Move all of a run's rows, and leave a record of each time that it was scored on test."""
    for path in results.files_by_run(run_id).get(run_id, ()):
        if path.startswith("evaluations/") and is_of_test(key := PurePosixPath(path).stem):
            put_record(results.tables, key, results.tables.get("evaluations", key))
        results.folder.move(path, aside)


def move_study_row(results: Results, study_id: str, aside: Folder) -> None:
    """Take a study out of all reports in one step. Its trials stay, and still name its runs."""
    if results.tables.has("studies", study_id):
        results.folder.move(f"studies/{study_id}{SUFFIX}", aside)


def move_trials(results: Results, trials: Iterable[Trial], aside: Folder) -> None:
    """Move the latest first, so that those which are left are a state that a study can resume."""
    for trial in sorted(trials, key=lambda each: (each.phase == "search", -each.number)):
        results.folder.move(f"trials/{trial_key(trial)}{SUFFIX}", aside)
