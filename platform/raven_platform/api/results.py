"""Read a workspace's results as DataFrames, and write reports and packed copies of them."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from raven_platform.api.calls import PathLike, location_of, public_call
from raven_platform.errors import InputError, suggestion
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.report.write import write_report
from raven_reports.store import (
    SCHEMAS,
    Folder,
    Run,
    StudyRecord,
    TableName,
    Trial,
    is_packed,
    load_studies,
)

if TYPE_CHECKING:  # pandas takes a while to import, and most commands need none
    from pandas import DataFrame


@dataclass(frozen=True, repr=False)
class StudyResults:
    """Gives the results of one study, as they stood when it was loaded."""

    record: StudyRecord
    report: str | None = None  # the folder that `run_study` wrote, as the driver names it

    def __repr__(self) -> str:
        return f"<results of study {self.record.name}, {self.study_id}>"

    @property
    def study_id(self) -> str:
        return self.record.study_id

    @property
    def trials(self) -> "DataFrame":
        """A row for each trial, with a column for each searched setting."""
        from raven_reports.analysis.frames import trials_frame

        with public_call():
            return trials_frame(self.record)

    @property
    def best_settings(self) -> dict[str, Any]:
        """The searched settings of a sweep's winner, ready to be passed as `overrides`."""
        return dict(self._winner()[0].params)

    @property
    def best_run_ids(self) -> list[str]:
        """The complete runs of a sweep's winner, one for each confirming seed."""
        return [trial.run_id for trial in self._winner() if trial.state == "complete"]

    @public_call()
    def comparison(self) -> "DataFrame":
        """Return each arm's test accuracy and its difference from the reference, as fractions."""
        from raven_reports.analysis.frames import comparison_frame

        return comparison_frame(self.record)

    @public_call()
    def write_report(self, out: PathLike) -> str:
        """Write the page, tables and figures into a folder within `out`, and return that folder."""
        return str(write_report(self.record, Folder.at(os.fspath(out))))

    def _winner(self) -> list[Trial]:
        with public_call():
            if winner := self.record.winner():
                return winner
        cause = "is an ablation" if self.record.is_ablation else "has not chosen its settings yet"
        raise InputError(f"study {self.record.name} {cause}; see its `trials` or `comparison()`")


@dataclass(frozen=True)
class WorkspaceResults:
    """Gives the tables, studies and runs of a workspace, or of a packed copy of one."""

    workspace: Workspace

    @public_call()
    def table(self, name: TableName) -> "DataFrame":
        """Return one of the six tables of docs/results.md."""
        if name not in SCHEMAS:
            raise InputError(f"no table is named {name}; {suggestion(name, SCHEMAS)}")
        return self.workspace.results.table(name).to_pandas()

    @public_call()
    def studies(self, name: str | None = None) -> list[StudyResults]:
        """Return all studies, or those with this name or id, oldest first."""
        results = self.workspace.results.snapshot()
        records = load_studies(results, name)
        if name is not None and not records:
            known = dict.fromkeys(each.study for each in results.index.studies())
            mend = f"; {suggestion(name, known)}" if known else ""
            raise InputError(f"these results hold no study {name}{mend}")
        return list(map(StudyResults, records))

    def study(self, name: str) -> StudyResults:
        """Return the one study with this name or id."""
        found = self.studies(name)
        if len(found) > 1:
            ids = ", ".join(each.study_id for each in found)
            raise InputError(f"several studies are named {name}; give one's id: {ids}")
        return found[0]

    @public_call()
    def run(self, run_id: str) -> Run:
        """Return the run that has this id, or an id that starts so."""
        return self.workspace.run(run_id)

    @public_call()
    def export(self, out: PathLike) -> None:
        """Write a packed, read-only copy of the tables, which opens as a workspace does."""
        target = Folder.at(os.fspath(out)) / "results"
        if not is_packed(target) and any(name in SCHEMAS for name in target.names()):
            raise InputError(f"{os.fspath(out)} is a workspace; export to another folder")
        self.workspace.results.pack(target)


@public_call()
def load_results(workspace: PathLike = DEFAULT_WORKSPACE) -> WorkspaceResults:
    """Open the results in a workspace or in a packed copy. This changes nothing in them.

    Example:
        >>> results = load_results("workspace")
        >>> results.study("acts").comparison()
        >>> results.table("runs")
    """
    return WorkspaceResults(Workspace.existing(location_of(workspace) or DEFAULT_WORKSPACE))
