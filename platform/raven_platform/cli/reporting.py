"""`platform report`. It reads Parquet, and imports neither torch nor Ray."""

from raven_platform.cli.findings import say_findings
from raven_platform.cli.locating import locate
from raven_platform.cli.options import Where
from raven_platform.cli.output import say
from raven_platform.errors import InputError, suggestion
from raven_platform.workspace import Workspace
from raven_reports.report.sections import Contents
from raven_reports.report.write import write_contents
from raven_reports.store.folder import Folder
from raven_reports.store.study import StudyRecord, load_studies, names_of


def run_report(name: str | None, where: Where, *, out: str | None, example: bool) -> None:
    if example and (where.workspace or where.cluster):
        raise InputError("--example reads the bundled results; leave out --workspace and --cluster")
    workspace = Workspace.bundled() if example else locate(where)
    out = out or ("example-reports" if example else None)
    studies = load_studies(workspace.results)
    if not studies:
        say(f"{workspace.folder} holds no study yet. `platform status` shows its single runs.")
    elif name is not None:
        studies = _named(name, studies)
    for study in studies:
        contents = Contents(study)
        folder = write_contents(contents, Folder.at(out) if out else workspace.reports)
        say_findings(contents, ["ablation" if study.is_ablation else "accuracy"])
        say(f"\nWrote {folder}/report.html, with report.md, LaTeX, CSV and figures beside it")


def _named(name: str, studies: list[StudyRecord]) -> list[StudyRecord]:
    if found := [study for study in studies if name in names_of(study.row)]:
        return found
    known = dict.fromkeys(study.row["study"] for study in studies)
    raise InputError(f"these results hold no study {name}; {suggestion(name, known)}")
