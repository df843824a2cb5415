"""Read a workspace's results as DataFrames, and write reports and packed copies of them."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from raven_platform.api.calls import PathLike, location_of, public_call
from raven_platform.api.run_details import RunDetails
from raven_platform.datasets.pictures import PanelFinder
from raven_platform.errors import InputError, suggestion
from raven_platform.study.report import read_report
from raven_platform.study.yaml_reader import SUFFIXES, read_document
from raven_platform.workspace.lock import ids_in_use
from raven_platform.workspace.workspace import DEFAULT_WORKSPACE, Workspace
from raven_reports.analysis.contrasts import Contrast, contrasts_of
from raven_reports.analysis.experiment import Experiment
from raven_reports.report.overview import Standing, standing_of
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
from raven_reports.store.declaration import Arm
from raven_reports.tables.contrasts import contrast_row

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
        return str(write_report(self.record, Folder.at(os.fspath(out)), PanelFinder()))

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
    def studies(self, *names: str) -> list[StudyResults]:
        """Return the studies with these names or ids, in that order, or else all, oldest first."""
        results = self.workspace.results.snapshot()
        records = [] if names else load_studies(results)
        for name in names:
            if not (found := load_studies(results, name)):
                known = dict.fromkeys(each.study for each in results.index.studies())
                mend = f"; {suggestion(name, known)}" if known else ""
                raise InputError(f"these results hold no study {name}{mend}")
            records += found
        return list(map(StudyResults, {each.study_id: each for each in records}.values()))

    @public_call()
    def as_reported(self, source: PathLike) -> list[StudyResults]:
        """Return the studies of a name or id, or those of a file with its present `report` section.

        The section is not stored, so this needs neither the study's data nor its code.
        """
        file = Path(source) if os.fspath(source).endswith(SUFFIXES) else None
        if not (file and os.path.isfile(file)):  # noqa: PTH113  # is_file raises on a long name
            return self.studies(os.fspath(source))
        report = read_report(read_document(file), str(file))
        return [StudyResults(each.record.presented(report)) for each in self.studies(file.stem)]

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
    def show(self, run_id: str) -> RunDetails:
        """Return a run's settings, scores, curves and log, and the trials that use it."""
        return RunDetails.of(self.workspace, run_id)

    @public_call()
    def status(self, *names: str) -> "DataFrame":
        """Return a row for each of these studies, or for all, that says how far it has come."""
        from pandas import DataFrame

        running = ids_in_use(self.workspace)
        rows = [standing_of(each.record, running) for each in self.studies(*names)]
        return DataFrame(rows, columns=Standing._fields).astype({"validation": float})

    @public_call()
    def compare(
        self, a: str, b: str, *, arm_a: str | None = None, arm_b: str | None = None
    ) -> "DataFrame":
        """Return a row for each pair of arms of two studies, with the difference of B from A.

        `basis` says what the pair shares. Scores on different problems are never subtracted.
        """
        from pandas import DataFrame

        *_, contrasts = self.contrasts(a, b, arm_a, arm_b)
        numbers = "mean_a", "sd_a", "mean_b", "sd_b", "difference", "low", "high", "p"
        return DataFrame(map(contrast_row, contrasts)).astype(dict.fromkeys(numbers, float))

    def contrasts(
        self, a: str, b: str, arm_a: str | None, arm_b: str | None
    ) -> tuple[Experiment, Experiment, list[Contrast]]:
        """Return the two studies and their comparisons, for `compare` and its command."""
        first, second = (Experiment(self.study(name).record) for name in (a, b))
        for study in (first.study, second.study):
            if not (study.is_ablation or study.winner()):
                raise InputError(f"sweep {study.name} has not chosen its settings yet; finish it")
        if first.study.study_id == second.study.study_id and arm_a == arm_b:
            raise InputError(f"both are study {first.study.name}; name two studies, or two arms")
        return first, second, contrasts_of(first, second, (_arm(first, arm_a), _arm(second, arm_b)))

    @public_call()
    def export(self, out: PathLike) -> None:
        """Write a packed, read-only copy of the tables, which opens as a workspace does."""
        target = Folder.at(os.fspath(out)) / "results"
        if not is_packed(target) and any(name in SCHEMAS for name in target.names()):
            raise InputError(f"{os.fspath(out)} is a workspace; export to another folder")
        self.workspace.results.pack(target)


def _arm(experiment: Experiment, name: str | None) -> Arm | None:
    arms = {arm.name: arm for arm in experiment.arms}
    if name is not None and name not in arms:
        study = experiment.study.name
        raise InputError(f"study {study} has no arm {name}; {suggestion(name, arms)}")
    return None if name is None else arms[name]


@public_call()
def load_results(workspace: PathLike = DEFAULT_WORKSPACE) -> WorkspaceResults:
    """Open the results in a workspace or in a packed copy. This changes nothing in them.

    Example:
        >>> results = load_results("workspace")
        >>> results.study("acts").comparison()
        >>> results.table("runs")
    """
    return WorkspaceResults(Workspace.existing(location_of(workspace) or DEFAULT_WORKSPACE))
