"""Gather the files that an MLflow run shows."""

from raven_platform.datasets.pictures import PanelFinder
from raven_platform.runs.log import log_name
from raven_platform.workspace.workspace import Workspace
from raven_reports.formats.mlflow_runs import MlflowRun
from raven_reports.report.sections import Contents
from raven_reports.report.write import report_files, report_folder
from raven_reports.store import StudyRecord

_VIEWABLE = (".html", ".md", ".png")


def artifacts_of(
    entry: MlflowRun, workspace: Workspace, study: StudyRecord | None
) -> dict[str, bytes]:
    """Return the entry's own files, with an ended study's report or a failed run's log."""
    files = {name: text.encode(errors="replace") for name, text in entry.files.items()}
    if study and entry.has_report:
        files |= _report(study, workspace, {x: y for x, y in files.items() if x.endswith(".tex")})
    failed = entry.run_id if entry.status == "FAILED" else None
    if failed and (log := workspace.checkpoints.read(log_name(failed))):
        files["output.log"] = log
    return files


def _report(study: StudyRecord, workspace: Workspace, tables: dict[str, bytes]) -> dict[str, bytes]:
    """Take the written report if it has these tables as they now are, since drawing takes long."""
    contents = Contents(study)
    folder = report_folder(contents, workspace.reports)
    if tables and all(folder.read(name) == content for name, content in tables.items()):
        return {x: folder.read(x) or b"" for x in folder.names() if x.endswith(_VIEWABLE)}
    files = report_files(contents, PanelFinder())
    return {name: content for name, content in files.items() if name.endswith(_VIEWABLE)}
